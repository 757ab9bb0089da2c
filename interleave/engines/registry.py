"""Opens the engine that a config names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from interleave.engines.base import Engine, Fetched, Rankers, Request
from interleave.engines.breakers import Breakers
from interleave.engines.ranker_specs import read_specs
from interleave.errors import InputError, unknown
from interleave.validation import convert

EXPERIMENT_KEYS = ("rankers", "filter", "aggs")

# Each kind's module, which loads only when it is used: the clients are slow to import.
# It has the structs `Settings` and `Spec` (of a ranker), and `connect` and `fingerprints`.
KINDS = {
    "elasticsearch": "elastic.engine",
    "opensearch": "elastic.engine",
    "solr": "solr.engine",
    "http": "http_engine",
    "embedded": "embedded.engine",
}


class EngineConfig:
    """The checked config table at `where`. Its paths are relative to `folder`."""

    def __init__(self, table: Mapping[str, Any], where: str, folder: Path) -> None:
        if not isinstance(table, Mapping) or "kind" not in table:
            raise InputError(f"{where} needs a `kind`: one of {', '.join(KINDS)}")
        kind = table["kind"]
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"{where}.kind: {unknown('kind', kind, KINDS)}")
        self._module = import_module(f"interleave.engines.{KINDS[kind]}")
        self.settings = convert(table, self._module.Settings, where)
        self._where, self._folder = where, Path(folder)

    def open(self) -> Engine:
        """No server is asked anything yet, so a service can start while its engine is down."""
        engine: Engine = self._module.connect(self.settings, self._where, self._folder)
        return engine

    def rankers(self, table: Mapping[str, Any], where: str, control: str | None) -> Rankers:
        """As the open engine's, but unable to search: they need no secret, client or catalogue."""
        specs = read_specs(table, where, control, self._module.Spec)
        return UnopenedRankers(self._module.fingerprints(self.settings, specs, self._folder))


@dataclass
class UnopenedRankers:
    fingerprints: Mapping[str, str]
    breakers: Breakers = field(default_factory=Breakers)
    probe: None = None

    def sources(self) -> Mapping[str, str]:
        return {}

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        raise InputError("this experiment was opened for its results only, without its engine")


def open_engine(table: Mapping[str, Any], where: str, folder: Path) -> Engine:
    return EngineConfig(table, where, folder).open()


def named_engine(name: object, engines: Collection[str], where: str) -> str:
    """Checks the key `engine` of the table at `where`."""
    engine = convert(name, str, f"{where}.engine")
    if engine not in engines:
        raise InputError(f"{where}: {unknown('engine', engine, engines)}")
    return engine


def is_combined(table: Mapping[str, Any]) -> bool:
    """Whether a ranker of this experiment has an engine of its own, or reranks another."""
    return any("engine" in spec or "rerank" in spec for spec in ranker_tables(table))


def engine_of(table: Mapping[str, Any]) -> str | None:
    """The experiment's engine, or else the first that one of its rankers names."""
    return next(
        (each["engine"] for each in (table, *ranker_tables(table)) if "engine" in each), None
    )


def ranker_tables(table: Mapping[str, Any]) -> list[dict[str, Any]]:
    rankers = table.get("rankers")
    specs = rankers.values() if isinstance(rankers, dict) else ()
    return [spec for spec in specs if isinstance(spec, dict)]
