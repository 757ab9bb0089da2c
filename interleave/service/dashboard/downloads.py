"""What the Export menu offers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from interleave.experiment.archive import Archive
from interleave.experiment.experiment import Experiment
from interleave.reporting.fields import PairRow
from interleave.reporting.html import render_page
from interleave.tables import to_csv


class Download(NamedTuple):
    label: str
    media_type: str
    write: Callable[[Experiment | Archive, int | None], str | bytes | Iterable[bytes]]


def _pairs_csv(experiment: Experiment | Archive, run: int | None) -> bytes:
    # Without the byte-order mark, Excel garbles accents.
    return to_csv(experiment.report(run).pair_rows(), PairRow.__struct_fields__).encode("utf-8-sig")


DOWNLOADS = {
    "report.html": Download(
        "This page, to share (HTML)",
        "text/html",
        lambda experiment, run: render_page(experiment.report(run), experiment.history(run)),
    ),
    "pairs.csv": Download("Head-to-head results (CSV)", "text/csv", _pairs_csv),
    "report.json": Download(
        "The whole report (JSON)",
        "application/json",
        lambda experiment, run: msgspec.json.encode(experiment.report(run).to_dict()),
    ),
    "log.jsonl": Download(
        "Every search and click (JSON Lines)",
        "application/x-ndjson",
        lambda experiment, _: experiment.export(),
    ),
}
