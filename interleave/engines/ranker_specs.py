"""An experiment's rankers, filter and facets, as its config gives them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from interleave.errors import InputError, unknown
from interleave.validation import convert

Spec = TypeVar("Spec")


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    rankers: dict[str, Any] | list[Any] = {}
    filter: list[Any] | dict[str, Any] | str = []
    aggs: dict[str, Any] = {}


@dataclass(frozen=True)
class RankerSpecs(Generic[Spec]):
    rankers: dict[str, Spec]  # the control first
    control: str
    filter: list[Any]
    aggs: dict[str, Any]
    where: str


def read_specs(
    table: Mapping[str, Any], where: str, control: str | None, kind: type[Spec]
) -> RankerSpecs[Spec]:
    parsed = convert(dict(table), _Table, where)
    if not parsed.rankers or isinstance(parsed.rankers, list):
        raise InputError(
            f"{where}.rankers: with an engine, each ranker is a table, [{where}.rankers.NAME]"
        )
    control = next(iter(parsed.rankers)) if control is None else control
    if control not in parsed.rankers:
        raise InputError(f"{where}.control: {unknown('ranker', control, parsed.rankers)}")
    rankers = {
        name: convert(parsed.rankers[name], kind, f"{where}.rankers.{name}")
        for name in dict.fromkeys([control, *parsed.rankers])
    }
    clauses = parsed.filter if isinstance(parsed.filter, list) else [parsed.filter]
    return RankerSpecs(rankers, control, clauses, parsed.aggs, where)


def fingerprint(*definition: object) -> str:
    """The same for the same definition, in whatever order its keys were written."""
    return hashlib.sha256(msgspec.json.encode(definition, order="sorted")).hexdigest()[:12]
