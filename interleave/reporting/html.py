"""The report as HTML that loads nothing: a file to share, or a notebook's cell."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from interleave.reporting.fields import ReportFields
from interleave.reporting.trends import draw_trend, trend_names
from interleave.reporting.view import arrange
from interleave.statistics.tallies import Snapshot

TEMPLATES = PackageLoader("interleave.reporting")
_ENVIRONMENT = Environment(loader=TEMPLATES, autoescape=True, undefined=StrictUndefined)


def render_page(report: ReportFields, history: Sequence[Snapshot] = ()) -> str:
    """A whole HTML file. With a history, it holds the charts too."""
    charts = {
        name: "data:image/svg+xml;base64," + b64encode(draw_trend(name, report, history)).decode()
        for name in (trend_names(report) if history else ())
    }
    return _ENVIRONMENT.get_template("report/page.html").render(view=arrange(report), charts=charts)


def render_fragment(report: ReportFields) -> str:
    """One element, whose styles reach nothing outside it."""
    return _ENVIRONMENT.get_template("report/fragment.html").render(view=arrange(report), charts={})
