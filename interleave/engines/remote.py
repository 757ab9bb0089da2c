"""Rankers on a server: one deadline, failures kept apart, and fields that show no team."""

import re
import time
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

from interleave.engines.base import Failure, Fetched, Request, milliseconds_since
from interleave.engines.clauses import SortKey, read_sort
from interleave.engines.deadline import Calls, time_until
from interleave.engines.placeholders import Values, values_of
from interleave.engines.ranker_specs import fingerprint
from interleave.engines.server import Server
from interleave.errors import InputError

_APART_SECONDS = 5.0
_MAX_FIELD_NAMES = 10_000
_SHORTER_QUERIES = (200, 50)  # characters
# Lucene's limit on clauses gives a 400 or a 500, and a web server's on a request any of these.
_MAYBE_TOO_LONG = frozenset((400, 413, 414, 422, 431, 500))
_LAST_WORD = re.compile(r"(?<=\S)\s+\S{0,20}$")


class Question(NamedTuple):
    ranker: str
    hits: bool  # False when the control is asked for its facets alone
    facets: bool


class Search(NamedTuple):
    values: Values
    k: int
    sort: list[SortKey]
    deadline: float  # by time.monotonic


@dataclass(slots=True)
class Answer:
    hits: dict[str, dict[str, Any]]  # each id's fields, best first
    total: int
    aggregations: dict[str, Any] = field(default_factory=dict)
    milliseconds: int | None = None  # by the server's own word


Questions = tuple[Question, ...]
Answers = Sequence[Answer | Failure]
_Gathered = dict[Question, Answer | Failure]


class Asker(Protocol):
    """Puts an experiment's questions to one kind of server."""

    control: str
    has_facets: bool
    takes_batches: bool
    fingerprints: dict[str, str]
    indexes: Mapping[str, Hashable]  # rankers that share one give a document the same fields
    sources: Mapping[str, Callable[[], object]]  # looks up what `Rankers.sources` digests

    def ask(self, questions: Questions, search: Search) -> Answers:
        """One answer for each question. What it raises fails them all."""


class RemoteRankers:
    def __init__(self, asker: Asker, server: Server) -> None:
        self.fingerprints = asker.fingerprints
        self._asker, self._server = asker, server
        self._fields_seen: dict[str, frozenset[str]] = {}
        self._calls = Calls()
        self._apart_until = 0.0

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        asker = self._asker
        deadline = time.monotonic() + self._server.seconds
        search = Search(values_of(request), request.k, read_sort(request.sort), deadline)
        questions = [
            Question(name, True, asker.has_facets and name == asker.control) for name in names
        ]
        if asker.has_facets and asker.control not in names:
            questions.append(Question(asker.control, False, True))
        answers = self._gather_what_fits(tuple(questions), search)

        fetched, lists = Fetched(), {}
        for question in questions:
            answer = answers[question]
            if isinstance(answer, Failure):
                if question.hits:
                    fetched.failures[question.ranker] = str(answer)
                continue
            if question.facets:
                fetched.aggregations = answer.aggregations
            if question.hits:
                lists[question.ranker] = answer.hits
                fetched.rankings[question.ranker] = list(answer.hits)[: request.k]
                fetched.milliseconds[question.ranker] = answer.milliseconds or 0
                fetched.total = max(fetched.total, answer.total)
        if (search.sort or request.params) and (asker.has_facets or asker.control in names):
            _blame_request(list(answers.values()))
        fetched.fields = self._blind_fields(lists)
        return fetched

    def sources(self) -> dict[str, str]:
        deadline = time.monotonic() + self._server.seconds
        futures = {
            name: self._calls.start(name, deadline, look_up)
            for name, look_up in self._asker.sources.items()
        }
        finished = wait(futures.values(), time_until(deadline)).done
        return {
            name: fingerprint(future.result())
            for name, future in futures.items()
            if future in finished and future.exception() is None
        }

    def _gather_what_fits(self, questions: Questions, search: Search) -> _Gathered:
        """A long query that every ranker refuses is asked again, cut alike for all of them.

        Only the server knows what fits: that depends on its limits, fields and analyzers.
        """
        answers = self._gather(questions, search)
        query = search.values["query"].strip()
        for length in _SHORTER_QUERIES:
            lists = [answers[question] for question in questions if question.hits]
            if len(query) > length and _all_refused(lists, _MAYBE_TOO_LONG):
                values = {**search.values, "query": _LAST_WORD.sub("", query[:length])}
                answers = self._gather(questions, search._replace(values=values))
        return answers

    def _gather(self, questions: Questions, search: Search) -> _Gathered:
        """A batch waits for its slowest member and fails with its worst one, so once it has
        failed or used half the time, its members are also asked one by one. For a while after
        that they are only asked so, which spares a struggling server the double load."""
        halfway = search.deadline - self._server.seconds / 2
        pending: dict[Future[Answers], Questions] = {}
        answers: _Gathered = {}

        def start(asked: Questions) -> None:
            call = partial(self._ask, asked, search)
            pending[self._calls.start(asked, search.deadline, call)] = asked

        def take(until: float) -> bool:
            finished = wait(pending, time_until(until), FIRST_COMPLETED).done
            for future in finished:
                asked, error = pending.pop(future), future.exception()
                if isinstance(error, InputError):
                    raise error
                if not isinstance(error, Exception):
                    answers.update(zip(asked, future.result(), strict=True))
                elif len(asked) == 1:
                    answers.setdefault(asked[0], self._server.failure(error))
            return bool(finished)

        if self._asker.takes_batches and len(questions) > 1 and halfway > self._apart_until:
            start(questions)
            if take(halfway) and answers:
                return answers
            self._apart_until = search.deadline + _APART_SECONDS
        for question in questions:
            start((question,))
        while len(answers) < len(questions) and take(search.deadline):
            pass
        if time.monotonic() > halfway:
            self._apart_until = search.deadline + _APART_SECONDS
        return {each: answers.get(each) or self._server.too_slow() for each in questions}

    def _ask(self, questions: Questions, search: Search) -> Answers:
        """In a batch only the server can tell a ranker's own time from that of its rivals."""
        started = time.monotonic()
        answers = self._asker.ask(questions, search)
        for answer in answers:
            if isinstance(answer, Answer) and (len(answers) == 1 or answer.milliseconds is None):
                answer.milliseconds = milliseconds_since(started)
        return answers

    def _blind_fields(self, lists: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """A shared id takes its fields from the ranker that comes first in the config, not from
        the one that drafts it; a field that only some of the rankers can give is left out."""
        merged: dict[str, dict[str, Any]] = {}
        for name in reversed(self.fingerprints):
            merged.update(lists.get(name, ()))
        if len({self._asker.indexes[name] for name in lists}) < 2 or not merged:
            for fields in merged.values():
                fields.pop("id", None)
            return merged
        known = [self._seen(name, hits) for name, hits in lists.items() if hits]
        names = sorted(frozenset.intersection(*known) - {"id"})
        return {
            key: {name: fields[name] for name in names if name in fields}
            for key, fields in merged.items()
        }

    def _seen(self, ranker: str, hits: dict[str, dict[str, Any]]) -> frozenset[str]:
        """Remembered, so that a rare field is not lost whenever one list happens to lack it."""
        seen = self._fields_seen.get(ranker, frozenset()).union(*hits.values())
        if len(seen) <= _MAX_FIELD_NAMES:
            self._fields_seen[ranker] = seen
        return seen


def _all_refused(answers: Answers, statuses: Container[int | None]) -> bool:
    return all(isinstance(answer, Failure) and answer.status in statuses for answer in answers)


def _blame_request(answers: Answers) -> None:
    """What even the control rejects, such as a word for a year, is no fault of the rankers."""
    if _all_refused(answers, {400}):
        raise InputError(
            f"the engine rejected this search; check `params` and `sort` ({answers[0]})"
        )
