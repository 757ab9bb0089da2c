"""Writes a value for one of Solr's parsers, so that it arrives whole and stays a value."""

import re
from functools import partial
from typing import Any, NamedTuple

import msgspec

from interleave.engines import lucene
from interleave.engines.clauses import as_list
from interleave.engines.placeholders import Writer, as_text
from interleave.errors import InputError

SEPARATOR = "\x01"  # between the values of {!terms}, which may themselves hold a comma
_COORDINATES = re.compile(r"-?\d+(\.\d+)?(,-?\d+(\.\d+)?)*")
_DISMAX_OPERATOR = re.compile(r"[-+].*|AND|OR|NOT|&&|\|\|")
_MACRO_OR_PARSER = re.compile(r"\$(?=\{)|\{(?=!)")


class Parser(NamedTuple):
    kind: str
    separator: str = ""  # of {!terms}, as the config has it

    def __str__(self) -> str:
        return self.kind + self.separator.encode().hex()

    @property
    def writer(self) -> Writer:
        return partial(_terms, self.separator) if self.kind == "terms" else _WRITERS[self.kind]


def _lucene(name: str, value: Any, before: str, after: str) -> str:
    if name != "query" and not before and not after:  # a boost, a point or a vector
        if _is_vector(value):
            return msgspec.json.encode(value).decode()
        if isinstance(value, int | float) or _COORDINATES.fullmatch(as_text(value)):
            return as_text(value)
    if isinstance(value, int | float) and value >= 0:
        return as_text(value)
    return lucene.write_query_string(name, value, before, after, blanks="")


def _plain(name: str, value: Any, before: str, after: str) -> str:
    if len(as_list(value)) != 1:
        raise InputError(f"{name} must be one value; for a list, the config needs {{!terms}}")
    return as_text(value)


def _terms(separator: str, name: str, value: Any, before: str, after: str) -> str:
    """A list's items stay whole. Text is split, as Solr would split it."""
    if not isinstance(value, list | tuple):
        value = as_text(value).split(separator.strip() or None)
    return SEPARATOR.join(as_text(item).replace(SEPARATOR, " ") for item in value)


def _dismax(name: str, value: Any, before: str, after: str) -> str:
    """It takes a backslash for a letter, so only quotes can disarm an operator."""
    texts = [as_text(item).replace('"', " ") for item in as_list(value)]
    if before.count('"') % 2:
        return " ".join(texts)
    if name != "query":
        return " ".join(f'"{text}"' for text in texts) or '""'
    words = texts[0].split()
    return " ".join(f'"{word}"' if _DISMAX_OPERATOR.fullmatch(word) else word for word in words)


def _feature(name: str, value: Any, before: str, after: str) -> str:
    """A model pastes it into its features' queries, and expands the macros in it too."""
    if _is_vector(value):
        return msgspec.json.encode(value).decode()
    return _MACRO_OR_PARSER.sub(r"\g<0> ", ",".join(map(as_text, as_list(value))))


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and not any(isinstance(each, str) for each in value)
    )


_WRITERS: dict[str, Writer] = {
    "lucene": _lucene,
    "simple": lucene.write_simple_query_string,
    "plain": _plain,
    "dismax": _dismax,
    "feature": _feature,
}
