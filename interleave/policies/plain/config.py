"""Reads a bandit's config, which has the form of a Jubatus one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from interleave.errors import InputError, unknown
from interleave.policies.plain.methods import METHODS
from interleave.validation import convert

MAX_SEED = 2**32 - 1


class _Outline(msgspec.Struct, forbid_unknown_fields=True):
    method: str
    parameter: dict[str, Any]


class Config(NamedTuple):
    method: str
    assume_unrewarded: bool
    parameter: float  # 0 for a method that has none
    seed: int | None


def read_config(config: Mapping[str, Any] | str) -> Config:
    """Checks a config, given as a mapping or as JSON text."""
    if isinstance(config, str):
        try:
            config = msgspec.json.decode(config)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InputError(f"syntax error in the config: {error}") from None
    outline = convert(config, _Outline, "config")
    if outline.method not in METHODS:
        raise unknown("method", outline.method, METHODS)
    given, parameters = outline.parameter, METHODS[outline.method].parameters
    required = ["assume_unrewarded", *parameters]
    if outline.method == "ucb1" and "seed" in given:
        raise InputError("ucb1 draws nothing at random, so it takes no seed")
    for key in given:
        if key not in (*required, "seed"):
            raise unknown(f"parameter of {outline.method}:", key, [*required, "seed"])
    for key in required:
        if key not in given:
            raise InputError(f"config.parameter: {outline.method} needs {key!r}")
    seed = convert(given["seed"], int, "seed") if given.get("seed") is not None else None
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed must be from 0 to {MAX_SEED}")
    return Config(
        outline.method,
        convert(given["assume_unrewarded"], bool, "assume_unrewarded"),
        next((each.check(name, given[name]) for name, each in parameters.items()), 0.0),
        seed,
    )
