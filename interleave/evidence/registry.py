"""The kinds of evidence, and the events that follow from them."""

from functools import reduce
from importlib import import_module
from operator import or_
from typing import Any

from interleave.errors import unknown
from interleave.evidence.events import (
    Assignment,
    Clock,
    Control,
    Conversion,
    Decision,
    Feedback,
    Identity,
    NextPage,
    Search,
    Setup,
    Shown,
)
from interleave.evidence.kind import Kind

_MODULES = (
    "clicks",
    "ratings",
    "rewards",
)

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (import_module(f"interleave.evidence.{name}").KIND for name in _MODULES)
}
FEEDBACK: dict[str, type[Feedback]] = {
    str(kind.event.__struct_config__.tag): kind.event for kind in KINDS.values()
}

# Unions to decode with: what callers may send, and what a log may hold.
SentEvent: Any = reduce(or_, [*FEEDBACK.values(), Shown])
LogEvent: Any = Search | NextPage | SentEvent | Assignment | Setup | Control | Decision | Clock
LogEvent |= Conversion | Identity


def kind_of(feedback: str) -> Kind:
    try:
        return KINDS[feedback]
    except KeyError:
        raise unknown("feedback", feedback, KINDS) from None
