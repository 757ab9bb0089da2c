"""The service of a config file, as the main process accepted it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from flask import Flask

from interleave.engines.registry import ranker_tables
from interleave.errors import InputError
from interleave.experiment.config import Config, read_config
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from interleave.service.folding import Folding
from interleave.service.worker import OpenApp
from interleave.stores.store import MEMORY
from interleave.tables import open_text


def accept(path: Path, config: Config) -> None:
    """Checks a config, and puts into it the request bodies that it names, which may be edited."""
    with open_experiments(path, config=config):
        pass
    for table in config.experiments.values():
        for ranker in ranker_tables(table):
            if "body_file" in ranker:
                with open_text(path.parent / ranker.pop("body_file")) as file:
                    ranker["body"] = msgspec.json.decode(file.read())


@dataclass
class Configured:
    path: Path
    config: Config
    token: str
    is_made: bool  # whether the service made that token itself
    folding: Folding

    def opener(self, config: Config) -> OpenApp:
        return partial(_open_app, self.path, config, self.token, self.is_made)

    @contextmanager
    def reload(self) -> Iterator[OpenApp]:
        config = read_config(self.path)
        if config.store != self.config.store:
            raise InputError("store: to change it, restart the service")
        if config.store == MEMORY:
            raise InputError(f"store: a reload would empty {MEMORY!r}; name a file")
        accept(self.path, config)
        yield self.opener(config)
        self.config = config
        self.folding.follow(config.experiments)


@contextmanager
def _open_app(path: Path, config: Config, token: str, is_made: bool) -> Iterator[Flask]:
    with open_experiments(path, config=config) as experiments:
        for experiment in experiments.values():
            experiment.leave_folding()
        yield create_app(
            experiments, token, config.allowed_origins, store=config.store, local_searches=is_made
        )
