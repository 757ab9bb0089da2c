"""Rankers on a server: one deadline, failures kept apart, and fields that show no team."""

import re
import time
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from interleave.engines.base import Failure, Fetched, Request, Setting
from interleave.engines.breakers import LATE, Breakers
from interleave.engines.clauses import SortKey, read_sort
from interleave.engines.deadline import Calls, Replies, next_reply
from interleave.engines.facets import fuller_ranker
from interleave.engines.fields import CommonFields
from interleave.engines.hits import Hit, results_of
from interleave.engines.placeholders import Values, values_of, with_knobs
from interleave.engines.ranker_specs import fingerprint
from interleave.engines.server import Server
from interleave.errors import InputError

_APART_SECONDS = 5.0
_LOOK_SECONDS = 0.25  # between a waiting search's looks at the breakers
_SHORTER_QUERIES = (200, 50)  # characters
# Lucene's limit on clauses gives a 400 or a 500, and a web server's on a request any of these.
_MAYBE_TOO_LONG = frozenset((400, 413, 414, 422, 431, 500))
_LAST_WORD = re.compile(r"(?<=\S)\s+\S{0,20}$")


class Question(NamedTuple):
    ranker: str
    hits: bool  # False when it is asked for its facets alone
    facets: bool
    setting: str = ""  # the name of its list, where that is not the ranker's

    @property
    def name(self) -> str:
        return self.setting or self.ranker


class Search(NamedTuple):
    values: Values
    k: int
    sort: list[SortKey]
    deadline: float  # by time.monotonic
    settings: Mapping[str, Setting] = {}

    def values_for(self, question: Question) -> Values:
        setting = self.settings.get(question.name)
        return with_knobs(self.values, setting.knobs) if setting else self.values


@dataclass(slots=True)
class Answer:
    hits: list[Hit]
    total: int
    aggregations: dict[str, Any] | None = field(default_factory=dict)  # None if not asked for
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
        self.breakers = Breakers()
        self._asker, self._server = asker, server
        self._order = {name: place for place, name in enumerate(asker.fingerprints)}
        self._common = CommonFields()
        self._calls = Calls()
        self._apart_until = 0.0

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        asker, breakers = self._asker, self.breakers
        started = time.monotonic()
        search = self._search(request, started)
        questions = [
            Question(
                request.ranker_of(name), True, asker.has_facets and name == asker.control, name
            )
            for name in names
        ]
        control = asker.control
        if asker.has_facets and control not in names and control not in breakers.outages():
            questions.append(Question(control, False, True))
        answers = self._gather_what_fits(tuple(questions), search)

        fetched, answered = Fetched(), {}
        for question in questions:
            answer = answers[question]
            if isinstance(answer, Failure):
                searcher = request.user or request.query
                breakers.failed(question.name, searcher, str(answer), answer.is_outage)
                if question.hits:
                    fetched.failures[question.name] = str(answer)
            elif question.hits:
                answered[question] = answer
        if (search.sort or request.params) and (asker.has_facets or asker.control in names):
            _blame_request(list(answers.values()))
        answered = dict(sorted(answered.items(), key=lambda each: self._order[each[0].ranker]))
        indexes = {question.name: asker.indexes[question.ranker] for question in answered}
        lists = results_of({each.name: answer.hits for each, answer in answered.items()}, indexes)
        for question, answer in answered.items():
            fetched.rankings[question.name] = list(lists[question.name])[: request.k]
            fetched.milliseconds[question.name] = answer.milliseconds or 0
            fetched.total = max(fetched.total, answer.total)
        fetched.fields = self._blind_fields(lists, indexes)
        if asker.has_facets:
            controls = next((answers[each] for each in questions if each.facets), None)
            fetched.aggregations = self._facets(controls, answered, search)
        return fetched

    def probe(self, request: Request, name: str) -> None:
        search, asked = self._search(request, time.monotonic()), (Question(name, True, False),)
        self._start(asked, search, SimpleQueue())

    def sources(self) -> dict[str, str]:
        deadline = time.monotonic() + self._server.seconds
        replies: Replies = SimpleQueue()
        for name, look_up in self._asker.sources.items():
            self._calls.start(name, deadline, look_up, replies)
        found = dict(filter(None, (next_reply(replies, deadline) for _ in self._asker.sources)))
        return {
            name: fingerprint(found[name])
            for name in self._asker.sources
            if name in found and not isinstance(found[name], Exception)
        }

    def _facets(
        self, controls: Answer | Failure | None, answered: dict[Question, Answer], search: Search
    ) -> dict[str, Any]:
        total, facets = (
            (controls.total, controls.aggregations) if isinstance(controls, Answer) else (0, None)
        )
        totals = {question.name: answer.total for question, answer in answered.items()}
        if (name := fuller_ranker(total, totals)) is None:
            return facets or {}
        fullest = next(question for question in answered if question.name == name)
        others = answered[fullest].aggregations
        if others is None and time.monotonic() < search.deadline:
            question = fullest._replace(hits=False, facets=True)
            answer = self._gather_what_fits((question,), search)[question]
            others = answer.aggregations if isinstance(answer, Answer) else None
        return others or facets or {}

    def _search(self, request: Request, started: float) -> Search:
        deadline = started + self._server.seconds
        sort = read_sort(request.sort)
        return Search(values_of(request), request.k, sort, deadline, request.settings)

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
        failed or is late, its members are also asked one by one. For a while after that they are
        only asked so, which spares a struggling server the double load."""
        replies: Replies = SimpleQueue()
        if not (self._asker.takes_batches and len(questions) > 1):
            return self._gather_apart(questions, search, replies)
        started = time.monotonic()
        patience = max(LATE, *(self.breakers.patience(each.ranker) for each in questions))
        late = min(started + patience, search.deadline - self._server.seconds / 2)
        if started > self._apart_until:
            self._start(questions, search, replies)
            if (reply := next_reply(replies, late)) and (answers := self._read(*reply)):
                return answers
            self._apart_until = time.monotonic() + _APART_SECONDS
        answers = self._gather_apart(questions, search, replies)
        if time.monotonic() > late:
            self._apart_until = time.monotonic() + _APART_SECONDS
        return answers

    def _gather_apart(self, questions: Questions, search: Search, replies: Replies) -> _Gathered:
        """Only a call of its own can show that a ranker hangs, so only these count against it."""
        breakers, started = self.breakers, time.monotonic()
        answers: _Gathered = {}
        for question in questions:
            breakers.asked(question.ranker, started)
            self._start((question,), search, replies)
        until = min(started + LATE, search.deadline)
        try:
            while len(answers) < len(questions):
                if reply := next_reply(replies, until):
                    for question, answer in self._read(*reply).items():
                        answers.setdefault(question, answer)
                        breakers.left(question.ranker, started)
                elif until >= search.deadline or self._is_pointless(questions, answers):
                    break
                else:
                    until = min(until + _LOOK_SECONDS, search.deadline)
        finally:
            for question in questions:
                if question not in answers:
                    breakers.left(question.ranker, started)
        if len(answers) == len(questions):
            return answers
        is_over = until >= search.deadline
        missing = self._server.too_slow() if is_over else Failure("cut off", is_outage=True)
        return {each: answers.get(each) or missing for each in questions}

    def _is_pointless(self, questions: Questions, answers: _Gathered) -> bool:
        """Whether the search has a list to show, and waits only for rankers that are cut off."""
        outages = self.breakers.outages()
        has_list = any(each.hits and isinstance(answers[each], Answer) for each in answers)
        return has_list and all(each in answers or each.ranker in outages for each in questions)

    def _start(self, asked: Questions, search: Search, replies: Replies) -> None:
        self._calls.start(asked, search.deadline, partial(self._ask, asked, search), replies)

    def _ask(self, questions: Questions, search: Search) -> Answers:
        """In a batch only the server can tell a ranker's own time from that of its rivals."""
        started = time.monotonic()
        answers = self._asker.ask(questions, search)
        ended = time.monotonic()
        for question, answer in zip(questions, answers, strict=True):
            if isinstance(answer, Answer):
                if len(answers) == 1 or answer.milliseconds is None:
                    answer.milliseconds = round((ended - started) * 1000)
                if ended <= search.deadline:
                    self.breakers.answered(question.ranker, started, answer.milliseconds / 1000)
        return answers

    def _read(self, asked: Questions, outcome: Answers | Exception) -> _Gathered:
        """A batch that failed as a whole says nothing of its members."""
        if isinstance(outcome, InputError):
            raise outcome
        if not isinstance(outcome, Exception):
            return dict(zip(asked, outcome, strict=True))
        return {asked[0]: self._server.failure(outcome)} if len(asked) == 1 else {}

    def _blind_fields(
        self, lists: dict[str, dict[str, Any]], indexes: Mapping[str, Hashable]
    ) -> dict[str, dict[str, Any]]:
        """A shared id takes its fields from the ranker that comes first in the config, not from
        the one that drafts it; a field that only some of the rankers can give is left out."""
        merged: dict[str, dict[str, Any]] = {}
        for results in reversed(lists.values()):
            merged.update(results)
        if len(set(indexes.values())) < 2 or not merged:
            for fields in merged.values():
                fields.pop("id", None)
            return merged
        return self._common.keep(merged, lists)


def _all_refused(answers: Answers, statuses: Container[int | None]) -> bool:
    return bool(answers) and all(
        isinstance(answer, Failure) and answer.status in statuses for answer in answers
    )


def _blame_request(answers: Answers) -> None:
    """What even the control rejects, such as a word for a year, is no fault of the rankers."""
    if _all_refused(answers, {400}):
        raise InputError(
            f"the engine rejected this search; check `params` and `sort` ({answers[0]})"
        )
