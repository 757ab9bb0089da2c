"""Turns untrusted tables into typed structs, with errors that name the key."""

import re
from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import TypeVar

import msgspec
from msgspec import inspect

from interleave.errors import InputError, unknown

T = TypeVar("T")

_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_INDEX = re.compile(r"\[\d+\]")
_INVALID_VALUE = re.compile(r"^Invalid (?:enum )?value (.{1,100}).*", re.DOTALL)


def convert(
    value: object,
    kind: type[T],
    where: str = "",
    from_text: bool = False,
    others: Mapping[str, object] | None = None,
) -> T:
    """`value` as a `kind`. `where` is its dotted path, such as `experiments.home`."""
    try:
        return msgspec.convert(value, kind, strict=not from_text)
    except msgspec.ValidationError as error:
        raise explain(error, kind, where, others) from None


def explain(
    error: msgspec.ValidationError,
    kind: object,
    where: str = "",
    others: Mapping[str, object] | None = None,
) -> InputError:
    """Rewords msgspec's error. An unknown key gets its right place, or else the nearest known key,
    and a wrong value gets the choices.

    `others` are the kinds, by name, that a key may have been meant for.
    """
    problem, _, path = str(error).partition(" - at `$")
    path = path.rstrip("`")
    if match := _UNKNOWN_FIELD.fullmatch(problem):
        problem = _explain_key(match[1], path, kind, where, others or {})
    else:
        problem = _explain_value(problem, path, kind)
    place = (where + path).lstrip(".")
    return InputError(f"{place}: {problem}" if place else problem)


def _explain_key(
    key: str, path: str, kind: object, where: str, others: Mapping[str, object]
) -> str:
    here = _INDEX.sub("", path)
    known = set()
    homes = []
    for place, struct in _structs_in(kind):
        if place == here:
            known |= _keys(struct)
        if key not in _keys(struct):
            continue
        if place != here:
            table = (where + place).lstrip(".").replace("[...]", ".NAME")
            homes.append(f"in {table}" if table else "at the top level")
        elif struct.tag is not None:
            homes.append(f"where {struct.tag_field!r} is {struct.tag!r}")
    for name, other in others.items():
        if any(key in _keys(struct) for _, struct in _structs_in(other)):
            homes.append(f"in {name}")
    if homes:
        return f"unknown key {key!r} here; it belongs {' or '.join(dict.fromkeys(homes))}"
    return str(unknown("key", key, known - {key}))


def _explain_value(problem: str, path: str, kind: Hashable) -> str:
    table, _, key = _INDEX.sub("", path).rpartition(".")
    choices: list[object] = []
    for struct in (each for place, each in _structs_in(kind) if place == table):
        choices += [struct.tag] * (key == struct.tag_field)
        for field in struct.fields:
            match field.type if field.encode_name == key else None:
                case inspect.LiteralType(values=values):
                    choices += values
                case inspect.Metadata(extra_json_schema={"description": meaning}):
                    return f"give {meaning}" if "matching regex" in problem else problem
    if not choices:
        return problem
    problem = _INVALID_VALUE.sub(r"unknown value \1", problem)
    return f"{problem}; use one of: {', '.join(map(str, dict.fromkeys(choices)))}"


@cache
def _structs_in(kind: Hashable) -> list[tuple[str, inspect.StructType]]:
    return list(_structs(inspect.type_info(kind)))


def _structs(info: inspect.Type, path: str = "") -> Iterator[tuple[str, inspect.StructType]]:
    """Each struct within a type, with its path as msgspec writes it, less the indexes of lists."""
    match info:
        case inspect.StructType(fields=fields):
            yield path, info
            for field in fields:
                yield from _structs(field.type, f"{path}.{field.encode_name}")
        case inspect.UnionType(types=options):
            for option in options:
                yield from _structs(option, path)
        case inspect.DictType(value_type=inner):
            yield from _structs(inner, f"{path}[...]")
        case inspect.CollectionType(item_type=inner) | inspect.Metadata(type=inner):
            yield from _structs(inner, path)


def _keys(struct: inspect.StructType) -> set[str]:
    return {field.encode_name for field in struct.fields}
