"""A new kind of evidence is one module and one line of the registry."""

import json
import os
import shutil
import subprocess
import sys

from tests.support import ROOT

SCRIPT = """
import json, interleave
from interleave.service.app import create_app

lists = {"long": ["l1", "l2"], "short": ["s1", "s2"]}
experiment = interleave.Experiment("home", list(lists), feedback="dwell", policy="uniform")
client = create_app({"home": experiment}).test_client()

def post(call, body):
    return client.post(f"/v1/experiments/home/{call}", json=body)

for user in range(150):
    page = post("interleave", {"query": "q", "user": user, "rankings": lists}).json
    dwell = {"type": "dwell", "search": page["id"]}
    post("events", [dwell | {"doc": "s1", "seconds": 40}, dwell | {"doc": "l1", "seconds": 90}])
    experiment.record(dwell | {"doc": "s1", "seconds": 2.5})
    experiment.click(page["id"], "s2")
with open("log.jsonl", "wb") as log:
    log.writelines(experiment.export())
print(json.dumps({
    "refused": post("events", dwell | {"doc": "s1", "seconds": -1}).json["error"],
    "live": experiment.report().to_dict(),
    "page": client.get("/dashboard/experiments/home").text,
    "offline": interleave.analyze("log.jsonl", control="long").to_dict(),
}))
"""


def test_a_toy_kind_works_live_in_the_report_and_in_analyze(tmp_path):
    evidence = shutil.copytree(ROOT / "interleave", tmp_path / "interleave") / "evidence"
    shutil.copy(ROOT / "tests/evidence/dwell.py", evidence)
    registry = evidence / "registry.py"
    registry.write_text(registry.read_text().replace('"rewards",\n', '"rewards",\n    "dwell",\n'))

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment)
    seen = json.loads(output)
    live = seen["live"]
    assert seen["refused"] == "seconds: time does not run backwards"
    assert (live["verdict"]["winners"], live["pairs"][0]["losses"]) == (["long"], 0)
    assert "stay longer with long than with short" in live["verdict"]["text"]
    assert "the time spent on results" in seen["page"]
    assert seen["offline"] == live | {"skipped": []}
