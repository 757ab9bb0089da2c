import sys
from itertools import islice

from interleave.cli.arguments import ConfigFile, ExperimentName
from interleave.cli.output import JsonFlag


def command(config: ConfigFile, name: ExperimentName, as_json: JsonFlag = False) -> None:
    """Write an experiment's event log to standard output, always as JSON Lines."""
    from interleave.experiment.opening import open_results

    with open_results(config, name) as experiment:
        lines = experiment.export()
        while some := b"".join(islice(lines, 100)):  # PYTHONUNBUFFERED would write each alone
            sys.stdout.buffer.write(some)
