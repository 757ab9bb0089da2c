"""Where the lists of one request come from: an engine, functions, or the caller."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from interleave.engines.base import Fetched, Rankers, Request, milliseconds_since
from interleave.errors import InputError, unknown
from interleave.experiment.requests import SearchRequest
from interleave.merging.competitive_pairs import HORIZON
from interleave.merging.team_draft import team_draft

RankerFunction = Callable[[Request], Iterable[Any]]

_log = logging.getLogger("interleave")


def top(name: str, ids: Iterable[Any], k: int) -> list[Any]:
    """The first `k` ids of one list, checked and without repeats, as any merge would take them."""
    return team_draft({name: ids, "": []}, k, 0).docs


class FunctionRankers:
    """Calls the rankers in turn, in the caller's thread. Each must keep its own deadline."""

    def __init__(self, functions: Mapping[str, RankerFunction]) -> None:
        for name, function in functions.items():
            if not callable(function):
                raise InputError(f"rankers: {name!r} must be a function from a request to ids")
        self._functions = dict(functions)
        self.fingerprints = dict.fromkeys(functions, "")

    def sources(self) -> Mapping[str, str]:
        return {}

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        fetched = Fetched()
        for name in names:
            started = time.monotonic()
            try:
                ids = self._functions[name](request)
                if not (type(ids) is list and set(map(type, ids)) <= {str}):
                    ids = top(name, ids, max(request.k, HORIZON))
            except Exception as error:
                _log.exception("ranker %r failed", name)
                fetched.failures[name] = f"{type(error).__name__}: {error}"
            else:
                fetched.rankings[name] = ids
                fetched.milliseconds[name] = milliseconds_since(started)
                fetched.total = max(fetched.total, len(ids))
        return fetched


class Lists:
    """The lists that one request may draw on. Each is fetched at most once."""

    def __init__(
        self, request: SearchRequest, among: Collection[str], source: Rankers | None
    ) -> None:
        self.among = among
        self.depth = request.offset + request.k
        self.fetched = Fetched()
        self._request = request
        self._source = source

    @classmethod
    def given(
        cls, request: SearchRequest, rankings: Mapping[str, Any], known: Collection[str]
    ) -> "Lists":
        if not isinstance(rankings, Mapping) or not rankings:
            raise InputError("rankings: give at least one ranker's name with its list of ids")
        lists = cls(request, rankings.keys(), None)
        for name, ids in rankings.items():
            if name not in known:
                raise unknown("ranker in rankings:", name, known)
            if ids is None:
                lists.fetched.failures[name] = "the caller had no list"
            else:
                deep = type(ids) is list
                lists.fetched.rankings[name] = ids if deep else top(name, ids, 10 * lists.depth)
        if not lists.fetched.rankings:
            raise InputError("rankings: every list is null, so there is nothing to show")
        return lists

    def of(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """The lists of those rankers that answered."""
        have = self.fetched
        wanted = [name for name in names if name not in have.rankings and name not in have.failures]
        if wanted and self._source:
            asked = self._request
            request = Request(asked.query, asked.user, self.depth, asked.params, asked.sort)
            more = self._source.fetch(request, wanted)
            have.rankings |= more.rankings
            have.failures |= more.failures
            have.milliseconds |= more.milliseconds
            have.fields = more.fields | have.fields if have.fields else more.fields
            have.total = max(have.total, more.total)
            have.aggregations = have.aggregations or more.aggregations
        return {name: have.rankings[name] for name in names if name in have.rankings}

    def any_of(self, preferred: Sequence[str]) -> str | None:
        """A ranker that answers: one already in hand, or else the first that has not failed."""
        names = [name for name in (*preferred, *self.among) if name in self.among]
        names = [name for name in names if name not in self.fetched.failures]
        in_hand = [name for name in names if name in self.fetched.rankings]
        return next(iter(in_hand or self.of(names[:1])), None)
