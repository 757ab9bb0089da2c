"""Servers that are down, slow, stuck or talkative, behind each client."""

import gzip
import json
import multiprocessing
import os
import shutil
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from interleave.engines import http_client
from interleave.engines.base import Request
from interleave.engines.deadline import MAX_OVERDUE
from interleave.errors import InputError
from testbed.commands import free_port
from testbed.engine_servers import serving
from tests.support import eventually, on_any_time_scale, unavailable

BOTH = ["good", "other"]
SECRET = "s3cr3t-Zx81"
RANKERS = {
    "elasticsearch": "rankers = { good.query.match.a = 'good', other.query.match.a = 'OTHER' }",
    "opensearch": "rankers = { good.query.match.a = 'good', other.query.match.a = 'OTHER' }",
    "solr": "rankers = { good.params.a = 'good', other.params.a = 'OTHER' }",
    "http": "rankers = { good.body.a = 'good', other.body.a = 'OTHER' }",
}


@pytest.fixture(params=RANKERS)
def kind(request):
    return request.param


@pytest.fixture
def rankers_at(kind, open_rankers):
    def opened(url, **settings):
        table = {"kind": kind, "url": url, "timeout_ms": 20_000}
        table |= {} if kind == "http" else {"index": "films"}
        return open_rankers(table, RANKERS[kind], **settings)

    return opened


def answer(request):
    """A reply that each kind can read."""
    item = {"_shards": {"total": 1, "successful": 1, "failed": 0}, "hits": {"hits": [{"_id": "a"}]}}
    request.reply(
        {
            "responses": [item] * (request.body.count(b"\n") // 2),
            "response": {"numFound": 1, "docs": [{"id": "a"}]},
            "results": ["a"],
        }
    )


def for_other(misbehave):
    return lambda request: (misbehave if b"OTHER" in request.body else answer)(request)


def stay_silent(request):
    request.server.closing.wait()


def trickle_headers(request):
    """Each byte comes in time for the socket's timeout."""
    request.wfile.write(b"HTTP/1.1 200 OK\r\nx-endless: ")
    while not request.server.closing.wait(0.02):
        request.wfile.write(b"a")


def trickle_body(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 99999\r\n\r\n")
    while not request.server.closing.wait(0.02):
        request.wfile.write(b" ")


def hang_up(request):
    request.close_connection = True


def engine_threads():
    return sum(thread.name == "interleave-engine" for thread in threading.enumerate())


@pytest.mark.parametrize("stall", [stay_silent, trickle_headers, trickle_body])
def test_a_stalled_ranker_leaves_the_other_list_within_the_deadline(rankers_at, stall):
    def check(seconds):
        timeout_ms = round(1000 * seconds)
        with serving(for_other(stall)) as server:
            rankers = rankers_at(server.url, timeout_ms=timeout_ms)
            started = time.monotonic()
            fetched = rankers.fetch(Request("x"), BOTH)
            assert time.monotonic() - started < 1.8 * seconds
        assert fetched.rankings == {"good": ["a"]}
        assert fetched.failures == {"other": f"no answer within {timeout_ms} ms"}

    on_any_time_scale(check, 0.2)


@pytest.mark.parametrize(
    "misbehave",
    [
        hang_up,
        lambda request: request.reply(b"<html>Bad gateway", 502, **{"content-type": "text/html"}),
        lambda request: request.reply({"error": {"type": "parse"}}, 400),
        lambda request: request.reply(b"{not json"),
        lambda request: request.reply({"responses": [{}], "response": 1, "results": [None]}),
        lambda request: request.reply(b"[" * 100_000),
        lambda request: request.reply(b"", 307, location=f"{request.server.url}/elsewhere"),
    ],
)
def test_a_broken_reply_fails_only_its_ranker(rankers_at, misbehave):
    with serving(for_other(misbehave)) as server:
        fetched = rankers_at(server.url).fetch(Request("x"), BOTH)
    assert fetched.rankings == {"good": ["a"]}
    assert list(fetched.failures) == ["other"]
    assert "/elsewhere" not in [path for path, _, _ in server.seen]


def test_a_server_that_is_down_fails_every_ranker_and_names_no_address(rankers_at):
    fetched = rankers_at(f"http://127.0.0.1:{free_port()}").fetch(Request("x"), BOTH)
    assert fetched.failures == dict.fromkeys(
        BOTH, "cannot connect; check url, and that the server is up"
    )


@pytest.mark.parametrize("kind", ["solr", "http"])
def test_a_call_through_libcurl_ends_with_its_deadline(rankers_at):
    def trickle(request):
        with suppress(ConnectionError):
            trickle_headers(request)
        request.server.hung_up.set()

    def check(seconds):
        with serving(trickle) as server:
            server.hung_up = threading.Event()
            rankers_at(server.url, timeout_ms=round(1000 * seconds)).fetch(Request("x"), ["good"])
            assert server.hung_up.wait(20 * seconds)

    on_any_time_scale(check, 0.05)


@pytest.mark.parametrize("kind", ["elasticsearch", "opensearch"])
def test_stuck_calls_do_not_pile_up_and_the_ranker_comes_back(rankers_at):
    stuck = threading.Event()

    def trickle(request):
        request.close_connection = True
        request.wfile.write(b"HTTP/1.1 200 OK\r\nx-endless: ")
        while stuck.is_set():
            request.wfile.write(b"a")
            time.sleep(0.02)

    def check(url, seconds):
        stuck.set()
        rankers, before = rankers_at(url, timeout_ms=round(1000 * seconds)), engine_threads()
        try:
            with ThreadPoolExecutor(8) as pool:
                replies = list(pool.map(lambda _: rankers.fetch(Request("x"), BOTH), range(100)))
            assert engine_threads() - before <= MAX_OVERDUE + 3 * 8
        finally:
            stuck.clear()
        assert replies[-1].rankings == {"good": ["a"]}
        # Not always the last one: a stuck call that ends makes room for another.
        assert any("still stuck" in reply.failures["other"] for reply in replies)
        return rankers

    with serving(for_other(lambda r: (trickle if stuck.is_set() else answer)(r))) as server:
        rankers = on_any_time_scale(partial(check, server.url), 0.25)
        eventually(lambda: not rankers.fetch(Request("x"), BOTH).failures)


def test_after_a_failed_batch_the_cluster_is_spared_the_double_load(open_rankers):
    with serving(for_other(hang_up)) as server:
        table = {"kind": "opensearch", "url": server.url, "index": "a", "timeout_ms": 20_000}
        rankers = open_rankers(table, RANKERS["opensearch"])
        for _ in range(3):
            rankers.fetch(Request("x"), BOTH)
    assert [body.count(b"\n") // 2 for _, _, body in server.seen] == [2, 1, 1, 1, 1, 1, 1]


def test_rankers_answer_after_a_fork(open_rankers):
    with serving(answer) as server:
        table = {"kind": "http", "url": server.url, "timeout_ms": 20_000}
        open_rankers(table, RANKERS["http"]).fetch(Request("x"), BOTH)
        rankers = open_rankers(table, RANKERS["http"])
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(len(rankers.fetch(Request("x"), BOTH).failures))
        )
        child.start()
        child.join(30)
    assert child.exitcode == 0


def test_a_stuck_call_does_not_hold_up_an_exit():
    program = """if True:
        import sys
        from interleave.engines.base import Request
        from interleave.engines.registry import open_engine
        engine = open_engine({"kind": "http", "url": sys.argv[1], "timeout_ms": 300}, "e", ".")
        print(*engine.rankers({"rankers": {"a": {}}}, "x", None).fetch(Request(""), ["a"]).failures)
    """
    with serving(trickle_headers) as server:
        command = [sys.executable, "-c", program, server.url]
        assert subprocess.run(command, capture_output=True, timeout=60).stdout.split() == [b"a"]


def test_a_reply_is_asked_for_plain_and_read_in_gzip_too(open_rankers):
    packed = gzip.compress(b'["a"]')
    with serving(lambda request: request.reply(packed, **{"content-encoding": "gzip"})) as server:
        table = {"kind": "http", "url": server.url, "timeout_ms": 20_000}
        fetched = open_rankers(table, RANKERS["http"]).fetch(Request("x"), ["good"])
    assert (fetched.rankings, server.seen[0][1]["accept-encoding"]) == ({"good": ["a"]}, "identity")


def endless(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        request.wfile.write(b" " * 2**16)


@pytest.mark.parametrize("respond", [lambda request: request.reply(b" " * 2**22), endless])
def test_an_endless_reply_is_cut_off(open_rankers, monkeypatch, respond):
    monkeypatch.setattr(http_client, "MAX_REPLY_BYTES", 2**20)
    with serving(respond) as server:
        table = {"kind": "http", "url": server.url, "timeout_ms": 20_000}
        fetched = open_rankers(table, RANKERS["http"]).fetch(Request("x"), ["good"])
    assert fetched.failures == {"good": "its reply is larger than 1 MB"}


@pytest.mark.parametrize("status", [401, 500])
@pytest.mark.parametrize(
    ("settings", "header"),
    [
        ({"api_key_env": "THE_SECRET"}, "authorization"),
        ({"username": "me", "password_env": "THE_SECRET"}, "authorization"),
        ({"headers_env": {"X-Key": "THE_SECRET"}}, "x-key"),
    ],
)
def test_a_secret_is_sent_and_never_repeated(
    rankers_at, kind, monkeypatch, caplog, settings, header, status
):
    def echo(request):
        words = f"bad {request.headers[header]}"
        request.reply({"error": {"type": "x", "reason": words, "msg": words}}, status)

    monkeypatch.setenv("THE_SECRET", SECRET)
    with serving(echo) as server:
        rankers = rankers_at(server.url, **settings)
        fetched = rankers.fetch(Request("x"), BOTH)
    scheme = "ApiKey" if kind.endswith("search") else "Bearer"
    sent = server.seen[0][1][header]
    assert sent in (f"{scheme} {SECRET}", "Basic bWU6czNjcjN0LVp4ODE=", SECRET)
    assert f"HTTP {status}" in fetched.failures["good"]
    assert sent.split()[-1] not in json.dumps(fetched.failures) + caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": f"http://me:{SECRET}@127.0.0.1:1"}, "cannot hold a password"),
        ({"url": f"http://127.0.0.1:1/?key={SECRET}"}, "cannot hold a password"),
        ({"url": f"me:{SECRET}@127.0.0.1"}, "starts with http"),
        ({"api_key_env": SECRET}, "variable that it names is not set"),
        ({"api_key_env": "UNSET_KEY"}, "variable UNSET_KEY is not set"),
        ({"api_key_env": "BROKEN_KEY"}, "line break"),
        ({"api_key": SECRET}, "did you mean 'api_key_env'"),
        ({"username": "me"}, "go together"),
        ({"ca_file": "absent.pem"}, "not a file of certificates"),
    ],
)
def test_a_misplaced_secret_is_refused_without_being_shown(
    open_rankers, monkeypatch, settings, message
):
    monkeypatch.setenv("BROKEN_KEY", f"{SECRET}\r\nx: y")
    with pytest.raises(InputError, match=message) as caught:
        open_rankers({"kind": "http", "url": "http://127.0.0.1:1"}, RANKERS["http"], **settings)
    assert SECRET not in str(caught.value)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        unavailable("needs openssl")
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run(["openssl", "req", *options.split(), *names, *files], check=True)
    return path


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return context


@pytest.mark.parametrize("kind", ["solr", "http"])
def test_the_systems_certificates_are_trusted_and_its_proxy_is_not_used(
    rankers_at, certificate, tls, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", os.fspath(certificate))
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    with serving(answer, tls) as server, serving(hang_up) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        assert rankers_at(server.url).fetch(Request("x"), BOTH).failures == {}


def test_certificates_are_verified(rankers_at, certificate, tls):
    with serving(answer, tls) as server:
        refused = rankers_at(server.url).fetch(Request("x"), BOTH)
        trusted = rankers_at(server.url, ca_file=os.fspath(certificate)).fetch(Request("x"), BOTH)
    assert "set ca_file" in refused.failures["good"]
    assert trusted.failures == {}


@pytest.mark.parametrize(("refused", "lengths"), [(BOTH, [1999, 199, 49]), (["other"], [1999])])
def test_a_query_is_cut_only_if_all_refuse_it_and_then_for_all(open_rankers, refused, lengths):
    def respond(request):
        asked = json.loads(request.body)
        too_long = asked["ranker"] in refused and len(asked["query"]) > 100
        request.reply([asked["query"]], 414 if too_long else 200)

    with serving(respond) as server:
        table = {"kind": "http", "url": server.url, "timeout_ms": 20_000}
        rankers = open_rankers(table, "rankers = { good = {}, other = {} }")
        fetched = rankers.fetch(Request(" ".join(["word"] * 400)), BOTH)
    sent = [len(json.loads(body)["query"]) for *_, body in server.seen]
    assert sent == [length for length in lengths for _ in BOTH]
    assert list(fetched.failures) == ([] if refused == BOTH else refused)
