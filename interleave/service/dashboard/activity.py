"""How long an experiment has gone without a search. The report itself knows no present time."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from interleave.reporting.report import Report
from interleave.reporting.sentences import counted

_IDLE = timedelta(days=1)  # longer than any night
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


class Activity(NamedTuple):
    since: str  # the time since the last search that counted; empty if there was none
    is_idle: bool  # whether searches should be coming, and are not


def activity(report: Report) -> Activity:
    if report.latest is None:
        return Activity("", False)
    age = datetime.now(UTC) - datetime.fromisoformat(report.latest)
    is_idle = age >= _IDLE and not (report.serving and report.serving.is_stopped)
    for name, unit in _UNITS.items():
        if (count := age // unit) > 0:
            return Activity(counted(count, name, f"{name}s"), is_idle)
    return Activity("under a minute", is_idle)
