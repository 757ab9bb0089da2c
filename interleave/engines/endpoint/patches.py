"""Rankers that are patches on the caller's own request, whatever the engine."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from interleave.engines.base import Failure
from interleave.engines.http_client import HttpClient, HttpReply
from interleave.engines.placeholders import Values, placeholders_in
from interleave.engines.ranker_specs import RankerSpecs, fingerprint
from interleave.engines.remote import Answer, Answers, Question, Questions, Search
from interleave.engines.server import Server
from interleave.errors import InputError

REQUEST = "request"  # the key of a search's context that holds the caller's request
FORWARD_SECONDS = 30.0  # at least; an export or a large aggregation is slower than a search


class NotAllowedError(InputError):
    """The request is no search, or reaches beyond the config's indexes: HTTP 403."""


class RefusedError(InputError):
    """The engine refuses the caller's own request, which is no fault of a ranker."""


class HttpRequest(NamedTuple):
    """As the engine would have got it."""

    method: str
    path: str  # decoded, and without a slash at either end
    query: str
    body: bytes
    content_type: str = ""
    accept: str = ""


class MergedPage(NamedTuple):
    id: str
    results: dict[str, dict[str, Any]]  # what `OwnSearch.ask` gave for each id, in the page's order
    rankers: Sequence[str]


class Spec(msgspec.Struct, forbid_unknown_fields=True):
    patch: dict[str, Any]
    index: str | None = None


class OwnRequest(ABC):
    """One request of the caller's that is allowed."""

    text: str = ""  # what the searcher typed, as far as the request shows

    @abstractmethod
    def forward(self, values: Values) -> HttpReply:
        """The engine's reply to the control's form of it."""


class OwnSearch(OwnRequest):
    """One that can be interleaved, unless `size` is 0."""

    offset = size = 0
    identity: object = None  # the same for the pages of one search
    is_example = False  # then no page is made, and `document` needs each hit whole
    was_answered = False  # whether the engine has replied, if only with an error

    def __init__(self, patches: "Patches", index: str) -> None:
        self._patches, self._index = patches, index
        self._replies: dict[str, Any] = {}  # by ranker
        self._totals: dict[str, int] = {}
        self._with_facets: list[str] = []
        self._values: dict[str, Any] = {}  # for the placeholders, as the rankers were last asked

    @abstractmethod
    def _ask(self, questions: Questions, search: Search) -> Sequence[tuple[Answer, Any] | Failure]:
        """Each answer with its whole reply. A hit's content is for `reply` and `document` alone."""

    def ask(self, questions: Questions, search: Search) -> Answers:
        """Raises RefusedError: what even the control is refused is the caller's fault."""
        for values in map(search.values_for, questions):
            # Without this search itself, or its replies would wait for the garbage collector.
            self._values |= {key: each for key, each in values.items() if each is not self}
        answers: list[Answer | Failure] = []
        for (name, _, facets, _), outcome in zip(
            questions, self._ask(questions, search), strict=True
        ):
            if isinstance(outcome, Failure):
                is_refusal = 400 <= (outcome.status or 0) < 500 and not outcome.is_outage
                if is_refusal and name == self._patches.control and not self.is_example:
                    raise RefusedError(f"the engine refuses the control's request: {outcome}")
                answers.append(outcome)
                continue
            answer, reply = outcome
            answers.append(answer)
            if facets or name not in self._with_facets:
                self._replies[name], self._totals[name] = reply, answer.total
            if facets:
                self._with_facets.append(name)
        return answers

    def _fullest(self, page: MergedPage) -> str:
        """The ranker whose total the page gives."""
        return max(page.rankers, key=self._totals.__getitem__)

    def _facets_ranker(self, page: MergedPage) -> str:
        """The ranker whose reply gives all but the hits: the control, or one asked in its stead."""
        if not self._with_facets:  # the control has used up the deadline
            question = Question(self._fullest(page), False, True)
            search = Search(self._values, 0, [], self._patches.deadline())
            (answer,) = self.ask((question,), search)
            if isinstance(answer, Failure):
                raise answer
        return min(self._with_facets, key=self._patches.control.__eq__)

    def _searched(self, ranker: str) -> str:
        return self._patches.specs[ranker].index or self._index

    @abstractmethod
    def reply(self, page: MergedPage) -> HttpReply:
        """The page in the engine's own shape. It may ask the engine again, and so may fail."""

    @abstractmethod
    def document(self, content: dict[str, Any]) -> dict[str, Any]:
        """The fields of one hit."""


class Patches(ABC):
    """One experiment's patches, in the language of its engine."""

    handler: str  # the last part of the path of a search
    takes_batches = False
    has_facets = True  # the control is always asked, for all in a reply but the hits
    sources: Mapping[str, Callable[[], object]] = {}
    headers: list[tuple[str, str]] = []  # of every reply

    def __init__(self, specs: RankerSpecs[Spec], settings: Any, server: Server) -> None:
        self.control, self.specs, self.server = specs.control, specs.rankers, server
        self.fingerprints = fingerprints(specs, settings.index)
        self.index: str = settings.index
        self.indexes: Mapping[str, Hashable] = {n: s.index for n, s in specs.rankers.items()}
        self.needs_text = any("query" in placeholders_in(s.patch) for s in self.specs.values())
        self.warnings: list[str] = []
        self.client = HttpClient(server)
        self._patient = replace(server, seconds=max(server.seconds, FORWARD_SECONDS))

    @abstractmethod
    def read(self, sent: HttpRequest) -> OwnRequest:
        """Raises NotAllowedError, or InputError if what it asks for cannot be told."""

    @abstractmethod
    def example(self, request: Mapping[str, Any] | None, search: Search) -> OwnSearch:
        """Stands in for a caller: `request` with its placeholders filled, or a plain search."""

    @abstractmethod
    def error(self, status: int, message: str) -> dict[str, Any]:
        """An error of our own, as the engine's clients expect one."""

    def ask(self, questions: Questions, search: Search) -> Answers:
        own = search.values.get(f"context.{REQUEST}")
        if isinstance(own, OwnSearch):
            return own.ask(questions, search)
        example = self.example(own if isinstance(own, dict) else None, search)
        example.is_example = True
        answers = example.ask(questions, search)
        for answer in answers:
            for hit in answer.hits if isinstance(answer, Answer) else ():
                hit.content = example.document(hit.content)
        return answers

    def deadline(self) -> float:
        """For a call that completes a page."""
        return time.monotonic() + self.server.seconds

    def forward(self, method: str, url: str, body: bytes, headers: dict[str, str]) -> HttpReply:
        deadline = time.monotonic() + self._patient.seconds
        with self._patient.outside_a_search():
            return self.client.send(method, url, body, headers, deadline)

    def admits(self, expression: str) -> bool:
        """A name must be one that the config gives, or a plain one that fits a pattern there."""
        if expression == self.index:
            return True
        named = [name.strip() for name in self.index.split(",")]
        has_exclusions = any(name.startswith("-") for name in named)
        return not has_exclusions and all(_is_among(name, named) for name in expression.split(","))

    def admit_indexes(self, *expressions: str) -> None:
        for expression in filterfalse(self.admits, expressions):
            raise NotAllowedError(
                f"{expression[:200]!r} is not the engine's `index` in the config, {self.index!r}"
            )


def fingerprints(specs: RankerSpecs[Spec], index: str) -> dict[str, str]:
    return {
        name: fingerprint("patch", spec.patch, spec.index or index)
        for name, spec in specs.rankers.items()
    }


def score_at(position: int) -> float:
    """Stands in for a score, so that code which sorts or prints scores keeps working."""
    return 1 / (1 + position)


def whole_number(value: Any) -> int | None:
    """A count as the engines read it, or None for what they may refuse."""
    text = str(value)
    return int(text) if len(text) < 10 and text.isascii() and text.isdecimal() else None


def read_object(content: bytes | str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the body must be one object in strict JSON: {error}") from None


def _is_among(name: str, patterns: Collection[str]) -> bool:
    is_plain = name[:1].isalnum() and not any(mark in name for mark in "*?:<>/\\ ")
    return name in patterns or (is_plain and any(fnmatchcase(name, each) for each in patterns))
