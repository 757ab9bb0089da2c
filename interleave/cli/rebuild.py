from interleave.cli.arguments import ConfigFile, ExperimentName
from interleave.cli.output import JsonFlag, print_json


def command(config: ConfigFile, name: ExperimentName, as_json: JsonFlag = False) -> None:
    """Recompute an experiment's tallies from its log. Searches go on being logged."""
    from interleave.experiment.opening import open_experiment

    with open_experiment(config, name) as experiment:
        unchanged = experiment.rebuild()
    if as_json:
        print_json({"unchanged": unchanged})
    else:
        print("The tallies matched the log." if unchanged else "The tallies were mended.")
