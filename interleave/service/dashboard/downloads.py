"""What the Export menu offers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from interleave.experiment.archive import Archive
from interleave.experiment.experiment import Experiment
from interleave.reporting.confirmation import LiftRow
from interleave.reporting.fields import PairRow
from interleave.reporting.html import render_page
from interleave.tables import to_csv


class Download(NamedTuple):
    label: str
    media_type: str
    write: Callable[[Experiment | Archive, int | None], str | bytes | Iterable[bytes]]


def _csv(rows: Sequence[Mapping[str, object]], header: Iterable[str]) -> bytes:
    # Without the byte-order mark, Excel garbles accents.
    return to_csv(rows, header).encode("utf-8-sig")


DOWNLOADS = {
    "report.html": Download(
        "This page, to share (HTML)",
        "text/html",
        lambda experiment, run: render_page(experiment.report(run), experiment.history(run)),
    ),
    "pairs.csv": Download(
        "Head-to-head results (CSV)",
        "text/csv",
        lambda experiment, run: _csv(experiment.report(run).pair_rows(), PairRow.__struct_fields__),
    ),
    "lifts.csv": Download(
        "Lifts of the A/B tests (CSV)",
        "text/csv",
        lambda experiment, run: _csv(experiment.report(run).lift_rows(), LiftRow._fields),
    ),
    "report.json": Download(
        "The whole report (JSON)",
        "application/json",
        lambda experiment, run: msgspec.json.encode(experiment.report(run).to_dict()),
    ),
    "log.jsonl": Download(
        "The log of all runs (JSON Lines)",
        "application/x-ndjson",
        lambda experiment, _: experiment.export(),
    ),
}
