from pathlib import Path
from typing import Annotated

import typer

from interleave.cli.arguments import ConfigFile
from interleave.cli.output import JsonFlag, print_json


def command(
    config: ConfigFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file to write.")],
    as_json: JsonFlag = False,
) -> None:
    """Copy the SQLite store to a private file and check the copy. Searches go on being logged."""
    from interleave.experiment.config import read_config
    from interleave.stores.backup import back_up

    back_up(read_config(config).store, file)
    size = file.stat().st_size
    if as_json:
        print_json({"file": str(file), "bytes": size})
    else:
        print(f"Saved and checked {file} ({size:,} bytes).")
