import os
from contextlib import closing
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
    """Run the HTTP API and the dashboard. SIGHUP reloads the config."""
    from interleave.engines.registry import engine_of
    from interleave.errors import InputError
    from interleave.experiment.config import read_config
    from interleave.service.access import TOKEN_VARIABLE
    from interleave.service.configured import Configured, accept
    from interleave.service.folding import Folding
    from interleave.service.server import check_address, serve
    from interleave.service.sessions import LINK_SECONDS, link_code
    from interleave.service.token_file import keep_token, token_path
    from interleave.stores.store import MEMORY

    check_address(host, port)
    read = read_config(config)
    if workers > 1 and read.store == MEMORY:
        raise InputError(f"store: workers cannot share {MEMORY!r}; name a file")
    # Opened here first, so that a bad config is one message and not a crash in each worker.
    accept(path := config.absolute(), read)
    given, kept_in = os.getenv(TOKEN_VARIABLE), token_path(path, read.store)
    token = given or keep_token(kept_in)
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def announce() -> None:
        say(f"Serving {', '.join(read.experiments)} at {url}")
        if not given:
            say(f"Sign in at {url}sign-in?code={link_code(token)}")
            minutes = LINK_SECONDS // 60
            say(f"That link works once, for {minutes} minutes. The token is in {kept_in}")

    with closing(Folding(read.store)) as folding:
        folding.follow(read.experiments)
        service = Configured(path, read, token, not given, folding)
        serve(
            service.opener(read),
            host=host,
            port=port,
            workers=workers,
            engines=sum(engine_of(table) is not None for table in read.experiments.values()),
            reload=service.reload,
            announce=announce,
        )
