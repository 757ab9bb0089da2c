"""Reads a thread: a search and its follow-ups."""

from collections.abc import Sequence

from interleave.evidence.events import Click, FollowUp, LogEvent, NextPage, Rating, Search, Shown


def search_id(event: LogEvent) -> str:
    return event.id if isinstance(event, Search) else event.search


def search_of(thread: Sequence[LogEvent]) -> Search | None:
    for event in thread:
        if isinstance(event, Search):
            return event
    return None


def identity(event: FollowUp) -> tuple[object, ...]:
    """Events of one search with the same identity repeat or replace each other."""
    match event:
        case Click():
            return "click", str(event.doc), event.action
        case Rating():
            return "rating", None if event.doc is None else str(event.doc)
        case NextPage():
            return "page", event.offset
        case Shown():
            return "shown", *event.docs
    return ("reward",)
