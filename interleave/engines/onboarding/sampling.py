"""What a few documents tell of an index: which fields hold its text, and what to search for."""

import re
from collections.abc import Sequence
from typing import Any

from interleave.engines.clauses import as_list

SAMPLE_SIZE = 100
_MAX_FIELDS = 6
_TITLE = re.compile(r"title|name|headline|subject", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")
_CODE = re.compile(r"\S*[\d/_]\S*")  # an id, an address or a date


def text_fields(documents: Sequence[dict[str, Any]]) -> list[str]:
    """The fields worth searching, with the likeliest title first."""
    ranks = {}
    for name in dict.fromkeys(name for document in documents for name in document):
        items = [item for document in documents for item in as_list(document.get(name))]
        texts = [item for item in items if isinstance(item, str)]
        words = [text for text in texts if _WORD.search(text) and not _CODE.fullmatch(text)]
        if len(words) > len(texts) / 2 and not name.startswith("_"):
            varied = len(set(words)) > len(documents) / 2
            ranks[name] = (not varied, not _TITLE.fullmatch(name), not _TITLE.search(name))
    return sorted(ranks, key=ranks.__getitem__)[:_MAX_FIELDS]


def likely_queries(documents: Sequence[dict[str, Any]], count: int) -> list[str]:
    """One or two long words from each document's title."""
    queries: dict[str, None] = {}
    for field in text_fields(documents)[:1]:
        for place, document in enumerate(documents):
            words = _WORD.findall(str(document.get(field) or ""))[:6]
            longest = sorted(words, key=len, reverse=True)[: 1 + place % 2]
            queries[" ".join(sorted(longest, key=words.index)).lower()] = None
    return [query for query in queries if query][:count]
