"""The Flask application: the API, the dashboard behind its sign-in, and the probes."""

import atexit
import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any

from flask import Flask, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import Unauthorized

from interleave.errors import UnavailableError
from interleave.experiment.config import Location, read_config
from interleave.experiment.experiment import Experiment
from interleave.experiment.opening import open_experiments
from interleave.service import dashboard, metrics
from interleave.service.access import COOKIE, SESSION_SECONDS, TOKEN_VARIABLE, Access
from interleave.service.api import MAX_BODY, PREFIX, Api, describe_error, error_headers
from interleave.service.openapi import describe_api

_OPEN = frozenset(("healthz", "script", "sign_in", "dashboard.static"))
_FOR_PROGRAMS = frozenset(("list_experiments", "prometheus", "openapi", None))
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def create_app(
    experiments: Mapping[str, Experiment],
    token: str | None = None,
    allowed_origins: Collection[str] = (),
) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY, SIGN_IN=bool(token))
    access = Access(token, allowed_origins)
    app.register_blueprint(dashboard.blueprint(experiments))
    _add_pages(app, experiments)
    _add_guard(app, access)
    app.wsgi_app = Api(experiments, access, app.wsgi_app)  # type: ignore[method-assign,assignment]
    return app


def app_from_config(path: Location, store: Location | None = None, folds: bool = True) -> Flask:
    """The service of a config file, open until the process ends."""
    experiments = open_until_exit(path, store)
    for experiment in () if folds else experiments.values():
        experiment.leave_folding()
    return create_app(experiments, os.getenv(TOKEN_VARIABLE), read_config(path).allowed_origins)


def open_until_exit(path: Location, store: Location | None = None) -> Mapping[str, Experiment]:
    stack = ExitStack()
    experiments = stack.enter_context(open_experiments(path, store))
    atexit.register(stack.close)
    return experiments


def _add_pages(app: Flask, experiments: Mapping[str, Experiment]) -> None:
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
        try:
            next(iter(experiments.values())).state(timeout=1)
        except UnavailableError:
            return {"status": "degraded", "store": "down"}
        return {"status": "ok", "store": "up"}

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.render(experiments.values()), content_type=CONTENT_TYPE_LATEST)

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

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in (_HEADERS | {"Cache-Control": "no-store"}).items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> ResponseReturnValue:
        status, message = describe_error(error)
        if isinstance(error, Unauthorized) and request.endpoint not in _FOR_PROGRAMS:
            return render_template("dashboard/sign_in.html"), status, error_headers(error)
        return {"error": message}, status, error_headers(error)

    @app.post("/sign-in")
    def sign_in() -> ResponseReturnValue:
        access.refuse_other_sites(request.environ)
        if not access.is_token(request.form.get("token", "").strip().encode()):
            return render_template("dashboard/sign_in.html", error="That is not the token."), 401
        response = redirect(url_for("home"), 303)
        secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            COOKIE,
            access.new_session(),
            SESSION_SECONDS,
            secure=secure,
            httponly=True,
            samesite="Lax",
        )
        return response

    @app.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        response = redirect(url_for("home"), 303)
        response.delete_cookie(COOKIE)
        return response
