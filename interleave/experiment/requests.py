"""What a caller may ask of an experiment, with the limits, and what comes back."""

from hashlib import blake2b
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from interleave.errors import InputError
from interleave.evidence.events import MAX_RESULTS, Id
from interleave.evidence.fold import user_digest

PAGE_SIZE = 10
MAX_QUERY = 2000
MAX_BATCH = 1000

_canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode


class AskBody(Struct, kw_only=True, forbid_unknown_fields=True):
    """One search. Null, or "" for text, is the same as leaving a key out."""

    query: Annotated[str, Meta(max_length=MAX_QUERY)]
    user: Annotated[str, Meta(max_length=256)] | int | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_RESULTS)] | None = None
    params: dict[str, Any] | None = None
    segment: Annotated[str, Meta(max_length=64)] | int | None = None
    sort: Any = None
    offset: Annotated[int, Meta(ge=0, lt=MAX_RESULTS)] | None = None
    search: Annotated[str, Meta(max_length=256)] | None = None

    def checked(self) -> "Ask":
        k, offset, params = self.k or PAGE_SIZE, self.offset or 0, self.params or {}
        if offset + k > MAX_RESULTS:
            raise InputError(f"offset + k must be at most {MAX_RESULTS}")
        # Sites send "" for a visitor they do not know: those are not all one voter.
        user = None if self.user in (None, "") else str(self.user)
        try:
            asked = blake2b(_canonical((self.query, params)), digest_size=8)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"params: give plain values under text keys ({error})") from None
        key = None if user is None else user_digest(user) + asked.hexdigest()
        segment = "" if self.segment is None else str(self.segment)
        return Ask(self.query, user, k, params, segment, self.sort, offset, self.search, key)


class InterleaveBody(AskBody, kw_only=True):
    """One search, with its lists. Null stands for a ranker that failed."""

    rankings: dict[str, Annotated[list[Id | int], Meta(max_length=10 * MAX_RESULTS)] | None]
    selection: Annotated[str, Meta(max_length=65536)] | None = None


class Ask(Struct):
    """A checked search, with its defaults filled in."""

    query: str
    user: str | None
    k: int
    params: dict[str, Any]
    segment: str
    sort: Any
    offset: int
    search: str | None
    key: str | None  # the same for the repeats of a search; an anonymous one has none


class Selection(Struct, frozen=True):
    """The rankers whose lists to fetch, and a token to hand back with them."""

    rankers: list[str]
    selection: str


class ServedPage(Struct, frozen=True):
    """A page to show. Send its `id` back with each click, and keep its teams from searchers."""

    id: str
    docs: list[Any]
    teams: list[str | None]
    rankers: list[str]
    fields: dict[str, dict[str, Any]]  # per id, from the engine
    total: int
    aggregations: dict[str, Any]
    outcome: str  # counted, degraded, bypassed, or unlogged when the store was down
    failures: dict[str, str]  # per ranker, for operators

    @property
    def results(self) -> list[dict[str, Any]]:
        return [{"id": doc, **self.fields.get(str(doc), {})} for doc in self.docs]
