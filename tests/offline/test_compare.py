import json
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest

from interleave import InputError, compare
from interleave.offline.database import open_duckdb
from interleave.offline.readers.logs import ORPHAN, Scope
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput, Reading
from interleave.offline.screening.click_log import load_pages, open_click_log
from interleave.offline.screening.click_models import (
    DEPTH,
    Pages,
    PositionBased,
    SimplifiedDbn,
    held_out_fit,
)
from interleave.offline.screening.compare import training_pages
from interleave.offline.screening.run_files import read_run
from testbed.yandex import read_sample, write_challenge_log
from tests.support import ROOT, call_command, shared_data

LOGS = ROOT / "data" / "logs"
RUNS = [LOGS / f"{name}.run" for name in ("bm25", "hybrid", "ltr")]
TOPICS = LOGS / "topics.csv"


def load(path):
    with open_duckdb() as db:
        source = LogInput(db, path, Skips())
        open_click_log(source, Reading(), Scope())
        return load_pages(db, []), {each.reason: each.rows for each in source.skips.listed()}


@pytest.mark.parametrize(
    ("per_query", "rounds", "pbm", "sdbn"),
    [
        (200, 50, (-0.312432, 1.381522), (-0.341194, 1.386337)),
        (None, 10, (-0.331569, 1.404212), (-0.347678, 1.404057)),
    ],
)
def test_the_fits_match_pyclick_on_the_yandex_sample(tmp_path, per_query, rounds, pbm, sdbn):
    pages = read_sample(shared_data("yandex_wscd"), per_query)
    log, _ = load(write_challenge_log(pages, tmp_path / "log.txt"))
    training = training_pages(log.queries)
    train, test = log.pages.part(training), log.pages.part(~training)
    assert held_out_fit(PositionBased.fit(train, rounds=rounds), test) == pytest.approx(
        pbm, abs=1e-6
    )
    assert held_out_fit(SimplifiedDbn.fit(train), test) == pytest.approx(sdbn, abs=1e-6)


def test_the_robust_runs_load_in_score_order():
    folder = shared_data("trec_robust03")
    grades = defaultdict(dict)
    for topic, _, doc, grade in map(
        str.split, (folder / "robust03_qrels.txt").read_text().splitlines()
    ):
        grades[topic][doc] = int(grade)

    def gain(found):
        return sum(grade / np.log2(rank) for rank, grade in enumerate(found[:10], 2))

    published = {"THUIRr0301": 0.4574, "pircRBa1": 0.4572, "uwmtCR0": 0.4475, "aplrob03a": 0.4409}
    published |= {"uic0301": 0.3914, "MU03rob01": 0.3657, "humR03dc": 0.2529, "rutcor03100": 0.1531}
    for name, expected in published.items():
        _, lists = read_run(folder / f"input.{name}.gz", Skips())
        scores = [
            gain([grades[topic].get(doc, 0) for doc in docs])
            / gain(sorted(grades[topic].values(), reverse=True))
            for topic, docs in lists.items()
        ]
        assert round(np.mean(scores), 4) == expected


def test_the_ubi_sample_loads_with_its_orphans_counted():
    log, skipped = load(shared_data("ubi/ubi_queries_events.ndjson"))
    assert log.searches > 200  # 200 pages are known only from their impressions
    # Of the 944 events without a query record, 112 have an id with impressions.
    assert (skipped[ORPHAN], skipped["the record has no query_id"]) == (832, 2)


def test_ubi_positions_may_start_at_0_or_at_1(tmp_path):
    records = []
    for name, first, time in ("zero", 0, 1717527762080), ("one", 1, "2024-12-10T00:01:29Z"):
        shared = {"query_id": name, "timestamp": time}
        records.append(shared | {"user_query": "q"})
        for action, place in ("impression", 1), ("impression", 0), ("click", 1):
            result = {"object": {"object_id": place}, "position": {"ordinal": first + place}}
            records.append(shared | {"action_name": action, "event_attributes": result})
    (tmp_path / "ubi.json").write_text("\n".join(map(json.dumps, records)))
    pages = load(tmp_path / "ubi.json")[0].pages
    assert pages.clicks[:, :3].tolist() == [[False, True, False]] * 2


def test_the_cascade_agrees_with_brute_force():
    attraction, satisfaction = np.array([0.2, 0.7, 0.4]), np.array([0.5, 0.1, 0.9])
    expected = np.zeros(3)
    for draws in product([0, 1], repeat=6):
        chances = np.concatenate([attraction, satisfaction])
        weight = np.where(draws, chances, 1 - chances).prod()
        for rank in range(3):
            expected[rank] += weight * draws[rank]
            if draws[rank] and draws[3 + rank]:
                break
    page = Pages(np.array([[0, 1, 2] + [-1] * (DEPTH - 3)]), None, 3)
    found = SimplifiedDbn(attraction, satisfaction, 0.5).click_chances(page, False)
    assert found[0, :3] == pytest.approx(expected)


def test_a_long_page_gives_finite_scores(tmp_path):
    docs = [f"d{n}" for n in range(1, 21)]
    events = [{"type": "search", "id": "s", "query": "q", "docs": docs}]
    events += [{"type": "click", "search": "s", "doc": f"d{n}"} for n in (4, 13, 15)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    screening = compare(tmp_path / "log.jsonl", {"same": {"Q": docs}})
    assert 0 < screening.candidates[0].pbm == pytest.approx(screening.logged.pbm)
    assert all(np.isfinite(fit.perplexity) for fit in screening.fits)


def test_the_best_is_advised_and_an_unseen_ranker_is_not_judged():
    runs = {path.stem: path for path in RUNS} | {"novel": lambda request: range(request.k)}
    screening = compare(pd.read_csv(LOGS / "plain.csv.gz"), runs, topics=TOPICS)
    advice = {row.name: (row.advice, row.seen) for row in screening.candidates}
    assert next(iter(advice)) == "ltr"
    assert (advice["ltr"], advice["bm25"]) == (("test", 1), ("behind", 1))
    assert advice["novel"] == ("unknown", 0)
    assert screening.candidates[1].pbm < screening.candidates[0].pbm


def test_a_large_log_is_sampled(monkeypatch):
    monkeypatch.setattr("interleave.offline.screening.click_log.MAX_PAGES", 600)
    screening = compare(LOGS / "plain.csv.gz", RUNS, topics=TOPICS)
    assert (screening.searches, screening.candidates[0].name) == (1200, "ltr")
    assert "sample of 600" in str(screening)


def test_runs_that_share_no_query_with_the_log_say_so():
    with pytest.raises(InputError, match="--topics"):
        compare(LOGS / "plain.csv.gz", RUNS)


def test_the_command_asks_the_rankers_of_a_config(tmp_path):
    (tmp_path / "shop.csv").write_text("id,title,body\n1,red shoes,plain\n2,boots,red shoes\n")
    (tmp_path / "shop.toml").write_text(
        '[engines.shop]\nkind = "embedded"\npath = "shop.csv"\n[experiments.home]\n'
        'engine = "shop"\nrankers.title.fields = ["title"]\nrankers.body.fields = ["body"]\n'
    )
    rows = "".join(f"s{n},shoes,1,1\ns{n},shoes,2,0\n" for n in range(20))
    (tmp_path / "log.csv").write_text("search,query,doc,clicked\n" + rows)
    done = call_command("compare", "log.csv", "--config", "shop.toml", "--json", cwd=tmp_path)
    assert [row["name"] for row in json.loads(done.stdout)["candidates"]] == ["title", "body"]
    assert not (tmp_path / "interleave.db").exists()
