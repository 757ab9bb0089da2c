"""The dashboard's sessions and sign-in links: signed with the token, and ended in the store."""

import secrets
import time
from functools import partial
from hashlib import sha256

import msgspec
from itsdangerous import BadSignature, TimestampSigner

from interleave.service.bulkheads import SESSIONS
from interleave.stores.repository import Repository
from interleave.stores.store import MEMORY, Store

SESSION_SECONDS = 12 * 3600
LINK_SECONDS = 15 * 60

_ENDED = "ended sessions"


def link_code(token: str) -> str:
    """A link stays in logs and in a browser's history, so it works once and holds no token."""
    return _sign(_signer(token, "link"))


class Sessions:
    """The store is read only for a good signature, so a stranger cannot make it work."""

    def __init__(self, token: str, location: str) -> None:
        self._store = Store(location, "", may_create=location == MEMORY)
        # A store in memory forgets which sessions have ended, so they must all end with it.
        lifetime = secrets.token_hex(8) if self._store.in_memory else ""
        self._sessions = _signer(token, f"session{lifetime}")
        self._links = _signer(token, "link")

    def begin(self) -> str:
        return _sign(self._sessions)

    def is_live(self, cookie: str) -> bool:
        name = _name(self._sessions, cookie, SESSION_SECONDS)
        return name is not None and not SESSIONS.run(partial(self._has_ended, name))

    def end(self, cookie: str) -> None:
        if name := _name(self._sessions, cookie, SESSION_SECONDS):
            SESSIONS.run(partial(self._end, name))

    def spend_link(self, code: str) -> bool:
        name = _name(self._links, code, LINK_SECONDS)
        return name is not None and SESSIONS.run(partial(self._end, name))

    def _has_ended(self, name: str) -> bool:
        with self._store.reading() as repository:
            return name in _ended(repository)

    def _end(self, name: str) -> bool:
        """Returns whether it was live until now."""
        if self._has_ended(name):
            return False
        with self._store.appending() as repository:
            ended, now = _ended(repository), time.time()
            # Twice the lifetime, since the clocks of servers differ.
            kept = {each: at for each, at in ended.items() if at > now - 2 * SESSION_SECONDS}
            repository.put({_ENDED: msgspec.json.encode(kept | {name: now})})
        return name not in ended


def _ended(repository: Repository) -> dict[str, float]:
    return msgspec.json.decode(repository.get(_ENDED).get(_ENDED, b"{}"), type=dict[str, float])


def _signer(token: str, purpose: str) -> TimestampSigner:
    return TimestampSigner(token, salt=f"interleave {purpose}", digest_method=sha256)


def _sign(signer: TimestampSigner) -> str:
    return signer.sign(secrets.token_hex(8)).decode()


def _name(signer: TimestampSigner, signed: str, seconds: int) -> str | None:
    try:
        return signer.unsign(signed, seconds).decode()
    except BadSignature:
        return None
