"""Cuts a later page from lists fetched afresh, with no repeats and no gaps."""

from collections.abc import Sequence
from typing import Any

from interleave.evidence.events import NextPage, Search, SearchEvent


def shown_so_far(thread: Sequence[SearchEvent]) -> dict[int, str]:
    """The document at each position that a search has served."""
    return {
        position: doc
        for page in thread
        if isinstance(page, Search | NextPage)
        for position, doc in enumerate(page.docs, page.offset)
    }


def slots_for(docs: Sequence[Any], shown: dict[int, str], offset: int, k: int) -> list[int]:
    """Which of the merged `docs` make the page.

    What other pages showed stays on them, even if the index has changed since. The rest fill
    the open positions in order, so pages may be asked for in any order.
    """
    elsewhere = {doc for position, doc in shown.items() if not offset <= position < offset + k}
    open_above = offset - sum(position < offset for position in shown)
    free = [slot for slot, doc in enumerate(docs) if str(doc) not in elsewhere]
    return free[open_above : open_above + k]
