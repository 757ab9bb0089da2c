"""Signing in to the dashboard, by the token or by a link, and signing out."""

from urllib.parse import quote

from flask import Flask, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from interleave.service.access import COOKIE, Access
from interleave.service.sessions import SESSION_SECONDS

DASHBOARD = "/dashboard"


def add_sign_in(app: Flask, access: Access) -> None:
    @app.post("/sign-in")
    def sign_in() -> ResponseReturnValue:
        access.refuse_other_sites(request.environ)
        if not access.is_token(request.form.get("token", "").strip().encode()):
            return ask_for_token("That is not the token.")
        return begin_session()

    @app.get("/sign-in")
    def follow_link() -> ResponseReturnValue:
        access.refuse_other_sites(request.environ)
        code = request.args.get("code")
        if not code or request.method == "HEAD" or access.has_token(request.environ):
            return redirect(url_for("home"), 303)
        if not (app.config["SIGN_IN"] and access.sessions.spend_link(code)):
            return ask_for_token("That link has been used, or has expired.")
        return begin_session()

    def begin_session() -> ResponseReturnValue:
        wanted = request.form.get("next", "")
        is_ours = wanted.startswith(f"{DASHBOARD}/") and wanted.isprintable()
        response = redirect(request.script_root + wanted if is_ours else url_for("home"), 303)
        secure = request.headers.get("Origin", "").startswith("https:")
        cookie = access.sessions.begin()
        response.set_cookie(
            COOKIE, cookie, SESSION_SECONDS, secure=secure, httponly=True, samesite="Lax"
        )
        return response

    @app.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        access.sessions.end(request.cookies.get(COOKIE, ""))
        response = redirect(url_for("home"), 303)
        response.delete_cookie(COOKIE)
        return response


def ask_for_token(error: str = "") -> tuple[str, int]:
    """The form, which leads on to the page that was asked for."""
    query = request.query_string.decode("latin-1")
    asked = quote(request.path) + f"?{query}" * bool(query)
    # Only the form's own body has passed the guard's limit on size.
    wanted = request.form.get("next", "") if request.endpoint == "sign_in" else ""
    wanted = asked if request.method == "GET" and request.endpoint != "follow_link" else wanted
    return render_template("dashboard/sign_in.html", error=error, next=wanted), 401
