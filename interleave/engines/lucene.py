"""Writes values into Lucene's query languages so that they stay values."""

import re
from typing import Any

from interleave.engines.placeholders import as_text

# A hyphen within a word is no operator, and bare it also suits a parser that takes no escapes.
_RESERVED = re.compile(r'(?<!\w)-|[+=&|!(){}\[\]^"~*?:\\/<>]')
_OPERATORS = frozenset(("AND", "OR", "NOT"))
_CLOSED_QUOTES = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\"])*'""", re.DOTALL)


def write_query_string(name: str, value: Any, before: str, after: str, blanks: str = "<>") -> str:
    """The query becomes plain words; any other value becomes one exact phrase.

    `blanks` part words like a space: Elasticsearch reads < and > as a range even if escaped.
    """
    unclosed = _CLOSED_QUOTES.sub("", before)
    if '"' in unclosed:
        return _escaped(as_text(value))
    if "'" in unclosed:  # a quote in Solr's functions, and a letter anywhere else
        return _words(value, blanks, " ").replace("'", "\\'")
    if after.startswith(("*", "~")) or before.endswith("*"):
        return _words(value, blanks, " " if name == "query" and ":" not in before[-2:] else "\\ ")
    if name != "query":
        return phrase(value)
    words = _words(value, blanks, " ")
    if not before and not after:
        return words
    return f"({words})" if words else '""'


def write_simple_query_string(name: str, value: Any, before: str, after: str) -> str:
    """Its word for "or" is `|`, and it has none for "nothing": it skips an empty group,
    which finds nothing only where that is the whole query."""
    if not isinstance(value, list | tuple):
        return write_query_string(name, value, before, after)
    if '"' in _CLOSED_QUOTES.sub("", before):
        return _escaped(as_text(value))
    items = [write_query_string(name, item, before, after) for item in value]
    return "(0 + -0)" if not items and (before or after) else f"({' | '.join(items)})"


def phrase(value: Any) -> str:
    """A list matches any of its items, and so nothing if it is empty."""
    if isinstance(value, list | tuple):
        return f"({' OR '.join(map(phrase, value)) or '-*:*'})"
    return f'"{_escaped(as_text(value))}"'


def write_wildcard(name: str, value: Any, before: str, after: str) -> str:
    return re.sub(r"[*?\\]", r"\\\g<0>", as_text(value))


def write_regexp(name: str, value: Any, before: str, after: str) -> str:
    items = value if isinstance(value, list | tuple) else [value]
    return "(" + "|".join(re.sub(r"[^\w]", r"\\\g<0>", as_text(item)) for item in items) + ")"


def _escaped(text: str) -> str:
    return _RESERVED.sub(r"\\\g<0>", text)


def _words(value: Any, blanks: str, gap: str) -> str:
    words = as_text(value).translate(dict.fromkeys(map(ord, blanks), " ")).split()
    return gap.join(word.lower() if word in _OPERATORS else _escaped(word) for word in words)
