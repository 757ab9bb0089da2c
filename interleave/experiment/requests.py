"""What a caller may ask of an experiment, with the limits, and what comes back."""

import base64
import math
import threading
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from interleave.engines.clauses import is_by_score
from interleave.errors import InputError
from interleave.evidence.events import MAX_RESULTS, Assignment, FollowUp, Id, known_id, user_digest
from interleave.evidence.registry import SentEvent
from interleave.statistics.rules import Rules
from interleave.stores.rows import REQUEST_BYTES
from interleave.validation import convert

PAGE_SIZE = 10
MAX_QUERY = 2000
MAX_BATCH = 1000
MAX_PINNED = 100

Position = Annotated[int, Meta(ge=0, lt=MAX_RESULTS)]

_canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode


class SearchBody(Struct, kw_only=True, forbid_unknown_fields=True):
    """One search. Null, or "" for text, is the same as leaving a key out."""

    query: Annotated[str, Meta(max_length=MAX_QUERY)]
    user: Annotated[str, Meta(max_length=256)] | int | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_RESULTS)] | None = None
    params: dict[str, Any] | None = None
    segment: Annotated[str, Meta(max_length=64)] | int | None = None
    sort: Any = None
    offset: Position | None = None
    search: Annotated[str, Meta(max_length=256)] | None = None
    enrol: bool | None = None
    context: dict[str, Any] | None = None
    pinned: Annotated[dict[Position, Id | int], Meta(max_length=MAX_PINNED)] | None = None

    def checked(self, shares_pages: bool = False) -> "SearchRequest":
        """`shares_pages` is for callers who may ask for a later page with no user and no id."""
        k, offset, params = self.k or PAGE_SIZE, self.offset or 0, self.params or {}
        if offset + k > MAX_RESULTS:
            raise InputError(f"offset + k must be at most {MAX_RESULTS}")
        if self.pinned and len(set(map(str, self.pinned.values()))) < len(self.pinned):
            raise InputError("pinned: a result can hold only one position")
        # Sites send "" or "undefined" for a visitor they do not know: those are not all one voter.
        user = None if self.user is None else known_id(str(self.user))
        try:
            asked = blake2b(_canonical((self.query, params)), digest_size=8)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"params: give plain values under text keys ({error})") from None
        key = None if user is None else user_digest(user) + asked.digest()[:REQUEST_BYTES]
        segment = "" if self.segment is None else str(self.segment)
        sort = self.sort if self.sort and not is_by_score(self.sort) else None
        enrol = self.enrol is not False and not sort
        is_shared = shares_pages and user is None
        return SearchRequest(
            self.query,
            user,
            k,
            params,
            segment,
            sort,
            offset,
            self.search,
            key,
            enrol,
            self.context or {},
            self.pinned,
            shared_key=user_digest("") + asked.digest()[:REQUEST_BYTES] if is_shared else None,
        )


class InterleaveBody(SearchBody, kw_only=True):
    """One search, with its lists. Null stands for a ranker that failed."""

    rankings: dict[str, Annotated[list[Id | int], Meta(max_length=10 * MAX_RESULTS)] | None]
    selection: Annotated[str, Meta(max_length=65536)] | None = None


class SearchRequest(Struct):
    """A checked search, with its defaults filled in."""

    query: str
    user: str | None
    k: int
    params: dict[str, Any]
    segment: str
    sort: Any
    offset: int
    search: str | None
    key: bytes | None  # the same for the repeats of a search; an anonymous one has none
    enrol: bool  # false if the caller says so, or wants an order that is no ranker's
    context: dict[str, Any] = {}  # for the rankers, like `params`, but no part of `key`
    pinned: dict[int, str | int] | None = None  # ids by position, counted as `offset` is
    abandoned: threading.Event | None = None  # set once nobody waits for the page
    # Without a user no search is a repeat, but a later page continues the latest one of this key.
    shared_key: bytes | None = None


class SelectionToken(Struct, array_like=True):
    """Carries an assignment from `select` to `interleave`."""

    key: bytes | None
    assignment: Assignment
    enrolled: bool

    def encode(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode()

    @classmethod
    def decode(cls, token: str) -> "SelectionToken":
        try:
            return msgspec.msgpack.decode(base64.urlsafe_b64decode(token), type=cls)
        except (ValueError, TypeError, msgspec.DecodeError):
            raise InputError("selection: pass it just as select returned it") from None


class Selection(Struct, frozen=True, omit_defaults=True):
    """The rankers whose lists to fetch, and a token to hand back with them."""

    rankers: list[str]
    selection: str
    knobs: dict[str, dict[str, float]] = {}  # for each of the lists that is the tuned ranker's


class ServedPage(Struct, frozen=True):
    """A page to show. Send its `id` back with each click, and keep its teams from searchers."""

    id: str
    docs: list[Any]
    teams: list[str | None]
    rankers: list[str]
    fields: dict[str, dict[str, Any]]  # per id, from the engine
    total: int
    aggregations: dict[str, Any]
    outcome: str  # counted, degraded, bypassed, or unlogged for an outage or an overload
    failures: dict[str, str]  # per ranker, for operators
    milliseconds: dict[str, int]  # per ranker that was asked here and answered

    @property
    def results(self) -> list[dict[str, Any]]:
        return [{"id": doc, **self.fields.get(str(doc), {})} for doc in self.docs]


def check_feedback(events: Iterable[FollowUp | Mapping[str, Any]], rules: Rules) -> list[FollowUp]:
    given = list(events)
    if len(given) > MAX_BATCH:
        raise InputError(f"send at most {MAX_BATCH} events at a time, not {len(given)}")
    checked = []
    for each in given:
        event: FollowUp = each if isinstance(each, FollowUp) else convert_text(each, SentEvent)
        if fault := event.fault(rules):
            raise InputError(fault)
        doc = event.result()
        checked.append(event if doc is None else msgspec.structs.replace(event, doc=doc))
    return checked


def check_search(query: str, user: object, options: dict[str, Any]) -> SearchRequest:
    known = None if isinstance(user, float) and math.isnan(user) else as_text(user)  # a pandas gap
    options = {key: as_plain(value) for key, value in options.items()}
    body: SearchBody = convert_text({"query": query, "user": known, **options}, SearchBody)
    return body.checked()


def check_users(users: Iterable[object]) -> list[str]:
    """The distinct ids, spelt as a search spells them."""
    if isinstance(users, str | bytes | Mapping) or not isinstance(users, Iterable):
        raise InputError("users: give a list of ids")
    names: dict[str, None] = {}
    for user in users:
        if (name := check_search("", user, {}).user) is None:
            raise InputError(f"users: {user!r} is nobody's id")
        names[name] = None
    return list(names)


def convert_text(fields: Mapping[str, Any], kind: Any) -> Any:
    """Python text may hold half a surrogate pair, which no store can; JSON bodies never do."""
    value = convert(fields, kind)
    for key, text in fields.items():
        if isinstance(text, str) and not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise InputError(f"{key}: not valid Unicode") from None
    return value


def as_text(value: object) -> str | None:
    return None if value is None else str(value)


def as_plain(value: Any) -> Any:
    """A numpy scalar as Python's own."""
    return value.item() if hasattr(value, "item") else value
