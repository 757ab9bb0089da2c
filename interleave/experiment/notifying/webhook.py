"""One signed POST, as version 1.0.0 of Standard Webhooks describes it."""

import hmac
import os
import re
import time
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from interleave.errors import InputError

TIMEOUT = 15.0  # seconds

_SHORTEST_KEY = 24  # bytes


class Notify(Struct, frozen=True, forbid_unknown_fields=True):
    """Many a webhook's URL is a secret in itself, so no message quotes it."""

    url: str
    secret_env: str

    def __post_init__(self) -> None:
        with suppress(ValueError):
            parts = urlsplit(self.url)
            is_plain = re.fullmatch(r"[!-~]+", self.url) and "@" not in parts.netloc
            if (
                is_plain
                and parts.scheme in ("http", "https")
                and parts.hostname
                and parts.port != 0
            ):
                return
        raise ValueError(
            "url must be an http:// or https:// address in ASCII, without spaces or a password"
        )


class Outcome(NamedTuple):
    fault: str = ""  # empty once delivered
    retry_after: float = 0.0  # the seconds that the receiver asked for
    is_gone: bool = False  # whether it asked for no more tries


class Webhook:
    def __init__(self, notify: Notify) -> None:
        self._url = urlsplit(notify.url)
        self._key = _read_key(notify.secret_env)

    def post(self, message_id: str, body: bytes) -> Outcome:
        """By http.client, as it follows no redirect and, unlike urllib3, logs no URL."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        url, now = self._url, int(time.time())
        signature = hmac.digest(self._key, f"{message_id}.{now}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "user-agent": "interleave",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        path = (url.path or "/") + f"?{url.query}" * bool(url.query)
        try:
            with closing(connect(url.netloc, timeout=TIMEOUT)) as connection:
                connection.request("POST", path, body, headers)
                with connection.getresponse() as reply:
                    status, wait = reply.status, reply.getheader("retry-after", "")
        except (OSError, HTTPException, UnicodeError) as error:
            return Outcome(type(error).__name__)  # its text may quote the address
        if 200 <= status < 300:
            return Outcome()
        return Outcome(f"HTTP {status}", float(wait) if wait.isdecimal() else 0, status == 410)


def _read_key(variable: str) -> bytes:
    # What does not look like a variable's name may be the secret, put there by mistake.
    named = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "that it names"
    where = f"notify.secret_env: the environment variable {named}"
    secret = os.environ.get(variable, "").strip().removeprefix("whsec_").rstrip("=")
    if not secret:
        raise InputError(f"{where} is not set")
    with suppress(ValueError):
        key = b64decode(secret + "=" * (-len(secret) % 4), validate=True)
        if len(key) >= _SHORTEST_KEY:
            return key
    raise InputError(
        f"{where} must hold whsec_ and at least {_SHORTEST_KEY} random bytes in base64; "
        "`echo whsec_$(openssl rand -base64 32)` makes such a secret"
    )
