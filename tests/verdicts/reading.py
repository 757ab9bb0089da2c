"""What the tests read off an experiment."""

import json

from interleave import analyze

KINDS = ("clicks", "ratings", "reward")
NO_LUCK = 0.001  # an alpha at which equal rankers get a winner only from a fault


def verdict(site):
    found = site.experiment.report().verdict
    return found.status, found.winners, found.final


def watch(site, visit, visitors, days, looks=10):
    """The verdict at even intervals."""
    seen = []
    for _ in range(looks):
        site.receive(visit, visitors // looks, days / looks)
        seen.append(verdict(site))
    return seen


def logged(experiment, kind):
    return [event for event in map(json.loads, experiment.export()) if event["type"] == kind]


def decisions(experiment):
    return [(each["status"], each["winners"]) for each in logged(experiment, "decision")]


def exported(experiment, folder):
    path = folder / "log.jsonl"
    path.write_bytes(b"".join(experiment.export()))
    return path


def assert_gives_the_live_report(log, experiment):
    offline = analyze(log).to_dict()
    assert offline.pop("skipped") == []
    assert offline == experiment.report().to_dict()
