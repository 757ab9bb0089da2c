"""The dashboard's routes. The app that mounts them decides who may come in."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, PackageLoader
from werkzeug.exceptions import NotFound

from interleave.errors import CatchingUpError, InputError, UnavailableError, unknown
from interleave.experiment.archive import (
    Archive,
    UnknownExperimentError,
    open_archive,
    stored_experiments,
)
from interleave.experiment.experiment import Experiment, Status
from interleave.reporting.advice import challenger, proven
from interleave.reporting.html import TEMPLATES
from interleave.reporting.report import Report
from interleave.reporting.view import arrange
from interleave.service.bulkheads import READING
from interleave.service.calls import WhichRun
from interleave.service.dashboard.activity import activity
from interleave.service.dashboard.chart_cache import ChartCache, chart_versions
from interleave.service.dashboard.comparison import side_by_side
from interleave.service.dashboard.downloads import DOWNLOADS
from interleave.service.dashboard.first_steps import first_steps
from interleave.service.dashboard.forms import StaleFormError, carry_out, seen
from interleave.service.dashboard.stages import stages
from interleave.validation import convert

_READ_ARCHIVES = {f"dashboard.{page}" for page in ("overview", "runs", "past", "chart", "download")}


def blueprint(experiments: Mapping[str, Experiment], store: str) -> Blueprint:
    pages = Blueprint("dashboard", __name__, url_prefix="/dashboard", static_folder="static")
    pages.jinja_loader = ChoiceLoader([PackageLoader(__package__), TEMPLATES])
    charts = ChartCache()

    @pages.before_request
    def find_experiment() -> None:
        """Runs after the app's own guard, since its error names the experiments."""
        values = request.view_args
        if values and (name := values.pop("name", None)):
            if name in experiments:
                values["experiment"] = experiments[name]
            elif request.endpoint in _READ_ARCHIVES:
                values["experiment"] = READING.run(partial(open_archive, store, name, experiments))
            else:
                abort(404, str(unknown("experiment", name, experiments)))

    @pages.get("/")
    def index() -> str:
        rows, catching_up = [], {}
        for name, experiment in experiments.items():
            try:
                report = experiment.report()
            except CatchingUpError as error:
                catching_up[name] = str(error)
            else:
                rows.append((arrange(report), experiment.state(), activity(report)))
        archived = [name for name in stored_experiments(store) if name not in experiments]
        return render_template(
            "dashboard/index.html", rows=rows, catching_up=catching_up, archived=archived
        )

    @pages.get("/experiments/<name>")
    def overview(experiment: Experiment | Archive) -> str:
        if isinstance(experiment, Archive):
            return _render_past(experiment, experiment.report())
        report = experiment.report()
        state = experiment.state()
        return _render(
            "experiment",
            experiment,
            state,
            stages=stages(report, state),
            activity=activity(report),
            commands=first_steps(
                experiment, report, request.url_root, current_app.config["SIGN_IN"]
            ),
            view=arrange(report),
            charts=_charts(report, None),
        )

    @pages.get("/experiments/<name>/runs")
    def runs(experiment: Experiment | Archive) -> str:
        return render_template("dashboard/runs.html", experiment=experiment, runs=experiment.runs())

    @pages.get("/experiments/<name>/runs/<int:run>")
    def past(experiment: Experiment | Archive, run: int) -> ResponseReturnValue:
        report = experiment.report(run)
        if isinstance(experiment, Experiment) and run == experiment.state().run:
            return redirect(url_for(".overview", name=experiment.name))
        return _render_past(experiment, report)

    @pages.get("/experiments/<name>/charts/<chart>.svg")
    def chart(experiment: Experiment | Archive, chart: str) -> Response:
        picture = charts.get(experiment, _asked_run(), chart, request.args.get("version"))
        if picture is None:
            abort(404, "this experiment has no such chart yet")
        kept = {"Cache-Control": "private, max-age=3600"}
        return Response(picture, mimetype="image/svg+xml", headers=kept)

    @pages.get("/experiments/<name>/compare")
    def compare(experiment: Experiment) -> str:
        return _render(
            "compare", experiment, experiment.state(), **side_by_side(experiment, request.args)
        )

    @pages.get("/experiments/<name>/export/<file>")
    def download(experiment: Experiment | Archive, file: str) -> Response:
        if file not in DOWNLOADS:
            abort(404, str(unknown("export", file, DOWNLOADS)))
        _, kind, write = DOWNLOADS[file]
        run = _asked_run()
        saved_as = quote(f"{experiment.name}-{f'run-{run}-' if run else ''}{file}", safe="")
        key = "filename*=UTF-8''" if "%" in saved_as else "filename="  # RFC 6266
        headers = {"Content-Disposition": f"attachment; {key}{saved_as}"}
        return Response(write(experiment, run), mimetype=kind, headers=headers)

    @pages.get("/experiments/<name>/<any(confirm, promote, restart, resume):action>")
    def ask(experiment: Experiment, action: str, has_changed: bool = False) -> str:
        state, report = experiment.state(), experiment.report()
        hints = {"proven": proven(report), "challenger": challenger(report)}
        return _render(
            action, experiment, state, view=arrange(report), has_changed=has_changed, **hints
        )

    @pages.post("/experiments/<name>/<any(confirm, pause, promote, restart, resume):action>")
    def act(experiment: Experiment, action: str) -> ResponseReturnValue:
        try:
            carry_out(experiment, action, request.form)
        except StaleFormError:
            if action == "resume":  # its page is about ending an A/B test, which may be over
                raise
            return ask(experiment, action, has_changed=True), 409
        return redirect(url_for(".overview", name=experiment.name), 303)

    # Other HTTP errors are the app's to answer: a missing token must lead to its sign-in.
    for error in (NotFound, InputError, UnavailableError):
        pages.register_error_handler(error, _explain)
    return pages


def _render(page: str, experiment: Experiment, state: Status, **context: Any) -> str:
    return render_template(
        f"dashboard/{page}.html",
        experiment=experiment,
        state=state,
        seen=seen(state),
        downloads=DOWNLOADS,
        **context,
    )


def _render_past(experiment: Experiment | Archive, report: Report) -> str:
    charts = _charts(report, report.run)
    return render_template(
        "dashboard/past.html",
        view=arrange(report),
        charts=charts,
        downloads=DOWNLOADS,
        has_left=isinstance(experiment, Archive),
    )


def _charts(report: Report, run: int | None) -> dict[str, str]:
    return {
        chart: url_for(".chart", name=report.name, chart=chart, run=run, version=version)
        for chart, version in chart_versions(report).items()
    }


def _asked_run() -> int | None:
    return convert(request.args.to_dict(), WhichRun, from_text=True).run


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, NotFound):
        status, message = 404, error.description
    elif isinstance(error, UnknownExperimentError):
        status, message = 404, str(error)
    else:
        status, message = 400 if isinstance(error, InputError) else 503, str(error)
    return render_template("dashboard/error.html", message=message), status
