"""The Flask application: the API, the dashboard behind its sign-in, and the probes."""

from collections.abc import Collection, Mapping
from functools import partial
from io import BytesIO
from typing import Any

from flask import Flask, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import Unauthorized

from interleave.errors import UnavailableError
from interleave.experiment.experiment import Experiment
from interleave.service import bulkheads, dashboard
from interleave.service.access import Access
from interleave.service.api import PREFIX, Api, describe_error, error_headers
from interleave.service.bodies import read_body
from interleave.service.conversions import add_conversions
from interleave.service.engine_endpoint import with_engine_endpoints
from interleave.service.forgetting import add_forget
from interleave.service.metrics import Metrics
from interleave.service.openapi import describe_api
from interleave.service.polled import Polled
from interleave.service.sign_in import DASHBOARD, add_sign_in, ask_for_token
from interleave.stores.store import MEMORY

_OPEN = frozenset(("healthz", "script", "sign_in", "follow_link", "dashboard.static"))
_FOR_PROGRAMS = frozenset(("list_experiments", "prometheus", "openapi", "forget", None))
_FOR_PROGRAMS |= {"conversions", "identify"}
# These bound their own waits, and must answer while reports are stuck.
_UNLIMITED = _OPEN | _FOR_PROGRAMS | {"sign_out", "demo.static"}
_PROBE_SECONDS = 1.0  # the longest that one takes, and the least between two
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class _BulkheadFlask(Flask):
    def dispatch_request(self) -> ResponseReturnValue:
        """Runs after the guard, so that strangers take no place in a bulkhead."""
        if request.endpoint in _UNLIMITED:
            return super().dispatch_request()
        bulkhead = bulkheads.STEERING if request.method == "POST" else bulkheads.READING
        response = self.make_response(bulkhead.run(super().dispatch_request))
        if response.is_streamed:
            response.response = bulkheads.DOWNLOADS.stream(response.iter_encoded())
        return response


def create_app(
    experiments: Mapping[str, Experiment],
    token: str | None = None,
    allowed_origins: Collection[str] = (),
    *,
    store: str = MEMORY,
    local_searches: bool = False,
) -> Flask:
    """Without a token, all is open to this machine. `store` is the experiments' own."""
    app = _BulkheadFlask(__name__)
    app.url_map.strict_slashes = False
    app.config.update(SIGN_IN=bool(token))
    access = Access(token, allowed_origins, store, local_searches)
    app.register_blueprint(dashboard.blueprint(experiments, store))
    _add_pages(app, experiments)
    _add_guard(app, access)
    add_sign_in(app, access)
    add_forget(app, experiments, store)
    add_conversions(app, experiments)
    api = with_engine_endpoints(experiments, access, Api(experiments, access, store, app.wsgi_app))
    app.wsgi_app = api  # type: ignore[method-assign,assignment]
    return app


def _probe(experiment: Experiment) -> bool:
    try:
        experiment.probe(_PROBE_SECONDS)
    except UnavailableError:
        return False
    return True


def _add_pages(app: Flask, experiments: Mapping[str, Experiment]) -> None:
    probe = partial(_probe, next(iter(experiments.values())))
    store_is_up = Polled(probe, False, _PROBE_SECONDS, reuse=_PROBE_SECONDS).get
    metrics = Metrics(experiments.values(), store_is_up)

    @app.get("/")
    def home() -> ResponseReturnValue:
        return redirect(f"{request.script_root}/dashboard/")

    @app.get(PREFIX.rstrip("/"))
    def list_experiments() -> dict[str, Any]:
        return {
            "experiments": [
                {"name": name, "rankers": each.rankers, "feedback": each.rules.feedback}
                for name, each in experiments.items()
            ]
        }

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        # Searches are answered without the store, so its loss must not take a server out of use.
        if not store_is_up():
            return {"status": "degraded", "store": "down"}
        return {"status": "ok", "store": "up"}

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.render(), content_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    def openapi() -> dict[str, Any]:
        return describe_api(experiments)

    @app.get("/interleave.js")
    def script() -> Response:
        response = app.send_static_file("interleave.js")
        response.headers["Cache-Control"] = "public, max-age=300"
        return response


def _add_guard(app: Flask, access: Access) -> None:
    @app.before_request
    def guard() -> None:
        if request.endpoint not in _OPEN:
            access.admit(request.environ)
        if request.method == "POST" and request.endpoint not in _FOR_PROGRAMS:
            request.environ["wsgi.input"] = BytesIO(read_body(request.environ, trusted=False))

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in (_HEADERS | {"Cache-Control": "no-store"}).items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> ResponseReturnValue:
        status, message = describe_error(error)
        is_page = request.path.startswith(DASHBOARD)
        if isinstance(error, Unauthorized) and (is_page or request.endpoint not in _FOR_PROGRAMS):
            return *ask_for_token(), error_headers(error)
        if is_page and request.endpoint is None:
            page = render_template("dashboard/error.html", message=message)
            return page, status, error_headers(error)
        return {"error": message}, status, error_headers(error)
