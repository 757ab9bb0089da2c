from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from interleave.cli.arguments import ConfigFile
from interleave.cli.output import JsonFlag, print_json


def command(
    config: ConfigFile,
    user: Annotated[str, typer.Argument(metavar="USER", help="The id sent with their searches.")],
    as_json: JsonFlag = False,
) -> None:
    """Remove a user's id and queries from every experiment in the store. Verdicts stay the same."""
    from interleave.experiment.config import read_config
    from interleave.stores.forgetting import forget_everywhere

    store = read_config(config).store
    searches = forget_everywhere(store, user, partial(datetime.now, UTC))
    if as_json:
        print_json({"searches": sum(searches.values()), "experiments": searches})
    else:
        print(f"Removed the user's id and queries from {sum(searches.values()):,} searches.")
