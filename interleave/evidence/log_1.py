"""Reads format 1 of the log. It left out default rules, and logged a repeat as a new search."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from interleave.evidence.events import Event, FollowUp, NextPage, Search
from interleave.statistics.calendar import microseconds

REPEAT_MICROS = 3_600_000_000  # twice as long as that release kept a page's coins

# The defaults of that release. They never change, whatever today's are.
_RULES = {
    "feedback": "clicks",
    "goal": "click",
    "alpha": 0.05,
    "min_effect": 0.03,
    "voter": "user",
    "attribution_hours": 24.0,
    "scale": [1, 2, 3, 4, 5],
    "reward_range": [0.0, 1.0],
    "min_days": 7.0,  # as in the first release that had this rule
}


def with_full_rules(search: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a search of format 1, with the rules that it was served under."""
    return {**search, "rules": _RULES | search.get("rules", {})}


def with_repeats_joined(events: Iterable[Event]) -> Iterator[Event]:
    """Makes a user's searches with the same coins one search. Takes the events in time order."""
    recent: OrderedDict[object, Search] = OrderedDict()
    first_of: dict[str, str] = {}
    for event in events:
        if isinstance(event, FollowUp) and event.search in first_of:
            event = replace(event, search=first_of[event.search])
        elif isinstance(event, Search) and _may_repeat(event):
            oldest = microseconds(event.time) - REPEAT_MICROS
            while recent and microseconds(next(iter(recent.values())).time) < oldest:
                recent.popitem(last=False)
            first = recent.setdefault((event.run, event.user, event.seed), event)
            if first.id != event.id:
                first_of[event.id] = first.id
                yield replace(event, repeats=first.id)
                kept = set(NextPage.__struct_fields__) - {"search", "weights"}
                fields = {key: getattr(event, key) for key in kept}
                weights = event.weights or [1.0] * len(event.docs)
                event = NextPage(search=first.id, weights=weights, **fields)
        yield event


def _may_repeat(search: Search) -> bool:
    is_drawn = search.user is not None and search.seed is not None
    return search.version == 1 and is_drawn and not (search.degraded or search.repeats)
