"""Stuck reports, uploads and stores leave searches and controls their threads."""

import select
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import urllib3
from werkzeug.exceptions import RequestTimeout, ServiceUnavailable

from interleave import Experiment
from interleave.service import bodies, bulkheads, metrics
from interleave.service.app import create_app
from interleave.service.polled import Polled
from tests.service.traffic import LISTS, Traffic
from tests.support import eventually

HOME = "/v1/experiments/home"


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def experiment():
    return Experiment("home", {name: lambda _, ids=ids: ids for name, ids in LISTS.items()})


@pytest.mark.parametrize("path", [f"{HOME}/report", "/dashboard/"])
def test_64_stuck_reports_hold_only_their_share(experiment, release, monkeypatch, path):
    report = experiment.report
    experiment.report = lambda *run: release.wait(30) and report(*run)
    monkeypatch.setattr(metrics, "_TIMEOUT", 0.05)
    client = create_app({"home": experiment}).test_client
    with ThreadPoolExecutor(64) as pool:
        calls = [pool.submit(client().get, path) for _ in range(64)]
        eventually(lambda: sum(call.done() for call in calls) == 48)
        assert client().post(f"{HOME}/search", json={"query": "q"}).json["results"]
        assert client().post("/dashboard/experiments/home/pause").status_code == 303
        assert client().post(f"{HOME}/resume").json["status"] == "running"
        eventually(lambda: client().get("/healthz").json["status"] == "ok")
        scraped = client().get("/metrics").text
        assert 'interleave_ranker_seconds_bucket{experiment="home",le="+Inf",ranker="a"}' in scraped
        assert "interleave_verdict" not in scraped
        release.set()
    assert sorted(call.result().status_code for call in calls) == [200] * 16 + [503] * 48


def test_an_experiment_whose_engine_hangs_holds_only_its_share(experiment, release, monkeypatch):
    monkeypatch.setattr(bulkheads, "ENGINE_SEARCHES", 4)
    hanging = Experiment("hanging", dict.fromkeys("ab", lambda _: release.wait(30) and ["x"]))
    client = create_app({"home": experiment, "hanging": hanging}).test_client
    with ThreadPoolExecutor(10) as pool:
        path = "/v1/experiments/hanging/search"
        calls = [pool.submit(client().post, path, json={"query": "q"}) for _ in range(10)]
        eventually(lambda: sum(call.done() for call in calls) >= 6)
        assert client().post(f"{HOME}/search", json={"query": "q"}).json["results"]
        release.set()
    assert sorted(call.result().status_code for call in calls) == [200] * 4 + [503] * 6
    assert 'suspended{experiment="home",ranker="a"} 0.0' in client().get("/metrics").text


def test_work_that_outlasts_its_limit_is_refused_and_keeps_its_place(release):
    share = bulkheads.Bulkhead("reports", 1, timeout=0.01)
    with pytest.raises(ServiceUnavailable, match="not done within"):
        share.run(release.wait)
    with pytest.raises(ServiceUnavailable, match="too many reports"):
        share.run(int)


@pytest.mark.parametrize("path", [f"{HOME}/export", "/dashboard/experiments/home/export/log.jsonl"])
def test_a_download_keeps_its_place_until_its_client_leaves(experiment, path):
    experiment.search("q")
    client = create_app({"home": experiment}).test_client()
    replies = [client.get(path) for _ in range(5)]
    assert [reply.status_code for reply in replies] == [200] * 4 + [503]
    for reply in replies:
        reply.close()
    assert len(client.get(path).data.splitlines()) == 2


def test_more_stuck_uploads_than_threads_stop_no_search_click_or_pause(service, begin_upload):
    urls = [f"{service.home}/events", f"{service.home}/interleave", f"{service.url}/sign-in"]
    uploads = [begin_upload(url) for url in urls * (bulkheads.threads_for(0) // 3 + 10)]
    traffic = Traffic()
    traffic.visit(service.url)  # has a page, if an unlogged one while a busy machine starts threads
    held = bulkheads.DIRECT_READS + bulkheads.SLOW_UPLOADS.size
    answered = select.poll()  # select() takes no descriptor above 1023
    for upload in uploads:
        answered.register(upload, select.POLLIN)
    eventually(lambda: len(answered.poll(0)) >= len(uploads) - held)
    assert traffic.visit(service.url) in traffic.clicks
    for call in "pause", "resume":
        reply = urllib3.request("POST", f"{service.home}/{call}", headers=service.bearer)
        assert reply.status == 200


def test_a_body_that_never_comes_is_given_up(monkeypatch):
    monkeypatch.setattr(bodies, "_PROMPT_SECONDS", 0)
    monkeypatch.setattr(bodies, "_SLOW_SECONDS", 0.01)
    cancelled = threading.Event()
    stream = SimpleNamespace(_read_cb=lambda size, done: cancelled.set)
    with pytest.raises(RequestTimeout):
        bodies.read_body({"wsgi.input": stream}, trusted=False)
    assert cancelled.is_set()


def test_many_callers_share_one_read_of_the_store(release):
    reads = []
    polled = Polled(lambda: reads.append(1) or release.wait(), False, 0.01, reuse=60)
    assert not any(polled.get() for _ in range(20))
    release.set()
    eventually(polled.get)
    assert len(reads) == 1


def test_strangers_batches_wait_their_turn_and_single_clicks_pass_them(experiment, release):
    record, at_once = experiment.record, []

    def slow_record(events, trusted=True):
        if len(events) > 1:
            at_once.append(len(events))
            release.wait(30)
        return record(events, trusted)

    experiment.record = slow_record
    client = create_app({"home": experiment}).test_client
    click = {"type": "click", "search": experiment.search("q").id, "doc": "a0"}
    with ThreadPoolExecutor(12) as pool:
        calls = [pool.submit(client().post, f"{HOME}/events", json=[click] * 21) for _ in range(12)]
        eventually(lambda: sum(call.done() for call in calls) == 4 and at_once)
        assert client().post(f"{HOME}/events", json=click).json == {"accepted": 1}
        assert at_once == [21]
        release.set()
    assert sorted(call.result().status_code for call in calls) == [200] * 8 + [503] * 4
