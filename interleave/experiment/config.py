"""Reads `experiments.toml`."""

import re
import tomllib
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from interleave.errors import InputError
from interleave.experiment.settings import Settings
from interleave.stores.store import MEMORY, is_url
from interleave.tables import open_text
from interleave.validation import convert

Location = str | PathLike[str]
_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[1-9][0-9]*)?/*")
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_TABLES = {"experiments.NAME": Settings}


class Config(Struct, forbid_unknown_fields=True):
    store: Annotated[str, Meta(min_length=1)] = "interleave.db"
    allowed_origins: list[str] = []  # the sites whose pages may report clicks
    engines: dict[str, dict[str, Any]] = {}
    experiments: dict[str, dict[str, Any]] = {}


def read_config(path: Location, may_be_empty: bool = False) -> Config:
    with open_text(Path(path)) as file:
        try:
            config = convert(tomllib.loads(file.read()), Config, others=_TABLES)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{fspath(path)} is not valid TOML: {error}") from None
        except RecursionError:
            raise InputError(f"{fspath(path)} is nested too deeply") from None
    if not (config.experiments or may_be_empty):
        raise InputError(f"{fspath(path)} has no [experiments.NAME] table")
    _check_tables("engines", config.engines)
    _check_tables("experiments", config.experiments)
    config.allowed_origins = list(map(_read_origin, config.allowed_origins))
    if not (is_url(config.store) or config.store == MEMORY):
        config.store = str(Path(path).absolute().parent / Path(config.store).expanduser())
    return config


def _check_tables(kind: str, tables: dict[str, dict[str, Any]]) -> None:
    """A line that is added at the end of a TOML file falls into its last table."""
    for name, table in tables.items():
        for key in table.keys() & Config.__struct_fields__:
            raise InputError(
                f"{kind}.{name}: unknown key {key!r} here; "
                "it belongs at the top of the file, above every [table]"
            )


def _read_origin(origin: str) -> str:
    """As a browser spells it: any other spelling would match nothing, and lose every click."""
    if origin == "*":
        return origin
    if not (match := _ORIGIN.fullmatch(origin.strip().lower())):
        raise InputError(
            f"allowed_origins: write {origin!r} as a scheme and one whole host in ASCII, "
            "such as 'https://shop.example'"
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{port.removesuffix(_USUAL_PORTS[scheme])}"
