"""Turns untrusted tables into typed structs, with errors that name the key."""

import re
from typing import TypeVar

import msgspec
from msgspec import inspect

from interleave.errors import InputError, unknown

T = TypeVar("T")

_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)


def convert(value: object, kind: type[T], where: str = "", from_text: bool = False) -> T:
    """`value` as a `kind`. `where` is its dotted path, such as `experiments.home`."""
    try:
        return msgspec.convert(value, kind, strict=not from_text)
    except msgspec.ValidationError as error:
        raise explain(error, kind, where) from None


def explain(error: msgspec.ValidationError, kind: object, where: str = "") -> InputError:
    """Rewords msgspec's error; an unknown key gets the nearest known one."""
    problem, _, path = str(error).partition(" - at `$")
    place = (where + path.rstrip("`")).lstrip(".")
    if match := _UNKNOWN_FIELD.fullmatch(problem):
        problem = str(unknown("key", match[1], _field_names(inspect.type_info(kind))))
    return InputError(f"{place}: {problem}" if place else problem)


def _field_names(info: inspect.Type) -> set[str]:
    match info:
        case inspect.StructType(fields=fields):
            return {field.encode_name for field in fields}.union(
                *(_field_names(field.type) for field in fields)
            )
        case inspect.UnionType(types=options):
            return set().union(*map(_field_names, options))
        case inspect.DictType(value_type=inner) | inspect.CollectionType(item_type=inner):
            return _field_names(inner)
    return set()
