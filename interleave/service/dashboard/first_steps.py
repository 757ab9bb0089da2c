"""The commands that give a new experiment its first search and its first feedback."""

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from interleave.evidence.registry import kind_of
from interleave.evidence.tuning import setting_names
from interleave.experiment.experiment import Experiment
from interleave.reporting.report import Report
from interleave.service.access import TOKEN_VARIABLE
from interleave.service.api import PREFIX

_SEARCH = {"query": "red shoes", "user": "u1"}
_JSON = "Content-Type: application/json"
# By the engine's search handler: a request that needs no knowledge of the index, and its type.
_OWN_REQUESTS = {
    "_search": (json.dumps({"query": {"multi_match": {"query": _SEARCH["query"]}}}), _JSON),
    "select": ("q=*:*", "Content-Type: application/x-www-form-urlencoded"),
}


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

    def command(path: str, body: str, *headers: str) -> str:
        lines = [
            f"curl {shlex.quote(f'{api}/{path}')}",
            *[f'-H "Authorization: Bearer ${TOKEN_VARIABLE}"'] * needs_token,
            *(f"-H {shlex.quote(header)}" for header in headers),
            f"-d {shlex.quote(body)}",
        ]
        return " \\\n  ".join(lines)

    def call(path: str, body: object) -> str:
        return command(path, json.dumps(body, ensure_ascii=False), _JSON)

    event = kind_of(report.feedback).example(report.goal, report.scale) | {"search": "SEARCH_ID"}
    if experiment.has_engine and "doc" in event:
        event["doc"] = "RESULT_ID"
    if patches := experiment.patches:
        path = f"engine/{quote(patches.index, safe=',*')}/{patches.handler}"
        search = command(path, *_OWN_REQUESTS[patches.handler], "X-Interleave-User: u1")
    elif experiment.has_engine:
        search = call("search", _SEARCH)
    elif (tuning := report.tuning) and tuning.budget:
        settings = setting_names(tuning.ranker, tuning.settings_per_page)
        lists = _lists(experiment.rankers if tuning.done else settings)
        chosen = {"selection": "SELECTION", "rankings": lists}
        search = f"{call('select', _SEARCH)}\n\n{call('interleave', _SEARCH | chosen)}"
    else:
        search = call("interleave", _SEARCH | {"rankings": _lists(experiment.rankers[:2])})
    return FirstSteps(api, search, call("events", event))


def _lists(names: Sequence[str]) -> dict[str, list[str]]:
    return {name: ["b", "c"] if place % 2 else ["a", "b"] for place, name in enumerate(names)}
