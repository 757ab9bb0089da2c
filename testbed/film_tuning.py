"""The example of docs/tuning.md: simulated searchers tune three boosts on OpenSearch."""

import re
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from interleave import Experiment
from interleave.engines.registry import open_engine
from testbed.engine_servers import films
from webdemo.searchers import TUNING_KINDS, Searchers

GUIDE = Path(__file__).parent.parent / "docs" / "tuning.md"
SEARCHES_A_DAY = 25
MOST_DAYS = 60


def tune_films(url, index, seed=0):
    """The report, once its verdict is final."""
    config = tomllib.loads(re.search(r"```toml\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1])
    home, now = config["experiments"]["home"], [datetime(2027, 1, 4, tzinfo=UTC)]
    table = config["engines"]["films"] | {"url": url, "index": index, "timeout_ms": 60_000}
    searchers = Searchers(TUNING_KINDS["directors"], list(films().values()), Random(seed))
    with closing(open_engine(table, "engines.films", Path())) as engine:
        rankers = engine.rankers({"rankers": home["rankers"]}, "experiments.home", None)
        options = {"tune": home["tune"], "seed": seed, "clock": lambda: now[0]}
        with Experiment("home", rankers, **options) as experiment:
            for day in range(MOST_DAYS):
                for user in range(SEARCHES_A_DAY):
                    wish = searchers.wish()
                    page = experiment.search(wish.query, f"{day}/{user}")
                    events = searchers.react(wish, page.results, "clicks")
                    experiment.record([event | {"search": page.id} for event in events])
                now[0] += timedelta(days=1)
                if (report := experiment.report()).verdict.final:
                    break
    return report
