"""`DELETE /v1/users/ID`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import TypedDict

from flask import Flask
from werkzeug.routing import BaseConverter

from interleave.experiment.experiment import Experiment
from interleave.service.bulkheads import MAINTENANCE
from interleave.stores.forgetting import forget_everywhere
from interleave.stores.store import MEMORY

USERS = "/v1/users/"


class Forgotten(TypedDict):
    searches: int
    experiments: dict[str, int]


class _AnyText(BaseConverter):
    """An id in base64 may hold slashes anywhere."""

    regex = r"[\s\S]+"
    part_isolating = False


def add_forget(app: Flask, experiments: Mapping[str, Experiment], store: str) -> None:
    def everywhere(user: str) -> dict[str, int]:
        if store == MEMORY:  # each experiment has its own
            return {name: each.forget(user) for name, each in experiments.items()}
        return forget_everywhere(store, user, partial(datetime.now, UTC))

    app.url_map.converters["text"] = _AnyText

    @app.delete(f"{USERS}<text:user>", merge_slashes=False)
    def forget(user: str) -> Forgotten:
        searches = MAINTENANCE.run(partial(everywhere, user))
        return Forgotten(searches=sum(searches.values()), experiments=searches)
