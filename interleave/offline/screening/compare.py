"""Screens candidate rankers on a plain click log. Its word is advice, never a verdict."""

from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from interleave.errors import InputError, unknown
from interleave.offline.database import MEMORY_MB, open_duckdb
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.skips import Skipped, Skips, describe
from interleave.offline.readers.sources import LogInput, Logs, Reading
from interleave.offline.screening.candidates import Runs, ask_config, gather_runs
from interleave.offline.screening.click_log import (
    ClickLog,
    commonest_queries,
    load_pages,
    open_click_log,
)
from interleave.offline.screening.click_models import (
    DEPTH,
    PositionBased,
    RankRates,
    SimplifiedDbn,
    beats_ranks,
    held_out_fit,
)
from interleave.offline.screening.run_files import Lists
from interleave.reporting.terminal import text_table
from interleave.tables import FilePath

LOGGED = "(as logged)"
_TRAINING_SHARE = 0.75
_LEAST_SEEN = 0.5
_FEWEST_QUERIES = 5  # effective ones, before a gap between two rankers means anything
_ADVICE = {
    "test": "deserves a live test",
    "behind": "behind under both models",
    "unknown": "the log cannot judge it",
}
_SCREENING = (
    "This is a screening, not a verdict: click models lean towards what the log has shown. "
    "Interleave the promising rankers to learn which your users prefer."
)
_NO_ADVICE = (
    "No advice: neither model predicts clicks clearly better than rank alone, so these scores "
    "cannot tell a good result from a well-placed one. Give a longer log, or interleave the "
    "rankers."
)


class Fit(Struct, frozen=True):
    """On each query's last quarter of pages, after training on the rest."""

    model: str
    log_likelihood: float  # nearer 0 is better
    perplexity: float  # nearer 1 is better


class Candidate(Struct, frozen=True):
    name: str
    seen: float  # the share of its top results that the log has shown for their query
    pbm: float  # expected clicks a page
    sdbn: float  # expected reciprocal rank of the result that satisfies
    advice: str  # test, behind or unknown; "" for the logged pages


class Screening(Struct, frozen=True):
    searches: int
    queries: int  # those that every candidate answers
    coverage: float  # their share of the searches that were fitted
    fits: list[Fit]
    candidates: list[Candidate]  # the most promising first; without any advice, as given
    logged: Candidate
    remarks: list[str]
    skipped: list[Skipped]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def __str__(self) -> str:
        fits = [[f.model, f"{f.log_likelihood:.4f}", f"{f.perplexity:.4f}"] for f in self.fits]
        rankers = [
            [r.name, f"{r.seen:.0%}", f"{r.pbm:.3f}", f"{r.sdbn:.3f}", _ADVICE.get(r.advice, "")]
            for r in (*self.candidates, self.logged)
        ]
        header = ["ranker", f"top {DEPTH} seen", "clicks (PBM)", "satisfaction (SDBN)", "advice"]
        return "\n".join(
            [
                f"{self.searches:,} searches; the candidates answer {self.queries:,} queries, "
                f"which make {self.coverage:.0%} of them",
                "",
                *text_table(["held-out fit", "log-likelihood", "perplexity"], fits),
                "",
                *text_table(header, rankers),
                "",
                *self.remarks,
                *describe(self.skipped),
            ]
        )

    __repr__ = __str__


def compare(
    logs: Logs,
    runs: Runs = (),
    *,
    config: FilePath | None = None,
    rankers_of: str | None = None,
    queries: int = 1000,
    topics: FilePath | None = None,
    experiment: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    segment: str | None = None,
    memory_mb: int = MEMORY_MB,
    **options: Any,
) -> Screening:
    """Fits click models to a log or a data frame, and scores each candidate's top results.

    `runs` are TREC files, or a mapping from names to files, to lists by query or to rankers'
    functions. Functions and the rankers of a `config` are asked the commonest `queries`.
    `options` are those of `analyze` for reading a log.
    """
    reading, rest = Reading.apart_from(options)
    for name in rest:
        raise unknown("option", name, vars(reading))
    if not runs and config is None:
        raise InputError("give the candidates with --run FILE or --config FILE")
    if not 1 <= queries <= 100_000:
        raise InputError("--queries must be from 1 to 100,000")
    with open_duckdb(memory_mb) as db:
        source = LogInput(db, logs, Skips())
        open_click_log(source, reading, Scope(experiment, None, since, until, segment))
        commonest = partial(commonest_queries, db, queries)
        lists = gather_runs(runs, topics, commonest, source.skips)
        if config is not None:
            asked = ask_config(config, rankers_of, commonest(), source.skips)
            for name in asked.keys() & lists.keys():
                raise InputError(f"a run and a ranker of the config are both called {name!r}")
            lists |= asked
        log = load_pages(db, set.intersection(*map(set, lists.values())))
        if not log.numbers:
            examples = {name: next(iter(each), None) for name, each in lists.items()}
            raise InputError(
                f"no query of the log, such as {commonest()[0]!r}, is answered by all candidates, "
                f"whose first queries are {examples}; --topics maps topic ids to queries"
            )
    return _screen(log, lists, source.skips)


def training_pages(queries: Any) -> Any:
    """Marks the first three quarters of each query's pages."""
    sizes, order = np.bincount(queries), np.argsort(queries, kind="stable")
    nth = np.empty(len(queries), np.int64)
    nth[order] = np.arange(len(queries)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return nth < np.floor(sizes * _TRAINING_SHARE)[queries]


def _screen(log: ClickLog, lists: Mapping[str, Lists], skips: Skips) -> Screening:
    training = training_pages(log.queries)
    train, test = log.pages.part(training), log.pages.part(~training)
    pbm, sdbn, ranks = PositionBased.fit(train), SimplifiedDbn.fit(train), RankRates.fit(train)
    fits = [
        Fit("pbm", *held_out_fit(pbm, test)),
        Fit("sdbn", *held_out_fit(sdbn, test)),
        Fit("rank only", *held_out_fit(ranks, test)),
    ]
    knows_results = any(beats_ranks(model, ranks, test) for model in (pbm, sdbn))
    # An even prior would flatter whatever is seldom seen, so scores start from the typical result.
    models = PositionBased.fit(log.pages, pbm.typical), SimplifiedDbn.fit(log.pages, sdbn.typical)
    numbers = list(log.numbers.values())
    sizes = np.bincount(log.queries)
    shares = sizes[numbers] / sizes[numbers].sum()
    by_page = [model.worth(log.pages.items) for model in models]
    worths = {LOGGED: np.array([(np.bincount(log.queries, w) / sizes)[numbers] for w in by_page])}
    seen, unseen = {LOGGED: 1.0}, log.pages.size - 1
    for name, docs in lists.items():
        items = np.full((len(numbers), DEPTH), -1)
        for row, query in zip(items, log.numbers, strict=True):
            row[: len(docs[query])] = [log.items.get((query, doc), unseen) for doc in docs[query]]
        worths[name] = np.array([model.worth(items) for model in models])
        listed = shares @ (items >= 0).sum(axis=1)
        seen[name] = float(1 - shares @ (items == unseen).sum(axis=1) / listed) if listed else 0.0
    judged = [name for name in worths if knows_results and seen[name] >= _LEAST_SEEN]

    def row_for(name: str) -> Candidate:
        behind = any(_is_ahead(worths[rival] - worths[name], shares) for rival in judged)
        advice = "unknown" if name not in judged else "behind" if behind else "test"
        clicks, satisfaction = (worths[name] @ shares).tolist()
        return Candidate(name, seen[name], clicks, satisfaction, "" if name == LOGGED else advice)

    remarks = [_SCREENING if knows_results else _NO_ADVICE]
    if len(log.queries) < log.searches:
        remarks.append(f"The models were fitted to a sample of {len(log.queries):,} searches.")
    order = ["test", "unknown", "behind"]
    rows = list(map(row_for, lists))
    if knows_results:
        rows.sort(key=lambda row: (order.index(row.advice), -row.pbm))
    coverage = float(sizes[numbers].sum() / sizes.sum())
    return Screening(
        log.searches, len(numbers), coverage, fits, rows, row_for(LOGGED), remarks, skips.listed()
    )


def _is_ahead(gaps: Any, shares: Any) -> bool:
    """Under both models, by two standard errors across queries."""
    mean = gaps @ shares
    error = np.sqrt((gaps - mean[:, None]) ** 2 @ shares**2)
    return bool(1 / (shares @ shares) >= _FEWEST_QUERIES and (mean > 2 * error + 1e-9).all())
