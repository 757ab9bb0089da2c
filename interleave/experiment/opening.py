"""Opens the engines and the experiments that a config describes."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interleave.engines.base import Engine
from interleave.engines.registry import (
    EXPERIMENT_KEYS,
    EngineConfig,
    is_combined,
    named_engine,
    ranker_tables,
)
from interleave.errors import InputError, unknown
from interleave.experiment.config import Config, Location, read_config
from interleave.experiment.experiment import Experiment
from interleave.experiment.knobs import check_placeholders
from interleave.experiment.settings import Settings, read_settings
from interleave.stores.store import require_store

if TYPE_CHECKING:
    from interleave.experiment.archive import Archive

_KEYS = frozenset(("engine", *EXPERIMENT_KEYS, *Settings.__struct_fields__))


@contextmanager
def open_experiments(
    path: Location, store: Location | None = None, config: Config | None = None
) -> Iterator[dict[str, Experiment]]:
    """The experiments of a config, by name.

    `store` takes the place of the config's own, and `config` of what the file now holds. On another
    store they are only tried out, so they send no webhook.
    """
    config = config or read_config(path)
    with ExitStack() as stack:
        engines = {
            name: stack.enter_context(closing(engine.open()))
            for name, engine in _engine_configs(config, path).items()
        }
        plans = {
            name: _plan(name, table, engines, path, stack, notifies=not store)
            for name, table in config.experiments.items()
        }
        # Only now, with the whole config found good, may a store be created.
        yield {
            name: stack.enter_context(
                Experiment(name, rankers, store=store or config.store, **settings)
            )
            for name, (rankers, settings) in plans.items()
        }


@contextmanager
def open_experiment(path: Location, name: str) -> Iterator[Experiment]:
    """One experiment, for its results and its upkeep. It opens no engine and sends no webhook."""
    config = read_config(path)
    if name not in config.experiments:
        raise unknown("experiment", name, config.experiments)
    rankers, settings = _plan(name, config.experiments[name], _engine_configs(config, path), path)
    require_store(config.store)
    with Experiment(name, rankers, store=config.store, **settings) as experiment:
        yield experiment


@contextmanager
def open_results(path: Location, name: str) -> Iterator["Experiment | Archive"]:
    """As `open_experiment`, but also one that has left the config and is still in its store."""
    from interleave.experiment.archive import open_archive

    config = read_config(path, may_be_empty=True)
    if name in config.experiments:
        with open_experiment(path, name) as experiment:
            yield experiment
    else:
        yield open_archive(config.store, name, config.experiments)


def _engine_configs(config: Config, path: Location) -> dict[str, EngineConfig]:
    folder = Path(path).absolute().parent
    return {
        name: EngineConfig(table, f"engines.{name}", folder)
        for name, table in config.engines.items()
    }


def _plan(
    name: str,
    table: dict[str, Any],
    engines: Mapping[str, Engine | EngineConfig],
    path: Location,
    stack: ExitStack | None = None,
    notifies: bool = False,
) -> tuple[Any, dict[str, Any]]:
    """The checked arguments of one experiment. `stack` comes with engines that are open."""
    where = f"experiments.{name}"
    if "/" in name or not name.strip("."):
        raise InputError(f"{where}: the name goes into URLs, so it cannot hold '/' or be dots")
    for key in table.keys() - _KEYS:
        raise InputError(f"{where}: {unknown('key', key, _KEYS)}")
    settings = {key: table[key] for key in Settings.__struct_fields__ if key in table}
    checked = read_settings(settings, where)
    if not notifies:
        settings.pop("notify", None)
    engine_keys = {key: table[key] for key in EXPERIMENT_KEYS if key in table}
    if "rankers" not in table:
        raise InputError(f"{where}: rankers is missing")
    check_placeholders(engine_keys, checked.tune, where)
    engine = named_engine(table["engine"], engines, where) if "engine" in table else None
    if is_combined(table):
        from interleave.engines.combining.config import Combination

        combination = Combination(engine_keys, where, checked.control, engine)
        rankers = combination.rankers(
            engines, checked.all_versions, Path(path).absolute().parent, stack
        )
    elif engine is not None and any("patch" in spec for spec in ranker_tables(table)):
        from interleave.engines.endpoint.opening import patch_rankers

        rankers = patch_rankers(engines[engine], engine_keys, where, checked.control)
    elif engine is not None:
        rankers = engines[engine].rankers(engine_keys, where, checked.control)
    elif len(engine_keys) > 1 or isinstance(table["rankers"], dict):
        raise InputError(
            f"{where}: engine is missing; without one, rankers is just a list of names"
        )
    else:
        rankers = table["rankers"]
    try:
        Experiment(name, rankers, **settings).close()
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return rankers, settings
