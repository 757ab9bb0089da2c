"""Each ranker is charged its own time."""

import json
import time

from interleave import Experiment
from interleave.engines.base import Request
from testbed.engine_servers import serving
from tests.engines.test_failure import BOTH, RANKERS, answer, for_other


def test_rankers_in_one_batch_are_charged_what_the_engine_says(open_rankers):
    item = {"_shards": {"total": 1, "successful": 1, "failed": 0}, "hits": {"hits": []}}
    reply = {"responses": [item | {"took": 3}, item | {"took": 4000}]}
    with serving(lambda request: request.reply(reply)) as server:
        table = {"kind": "opensearch", "url": server.url, "index": "a", "timeout_ms": 20_000}
        fetched = open_rankers(table, RANKERS["opensearch"]).fetch(Request("x"), BOTH)
    assert fetched.milliseconds == {"good": 3, "other": 4000}


def test_a_ranker_that_is_asked_alone_is_timed(open_rankers):
    with serving(for_other(lambda request: (time.sleep(0.05), answer(request)))) as server:
        table = {"kind": "http", "url": server.url, "timeout_ms": 20_000}
        fetched = open_rankers(table, RANKERS["http"]).fetch(Request("x"), BOTH)
    assert fetched.milliseconds["other"] >= 50
    assert "good" in fetched.milliseconds


def test_the_times_of_functions_reach_the_page_and_the_log():
    rankers = {"slow": lambda _: time.sleep(0.02) or ["a"], "broken": lambda _: 1 / 0}
    with Experiment("home", rankers) as experiment:
        page = experiment.search("x")
        lines = list(map(json.loads, experiment.export()))
    assert list(page.milliseconds) == ["slow"]
    assert page.milliseconds["slow"] >= 20
    assert [each["milliseconds"] for each in lines if "docs" in each] == [page.milliseconds]
