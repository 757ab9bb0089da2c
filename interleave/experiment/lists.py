"""Where the lists of one request come from: an engine, functions, or the caller."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from interleave.engines.base import Fetched, Request, Setting
from interleave.errors import InputError, unknown
from interleave.experiment.availability import CUT_OFF, Availability
from interleave.experiment.requests import SearchRequest
from interleave.merging.team_draft import top


class Lists:
    """The lists that one request may draw on. Each is fetched at most once."""

    def __init__(
        self, request: SearchRequest, among: Collection[str], source: Availability | None
    ) -> None:
        self.among = among
        self.depth = request.offset + request.k
        self.spare = len(request.pinned or ())  # more to fetch, as pinned results leave the lists
        self.fetched = Fetched()
        self.suspended: Collection[str] = ()
        self._request = request
        self._source = source
        self._settings: Mapping[str, Setting] = {}

    @classmethod
    def given(
        cls, request: SearchRequest, rankings: Mapping[str, Any], known: Collection[str] | None
    ) -> "Lists":
        """Without `known`, any names will do."""
        if not isinstance(rankings, Mapping) or not rankings:
            raise InputError("rankings: give at least one ranker's name with its list of ids")
        lists = cls(request, rankings.keys(), None)
        for name, ids in rankings.items():
            if known is not None and name not in known:
                raise unknown("ranker in rankings:", name, known)
            if ids is None:
                lists.fetched.failures[name] = "the caller had no list"
            else:
                deep = type(ids) is list
                lists.fetched.rankings[name] = ids if deep else top(name, ids, 10 * lists.depth)
        if not lists.fetched.rankings:
            raise InputError("rankings: every list is null, so there is nothing to show")
        return lists

    def set_knobs(self, settings: Mapping[str, Setting]) -> None:
        """For the lists of these names. What was fetched under other values is fetched again."""
        for name, earlier in self._settings.items() if self._source else ():
            if settings.get(name, earlier) != earlier:
                self.fetched.rankings.pop(name, None)
                self.fetched.failures.pop(name, None)
        self._settings = {**self._settings, **settings}

    def of(self, names: Sequence[str], may_shed: bool = False) -> dict[str, list[Any]]:
        """The lists of those rankers that answered. With `may_shed` it may raise BusyError."""
        have = self.fetched
        wanted = [name for name in names if name not in have.rankings and name not in have.failures]
        if wanted and self._source:
            self._add(self._source.fetch(self._question(), wanted, may_shed))
        return {name: have.rankings[name] for name in names if name in have.rankings}

    def any_of(self, preferred: Sequence[str]) -> str | None:
        """A ranker that answers: one already in hand, or else the first that has not failed."""
        have, source = self.fetched, self._source
        names = [name for name in (*preferred, *self.among) if name in self.among]
        in_hand = next((name for name in (*preferred, *names) if name in have.rankings), None)
        if in_hand or not source:
            return in_hand
        outages = source.breakers.outages()
        names = [name for name in names if have.failures.get(name, CUT_OFF).startswith(CUT_OFF)]
        names.sort(key=self.suspended.__contains__)
        if found := self.of([name for name in names if name not in outages][:1]):
            return next(iter(found))
        for name in [name for name in names if name in outages][:1]:
            self._add(source.insist(self._question(), name))
            if name in have.rankings:
                have.failures.pop(name, None)
        return next(iter(have.rankings), None)

    def _question(self) -> Request:
        asked, k = self._request, self.depth + self.spare
        return Request(
            asked.query, asked.user, k, asked.params, asked.sort, asked.context, {}, self._settings
        )

    def _add(self, more: Fetched) -> None:
        have = self.fetched
        have.rankings |= more.rankings
        have.failures |= more.failures
        have.milliseconds |= more.milliseconds
        have.fields = more.fields | have.fields if have.fields else more.fields
        have.total = max(have.total, more.total)
        have.aggregations = have.aggregations or more.aggregations
