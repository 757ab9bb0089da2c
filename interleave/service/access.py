"""Who may call what: the token, the dashboard's cookie, and pages of other sites."""

import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from wsgiref.types import WSGIEnvironment

from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized
from werkzeug.http import parse_cookie

from interleave.service.sessions import Sessions

TOKEN_VARIABLE = "INTERLEAVE_TOKEN"
COOKIE = "interleave_session"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


class Access:
    """Each check raises the HTTP error that says what was missing."""

    def __init__(
        self, token: str | None, allowed_origins: Collection[str], store: str, local_searches: bool
    ) -> None:
        """With `local_searches`, programs on this machine search and reward without the token."""
        self.sessions = Sessions(token or "", store)
        self._token = token.encode() if token else b""
        self._origins = frozenset(allowed_origins)
        self._local_searches = local_searches

    def admit(self, environ: WSGIEnvironment) -> None:
        """For reading data and for steering."""
        if self._has_bearer(environ):
            return
        if not self._token and not _is_direct(environ):
            raise Forbidden(
                f"set {TOKEN_VARIABLE} to reach this by a proxy or a name but localhost"
            )
        self._require_token(environ, "this call")
        self.refuse_other_sites(environ)

    def admit_search(self, environ: WSGIEnvironment) -> None:
        if not self._is_local_program(environ):
            self.admit(environ)

    def admit_guarded_event(self, environ: WSGIEnvironment, what: str) -> None:
        if not self._is_local_program(environ):
            self._require_token(environ, what)

    def admit_feedback(self, environ: WSGIEnvironment) -> list[tuple[str, str]]:
        """Anyone may send feedback, but a page only from a listed site. Gives the CORS headers."""
        origin = environ.get("HTTP_ORIGIN")
        if origin is None or not _from_other_site(environ):
            return []
        if origin not in self._origins and "*" not in self._origins:
            raise Forbidden(f"add {origin[:200]!r} to allowed_origins in the config")
        return [("Access-Control-Allow-Origin", origin), ("Vary", "Origin")]

    def has_token(self, environ: WSGIEnvironment) -> bool:
        """Or a session, which stands for it."""
        return bool(self._token) and (self._has_bearer(environ) or self._has_session(environ))

    def _is_local_program(self, environ: WSGIEnvironment) -> bool:
        return self._local_searches and _is_direct(environ) and not _from_other_site(environ)

    def _require_token(self, environ: WSGIEnvironment, what: str) -> None:
        if self._token and not self.has_token(environ):
            raise Unauthorized(
                f"{what} needs the header 'Authorization: Bearer TOKEN'",
                www_authenticate=WWWAuthenticate("bearer"),
            )

    def refuse_other_sites(self, environ: WSGIEnvironment) -> None:
        follows_link = (
            environ["REQUEST_METHOD"] == "GET" and environ.get("HTTP_SEC_FETCH_DEST") == "document"
        )
        if _from_other_site(environ) and not follows_link:
            raise Forbidden("a page of another site may only send feedback")

    def is_token(self, offered: bytes) -> bool:
        return bool(self._token) and hmac.compare_digest(offered, self._token)

    def _has_bearer(self, environ: WSGIEnvironment) -> bool:
        scheme, _, offered = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(offered.encode("latin-1", "replace"))

    def _has_session(self, environ: WSGIEnvironment) -> bool:
        cookie = "HTTP_COOKIE" in environ and parse_cookie(environ).get(COOKIE)
        return self.sessions.is_live(cookie) if cookie else False


def _is_direct(environ: WSGIEnvironment) -> bool:
    """Not through a proxy, which may face the world, nor by another site's name for loopback."""
    proxied = "HTTP_FORWARDED" in environ or "HTTP_X_FORWARDED_FOR" in environ
    proxied = proxied or "HTTP_X_REAL_IP" in environ
    return not proxied and _names_loopback(environ.get("HTTP_HOST", "localhost"))


@lru_cache(maxsize=64)
def _names_loopback(host_header: str) -> bool:
    name, _, port = host_header.rpartition(":")
    return is_loopback(name if name and port.isdecimal() else host_header)


def _from_other_site(environ: WSGIEnvironment) -> bool:
    # A proxy may rewrite Host, so the browser's own word comes first.
    if site := environ.get("HTTP_SEC_FETCH_SITE"):
        return site not in ("same-origin", "none")
    origin = environ.get("HTTP_ORIGIN")
    return origin is not None and origin.partition("://")[2] != environ.get("HTTP_HOST")
