"""Fills `{{query}}` and `{{params.NAME}}` into a parsed query, as values and never as structure."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from interleave.engines.base import Failure, Request
from interleave.errors import InputError

Values = Mapping[str, Any]
Fill = Callable[[Values], Any]
Keys = tuple[str, ...]
# Writes a value for its place in a string: (placeholder, value, text before, text after).
Writer = Callable[[str, Any, str, str], str]
# The writer for the string under these keys, if the engine parses it as a query language.
Syntax = Callable[[Keys, str], Writer | None]

PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")
MAX_DEPTH = 60
KNOBS = "knobs."
_BUILT_IN = ("query", "user", "k", "sort")


class MissingParam(Failure):
    """The request lacks a param that a placeholder needs."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(f"the request has no {placeholder}")


def values_of(request: Request) -> dict[str, Any]:
    values = {f"params.{name}": value for name, value in request.params.items()}
    for name, value in request.context.items():
        values[f"context.{name}"] = value
    query = request.query.encode(errors="replace").decode()  # half a character is not text
    # An anonymous user is a value, not an absence, so that a filter on the user always holds.
    return {**values, "query": query, "user": request.user or "", "k": request.k}


def with_knobs(values: Values, knobs: Mapping[str, float]) -> dict[str, Any]:
    return {**values, **{KNOBS + name: value for name, value in knobs.items()}}


def knob_text(value: float | str) -> str:
    """Without an exponent, which a query language may not read."""
    text = str(value)
    return format(Decimal(text), "f") if "e" in text else text


def compile_template(node: Any, where: str, syntax: Syntax | None = None, keys: Keys = ()) -> Fill:
    """A function from values to `node` filled in. Its results share parts: do not change them."""
    try:
        return _compile(node, syntax, keys, 0) or (lambda _: node)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def compile_entries(table: Mapping[str, Any], where: str, syntax: Syntax | None = None) -> Fill:
    """Like `compile_template`, but an entry whose param is absent is left out."""
    entries = [compile_template({key: item}, where, syntax) for key, item in table.items()]
    return lambda values: {
        key: item for entry in present(entries, values) for key, item in entry.items()
    }


def compile_filter(
    clauses: list[Any], where: str, syntax: Syntax | None = None
) -> Callable[[Values], dict[int, Any]]:
    """Gives the clauses whose params are present, by their places among all."""
    fills = [compile_template([clause], where, syntax, ("filter",)) for clause in clauses]
    return lambda values: {place: each for place, fill in enumerate(fills) for each in fill(values)}


def placeholders_in(node: Any) -> set[str]:
    if isinstance(node, dict | list):
        items = node.values() if isinstance(node, dict) else node
        return set().union(*map(placeholders_in, items))
    return set(map(_name, PLACEHOLDER.findall(node))) if isinstance(node, str) else set()


def forbid_placeholders(node: Any, where: str) -> None:
    if placeholders_in(node):
        raise InputError(f"{where} cannot hold a placeholder on this engine")


def present(fills: list[Fill], values: Values) -> list[Any]:
    """What each of `fills` gives, without those whose param is absent."""
    filled = []
    for fill in fills:
        try:
            filled.append(fill(values))
        except MissingParam:
            continue
    return filled


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def look_up(values: Values, name: str, default: Any = None) -> Any:
    value = values.get(name)
    if value is None and (value := default) is None:
        raise MissingParam(name)
    for item in value if isinstance(value, list | tuple) else (value,):
        # An object could be a query of its own, or a lookup in another index.
        if not (isinstance(item, str | int) or (isinstance(item, float) and math.isfinite(item))):
            raise InputError(f"{name} must be text, a number, true or false, or a list of those")
    return value


def _compile(node: Any, syntax: Syntax | None, keys: Keys, depth: int) -> Fill | None:
    """None if there is nothing to fill in."""
    if depth > MAX_DEPTH:
        raise InputError(f"nested more than {MAX_DEPTH} deep")
    if isinstance(node, str):
        return _compile_text(node, syntax, keys)
    if isinstance(node, list):
        fills = [_compile(item, syntax, keys, depth + 1) for item in node]
        return _compile_list(node, fills, keys) if any(fills) else None
    if not isinstance(node, dict):
        return None
    if key := next(filter(PLACEHOLDER.search, node), None):
        raise InputError(f"a placeholder can only be a value, but {key!r} is a key")
    parts = {
        key: fill
        for key, item in node.items()
        if (fill := _compile(item, syntax, (*keys, key), depth + 1))
    }
    if not parts:
        return None
    if keys[-2:-1] == ("range",):
        return lambda values: _fill_bounds(node, parts, values)
    return lambda values: {**node, **{key: fill(values) for key, fill in parts.items()}}


def _compile_list(node: list[Any], fills: list[Fill | None], keys: Keys) -> Fill:
    items = [fill or _constant(item) for item, fill in zip(node, fills, strict=True)]
    if keys[-1:] == ("filter",):
        return lambda values: present(items, values)
    return lambda values: [fill(values) for fill in items]


def _constant(item: Any) -> Fill:
    return lambda _: item


def _fill_bounds(node: dict[str, Any], parts: dict[str, Fill], values: Values) -> dict[str, Any]:
    """A range keeps its upper bound when the lower one is absent, and the other way round."""
    filled = dict(node)
    for key, fill in parts.items():
        try:
            filled[key] = fill(values)
        except MissingParam:
            del filled[key]
            if filled.keys().isdisjoint(("gt", "gte", "lt", "lte")):
                raise
    return filled


def _name(placeholder: str) -> str:
    return placeholder.partition("|")[0].rstrip()


def _default(placeholder: str) -> Any:
    """What follows the bar in `{{params.NAME | 10}}`: JSON, or else text."""
    name, bar, text = (part.strip() for part in placeholder.partition("|"))
    if not bar:
        return None
    try:
        default = msgspec.json.decode(text)
    except msgspec.DecodeError:
        default = None if text[:1] in "\"'[" else text
    if default is None:
        raise InputError(
            f'{{{{{placeholder}}}}}: a default is a word, a number, true, false, "text in double '
            'quotes" or a JSON list of those'
        )
    return look_up({}, name, default)


def _compile_text(text: str, syntax: Syntax | None, keys: Keys) -> Fill | None:
    pieces = PLACEHOLDER.split(text)
    literals, names = pieces[::2], list(map(_name, pieces[1::2]))
    defaults = list(map(_default, pieces[1::2]))
    if not names:
        return None
    for name in names:
        if name not in _BUILT_IN and not name.startswith(("params.", "context.", KNOBS)):
            raise InputError(
                f"unknown placeholder {{{{{name}}}}}; "
                "use {{query}}, {{user}}, {{k}}, {{params.NAME}}, {{context.NAME}} "
                "or {{knobs.NAME}}"
            )
    write = syntax(keys, text) if syntax else None
    if write is None and literals == ["", ""]:
        return lambda values: look_up(values, names[0], defaults[0])
    # Only the config's own text decides where a value stands: never an earlier value.
    slots = [
        (name, defaults[place], "_".join(literals[: place + 1]), literals[place + 1])
        for place, name in enumerate(names)
    ]

    def fill(values: Values) -> str:
        parts = [literals[0]]
        for name, default, before, after in slots:
            value = look_up(values, name, default)
            if name.startswith(KNOBS):  # a number of the config's own, which needs no quotes
                parts += knob_text(value), after
            else:
                parts += write(name, value, before, after) if write else as_text(value), after
        return "".join(parts)

    return fill
