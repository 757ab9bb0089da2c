from functools import partial
from typing import Annotated

import typer

from interleave.cli.arguments import ConfigFile
from interleave.cli.output import say


def command(
    config: ConfigFile,
    host: Annotated[str, typer.Option(help="Beyond loopback, set INTERLEAVE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="About one per core.")] = 1,
) -> None:
    """Run the HTTP API and the dashboard."""
    from interleave.errors import InputError
    from interleave.experiment.config import read_config
    from interleave.experiment.opening import open_experiments
    from interleave.service.app import app_from_config
    from interleave.service.folding import folding
    from interleave.service.server import check_address, serve
    from interleave.stores.store import MEMORY

    check_address(host, port)
    read = read_config(config)
    if workers > 1 and read.store == MEMORY:
        raise InputError(f"store: workers cannot share {MEMORY!r}; name a file")
    # Opened here first, so that a bad config is one message and not a crash in each worker.
    with open_experiments(config) as experiments:
        address = f"[{host}]" if ":" in host else host
        say(f"Serving {', '.join(experiments)} at http://{address}:{port}/")
    del experiments
    with folding(read.store, read.experiments):
        serve(
            partial(app_from_config, config.absolute(), folds=False),
            host=host,
            port=port,
            workers=workers,
        )
