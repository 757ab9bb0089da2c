"""How a server is reached, and what can be said when that fails without giving a secret away."""

import base64
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
from urllib3.exceptions import LocationParseError, NewConnectionError, ReadTimeoutError
from urllib3.util import parse_url

from interleave.engines.base import Failure
from interleave.errors import InputError, UnavailableError

_NO_CONNECTION = NewConnectionError, ConnectionRefusedError
_MAX_REASON = 300


class ServerSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    kind: str
    url: str
    timeout_ms: Annotated[int, msgspec.Meta(ge=1, le=600_000)] = 1000
    fields: list[str] | None = None
    api_key_env: str | None = None
    username: str | None = None
    password_env: str | None = None
    headers_env: dict[Annotated[str, msgspec.Meta(pattern=r"^[\w-]+$")], str] = {}
    ca_file: str | None = None


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    seconds: float
    ca_file: str | None
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)

    def refusal(self, status: int, detail: str = "") -> Failure:
        if status in (401, 403):
            return Failure(
                f"HTTP {status}: the credentials are missing or not allowed this", status
            )
        for secret in self.secrets:
            detail = detail.replace(secret, "[secret]")
        detail = " ".join(detail.split())[:_MAX_REASON]
        return Failure(f"HTTP {status}: {detail}" if detail else f"HTTP {status}", status)

    def too_slow(self) -> Failure:
        return Failure(f"no answer within {self.seconds * 1000:.0f} ms", is_outage=True)

    def failure(self, error: Exception) -> Failure:
        """Goes by the kinds of others' errors alone: their texts quote addresses and headers."""
        if isinstance(error, Failure):
            return error
        causes = list(_causes(error))
        for kinds, reason in (
            (ssl.SSLCertVerificationError, "its TLS certificate is not trusted; set ca_file"),
            (ssl.SSLError, "the TLS handshake failed; check http or https in url"),
            (msgspec.DecodeError, "its reply is not valid JSON"),
            (_NO_CONNECTION, "cannot connect; check url, and that the server is up"),
        ):
            if any(isinstance(cause, kinds) for cause in causes):
                return Failure(reason, is_outage=kinds is _NO_CONNECTION)
        if any(isinstance(cause, TimeoutError | ReadTimeoutError) for cause in causes):
            return self.too_slow()
        return Failure(f"the exchange broke down ({type(error).__name__})", is_outage=True)

    @contextmanager
    def outside_a_search(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise UnavailableError(str(self.failure(error))) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        wrapped = next(iter(getattr(error, "errors", ())), None)  # the Elasticsearch client's way
        error = wrapped or error.__cause__ or error.__context__


def read_server(settings: ServerSettings, where: str, folder: Path) -> Server:
    secrets = []

    def secret(variable: str, key: str) -> str:
        secrets.append(_from_environment(variable, f"{where}.{key}"))
        return secrets[-1]

    headers = {name: secret(each, "headers_env") for name, each in settings.headers_env.items()}
    if (settings.username is None) != (settings.password_env is None):
        raise InputError(f"{where}: `username` and `password_env` go together")
    if settings.password_env is not None and settings.api_key_env is not None:
        raise InputError(f"{where}: give `api_key_env` or `password_env`, not both")
    if settings.password_env is not None:
        pair = f"{settings.username}:{secret(settings.password_env, 'password_env')}"
        secrets.append(base64.b64encode(pair.encode()).decode())
        headers["authorization"] = f"Basic {secrets[-1]}"
    if settings.api_key_env is not None:
        scheme = "ApiKey" if settings.kind in ("elasticsearch", "opensearch") else "Bearer"
        headers["authorization"] = f"{scheme} {secret(settings.api_key_env, 'api_key_env')}"
    ca_file = None if settings.ca_file is None else str(folder / settings.ca_file)
    if ca_file is not None:
        try:
            ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise InputError(f"{where}.ca_file: {ca_file} is not a file of certificates") from None
    url = read_url(settings.url, f"{where}.url")
    return Server(url, settings.timeout_ms / 1000, ca_file, headers, secrets)


def read_url(text: str, where: str) -> str:
    """With its port spelled out. No message quotes it, since it may hold a password."""
    try:
        url = parse_url(text.strip())
    except LocationParseError:
        url = None
    if url is None or url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{where} must be an address that starts with http:// or https://")
    if url.auth or url.query or url.fragment:
        raise InputError(
            f"{where} cannot hold a password, a ? or a #; secrets come from the environment, "
            "through password_env, api_key_env or headers_env"
        )
    return url._replace(port=url.port or (443 if url.scheme == "https" else 80)).url


def _from_environment(variable: str, where: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        # What does not look like a variable's name may be the secret itself.
        looks_like_name = re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)+|[A-Z]{1,12}", variable)
        name = variable if looks_like_name else "that it names"
        raise InputError(f"{where}: the environment variable {name} is not set")
    if not value.isprintable():
        raise InputError(f"{where}: the secret holds a line break or a control character")
    return value
