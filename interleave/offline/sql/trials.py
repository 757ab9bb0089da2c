"""Reads back what the fold needs of a page that tuned a ranker."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from interleave.errors import InputError
from interleave.evidence.events import Credit, NextPage, Search
from interleave.offline.readers.event_lines import DETAILS
from interleave.offline.readers.line_kinds import MARK
from interleave.statistics.slopes import Trial

Served = TypeVar("Served", Search, NextPage)

TRIAL = "concat_ws(chr(31), teams, coalesce(weights, ''), coalesce(detail, ''))"  # SQL
_TYPES: dict[str, Any] = {
    "teams": list[str | None],
    "weights": list[float],
    "rankings": dict[str, list[str] | None],
    "credit": Credit,
    "trial": Trial,
}


def with_trial(page: Served, text: str) -> Served:
    """`text` is what `TRIAL` gave."""
    given = dict(zip(("teams", "weights", *DETAILS), text.split(MARK), strict=False))
    try:
        fields = {
            key: msgspec.json.decode(given[key], type=kind, strict=False)
            for key, kind in _TYPES.items()
            if given.get(key)
        }
    except msgspec.DecodeError as error:
        raise InputError(f"a page that tuned a ranker is malformed: {error}") from None
    return replace(page, **fields)
