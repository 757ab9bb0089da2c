"""Starts the demo: the ordinary service, with the film search as its front page."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from flask import Flask

from interleave import Experiment
from interleave.cli.output import say
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from interleave.service.server import check_address, serve
from webdemo import site
from webdemo.catalogue import FILMS

CONFIG = FILMS.with_name("films.toml")
HOST = "127.0.0.1"


def launch(port: int, store: str) -> None:
    check_address(HOST, port)
    # Tried here, so that a bad store is one message and not a crash in the worker.
    with Experiment("films", list(site.RANKERS), store=store) as trial:
        trial.state()
    serve(partial(open_app, f"http://{HOST}:{port}", store), host=HOST, port=port)


@contextmanager
def open_app(address: str, store: str) -> Iterator[Flask]:
    with open_experiments(CONFIG, store) as experiments:
        app = create_app(experiments, store=store)
        app.register_blueprint(site.blueprint(experiments, address))
        app.view_functions["home"] = app.view_functions["demo.films"]
        app.config["DEMO_LINK"] = "Film search"
        app.config["DEMO_NOTES"] = {n: site.MODES[n].about for n in (site.RENTALS, site.TUNING)}
        say(f"Film search: {address}/\nDashboard:   {address}/dashboard/\nPress Ctrl+C to stop.")
        yield app
