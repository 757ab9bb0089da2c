from interleave.cli.arguments import ConfigFile, ExperimentName
from interleave.cli.output import JsonFlag, print_json


def command(config: ConfigFile, name: ExperimentName, as_json: JsonFlag = False) -> None:
    """List an experiment's runs, with their rules, decisions and promotions."""
    from interleave.experiment.opening import open_results

    with open_results(config, name) as experiment:
        runs = experiment.runs()
    if as_json:
        print_json({"runs": runs})
    else:
        print(*runs, sep="\n\n")
