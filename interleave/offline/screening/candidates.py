"""The rankers to screen, each as its top results by query."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from interleave.engines.base import Request
from interleave.errors import InputError, UnavailableError, unknown
from interleave.offline.readers.skips import Skips
from interleave.offline.screening.click_log import query_key
from interleave.offline.screening.click_models import DEPTH
from interleave.offline.screening.run_files import Lists, read_run, read_topics
from interleave.tables import FilePath

Runs = FilePath | Sequence[FilePath] | Mapping[str, Any]


def gather_runs(
    runs: Runs, topics: FilePath | None, queries: Callable[[], list[str]], skips: Skips
) -> dict[str, Lists]:
    """A mapping names its runs, and each is a file, lists by query, or a ranker's function."""
    texts = {} if topics is None else read_topics(topics)
    found: dict[str, Mapping[Any, Iterable[Any]]] = {}
    if isinstance(runs, Mapping):
        for name, run in runs.items():
            if callable(run):
                run = {query: run(Request(query, k=DEPTH)) for query in queries()}
            found[str(name)] = run if isinstance(run, Mapping) else read_run(run, skips)[1]
    else:
        paths = list(dict.fromkeys([runs] if isinstance(runs, str | PathLike) else runs))
        read = [read_run(path, skips) for path in paths]
        namings = (
            [tag for tag, _ in read],
            [Path(path).name for path in paths],
            list(map(str, paths)),
        )
        names = next((names for names in namings if len(set(names)) == len(read)), namings[-1])
        found = {name: lists for name, (_, lists) in zip(names, read, strict=True)}
    return {
        name: {query_key(texts.get(str(topic), topic)): _top(docs) for topic, docs in lists.items()}
        for name, lists in found.items()
    }


def ask_config(
    config: FilePath, name: str | None, queries: Sequence[str], skips: Skips
) -> dict[str, Lists]:
    """Asks the rankers of one of a config's experiments. Nothing is recorded."""
    from interleave.experiment.opening import open_experiments

    with open_experiments(config, ":memory:") as experiments:
        known = [key for key, experiment in experiments.items() if experiment.has_engine]
        if not known or (name is None and len(known) > 1):
            raise InputError(
                f"choose an experiment with an engine by --rankers-of; {config} has {known}"
            )
        if name is not None and name not in known:
            raise unknown("experiment with an engine", name, known)
        experiment = experiments[name or known[0]]
        preview = partial(experiment.preview, rankers=experiment.rankers, k=DEPTH)
        found: dict[str, Lists] = {ranker: {} for ranker in experiment.rankers}
        for asked, query in enumerate(queries, 1):
            try:
                fetched = preview(query)
            except InputError as error:
                skips.add("the rankers refuse the query", 1, f"{error}: {query}")
                continue
            for ranker, docs in fetched.rankings.items():
                found[ranker][query] = _top(docs)
            for ranker, reason in fetched.failures.items():
                skips.add(f"the ranker {ranker} failed", 1, f"{query}: {reason}")
                if not found[ranker] and asked >= min(5, len(queries)):
                    raise UnavailableError(f"the ranker {ranker} answers no query: {reason}")
    return found


def _top(docs: Iterable[Any]) -> list[str]:
    return list(islice(dict.fromkeys(map(str, docs)), DEPTH))
