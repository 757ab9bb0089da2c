"""Starts the demo: the ordinary service, with the film search as its front page."""

from functools import partial

from flask import Flask

from interleave import Experiment
from interleave.cli.output import say
from interleave.service.app import create_app, open_until_exit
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
    serve(partial(make_app, f"http://{HOST}:{port}", store), host=HOST, port=port)


def make_app(address: str, store: str) -> Flask:
    experiments = open_until_exit(CONFIG, store)
    app = create_app(experiments)
    app.register_blueprint(site.blueprint(experiments, address))
    app.view_functions["home"] = app.view_functions["demo.films"]
    app.config["DEMO_LINK"] = "Film search"
    say(f"Film search: {address}/\nDashboard:   {address}/dashboard/\nPress Ctrl+C to stop.")
    return app
