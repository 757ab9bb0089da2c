"""The commands that give a new experiment its first search and its first feedback."""

import json
import shlex
from typing import NamedTuple
from urllib.parse import quote

from interleave.evidence.registry import kind_of
from interleave.experiment.experiment import Experiment
from interleave.reporting.report import Report
from interleave.service.access import TOKEN_VARIABLE
from interleave.service.api import PREFIX

_SEARCH = {"query": "red shoes", "user": "u1"}


class FirstSteps(NamedTuple):
    api: str
    search: str
    feedback: str


def first_steps(
    experiment: Experiment, report: Report, root: str, needs_token: bool
) -> FirstSteps | None:
    """None once some feedback has counted. `root` is the service's address."""
    if report.events["answered"] or report.confirmation:
        return None
    if report.tuning and report.tuning.answered:
        return None
    api = root.rstrip("/") + PREFIX + quote(experiment.name, safe="")

    def command(call: str, body: object) -> str:
        lines = [
            f"curl {shlex.quote(f'{api}/{call}')}",
            *[f'-H "Authorization: Bearer ${TOKEN_VARIABLE}"'] * needs_token,
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}",
        ]
        return " \\\n  ".join(lines)

    event = kind_of(report.feedback).example(report.goal, report.scale) | {"search": "SEARCH_ID"}
    lists = dict(zip(experiment.rankers, (["a", "b"], ["b", "c"]), strict=False))
    if experiment.has_engine or experiment.patches:
        search = command("search", _SEARCH)
        event |= {"doc": "RESULT_ID"} if "doc" in event else {}
    elif report.tuning and report.tuning.budget:
        chosen = {"selection": "SELECTION", "rankings": {"NAME": ["a", "b"]}}
        search = f"{command('select', _SEARCH)}\n\n{command('interleave', _SEARCH | chosen)}"
    else:
        search = command("interleave", _SEARCH | {"rankings": lists})
    return FirstSteps(api, search, command("events", event))
