"""Keeps drawn charts, because drawing takes time from the searches of the same process."""

import math
import threading
from hashlib import blake2b

from interleave.experiment.archive import Archive
from interleave.experiment.experiment import Experiment
from interleave.reporting.report import Report
from interleave.reporting.trends import draw_trend, trend_names
from interleave.reporting.view import arrange

_GROWTH = 1.02  # a chart is drawn again once its data has grown by this factor


def chart_versions(report: Report) -> dict[str, str]:
    """Per chart, a token that changes when the picture would visibly change."""
    size = round(math.log(1 + report.searches + report.events["feedback"], _GROWTH))
    pair = arrange(report)["closest"]
    facts = report.started, size, pair and (pair["a"], pair["b"]), report.verdict.status
    version = blake2b(repr(facts).encode(), digest_size=6).hexdigest()
    return dict.fromkeys(trend_names(report), version)


class ChartCache:
    """The latest picture of each chart. Viewers who ask together wait for one drawing."""

    def __init__(self) -> None:
        self._drawn: dict[tuple[str, int | None, str], tuple[str, bytes]] = {}
        self._lock = threading.Lock()

    def get(
        self, experiment: Experiment | Archive, run: int | None, chart: str, wanted: str | None
    ) -> bytes | None:
        key = experiment.name, run, chart
        with self._lock:
            version, picture = self._drawn.get(key, ("", None))
            if version == wanted:
                return picture
            report = experiment.report(run)
            latest = chart_versions(report).get(chart)
            if latest is None:
                return None
            if latest != version:
                self._drawn[key] = latest, draw_trend(chart, report, experiment.history(run))
            return self._drawn[key][1]
