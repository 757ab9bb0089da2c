import sys
from contextlib import closing

from interleave.cli.arguments import ConfigFile, ExperimentName
from interleave.cli.output import JsonFlag


def command(config: ConfigFile, name: ExperimentName, as_json: JsonFlag = False) -> None:
    """Write an experiment's event log to standard output, always as JSON Lines."""
    from interleave.errors import unknown
    from interleave.experiment.config import read_config
    from interleave.stores.maintenance import export
    from interleave.stores.store import Store

    read = read_config(config)
    if name not in read.experiments:
        raise unknown("experiment", name, read.experiments)
    with closing(Store(read.store, name)) as store:
        sys.stdout.buffer.writelines(export(store))
