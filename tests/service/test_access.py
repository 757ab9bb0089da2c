"""A service under default settings: who gets in, and how a session ends."""

import re
import time
from http.client import HTTPResponse

import pytest
import urllib3

from interleave import Experiment
from interleave.errors import InputError
from interleave.service.app import create_app
from interleave.service.sessions import LINK_SECONDS, link_code
from interleave.service.token_file import keep_token, token_path
from tests.service.traffic import LISTS

HOME = "/v1/experiments/home"


def test_without_the_token_this_machine_may_search_but_not_read_or_steer(service):
    """A proxy that adds no forwarding header sends just such requests."""

    def post(call, body, **headers):
        return urllib3.request("POST", f"{service.home}/{call}", json=body, headers=headers)

    assert post("select", {"query": "q"}).status == 200
    page = post("interleave", {"query": "q", "rankings": LISTS}).json()
    assert post("events", {"type": "click", "search": page["id"], "doc": "a0"}).status == 200
    for headers in {"X-Forwarded-For": "192.0.2.1"}, {"Origin": "https://shop.example"}:
        assert post("select", {"query": "q"}, **headers).status == 401
    paths = urllib3.request("GET", f"{service.url}/openapi.json", headers=service.bearer).json()
    not_refused = {
        path.rpartition("/")[2]
        for path, methods in (paths["paths"] | {"/dashboard/": ["get"]}).items()
        for method in methods
        if urllib3.request(method, service.url + path.format(name="home", id="s")).status != 401
    }
    assert not_refused == {"search", "select", "interleave", "events", "healthz", "interleave.js"}


def test_the_printed_link_signs_in_once_and_the_token_stays_out_of_the_log(service):
    log, token = service.log.read_text(), service.bearer["Authorization"].split()[1]
    [link] = re.findall(r"Sign in at (\S+)", log)
    assert (token in log, "store.db.token" in log) == (False, True)
    first, again = (urllib3.request("GET", link, redirect=False) for _ in range(2))
    assert (first.status, again.status, b"has been used" in again.data) == (303, 401, True)
    cookie = {"Cookie": first.headers["Set-Cookie"].partition(";")[0]}
    assert urllib3.request("GET", f"{service.url}/dashboard/", headers=cookie).status == 200


def test_a_link_expires_and_is_no_cookie(monkeypatch):
    client = create_app({"home": Experiment("home", ["a", "b"])}, "s3cret").test_client()
    code, later = link_code("s3cret"), time.time() + LINK_SECONDS + 2
    client.set_cookie("interleave_session", code)
    assert client.get("/dashboard/").status_code == 401
    assert client.get(f"/sign-in?code={link_code('another')}").status_code == 401
    monkeypatch.setattr(time, "time", lambda: later)
    assert client.get(f"/sign-in?code={code}").status_code == 401


def test_the_token_is_private_and_is_used_again(tmp_path):
    config = tmp_path / "experiments.toml"
    assert token_path(config, "/data/shop.db").as_posix() == "/data/shop.db.token"
    path = token_path(config, "postgresql://db/shop")
    token = keep_token(path)
    assert (path.parent, path.stat().st_mode & 0o777, len(token)) == (tmp_path, 0o600, 64)
    path.chmod(0o644)
    assert (keep_token(path), path.stat().st_mode & 0o777) == (token, 0o600)
    with pytest.raises(InputError, match="set INTERLEAVE_TOKEN"):
        keep_token(tmp_path / "missing" / "shop.db.token")


def test_signing_out_ends_that_session_on_every_worker(shared_store):
    with Experiment("home", ["a", "b"], store=shared_store) as experiment:
        one, two = (
            create_app({"home": experiment}, "s3cret", store=shared_store).test_client(False)
            for _ in range(2)
        )
        replies = [one.post("/sign-in", data={"token": "s3cret"}) for _ in range(2)]
        mine, yours = ({"Cookie": each.headers["Set-Cookie"].partition(";")[0]} for each in replies)
        assert two.post(f"{HOME}/pause", headers=mine).status_code == 200
        assert one.post("/sign-out", headers=mine).status_code == 303
        experiment.rebuild()
        for worker in one, two:
            assert worker.post(f"{HOME}/resume", headers=mine).status_code == 401
            assert worker.get(f"{HOME}/state", headers=yours).json["paused"]


@pytest.mark.parametrize(
    ("local", "headers", "status"),
    [(True, {}, 200), (True, {"X-Real-IP": "192.0.2.1"}, 401), (False, {}, 401)],
)
def test_rewards_need_no_token_only_from_this_machine(local, headers, status):
    experiment = Experiment("home", ["a", "b"], feedback="reward")
    client = create_app({"home": experiment}, "s3cret", local_searches=local).test_client()
    reward = {"type": "reward", "search": experiment.interleave("q", LISTS).id, "value": 1}
    assert client.post(f"{HOME}/events", json=reward, headers=headers).status_code == status


def reply_to(upload):
    (reply := HTTPResponse(upload)).begin()
    return reply


def test_a_strangers_body_is_refused_by_its_size_before_it_is_read(service, begin_upload):
    url, body = f"{service.home}/events", b"[" + b" " * 65535 + b"]"
    assert reply_to(begin_upload(url, head="Content-Length: 65537")).status == 413
    unfinished = begin_upload(url, head="Transfer-Encoding: chunked", body=b"10001\r\n" + body)
    assert reply_to(unfinished).status == 413
    assert urllib3.request("POST", url, body=body, headers=service.bearer).status == 200


@pytest.mark.parametrize(
    ("path", "status"), [(f"{HOME}/events", 413), (f"{HOME}/pause", 401), ("/sign-in", 413)]
)
def test_a_refusal_that_leaves_the_body_unread_says_that_the_connection_ends(
    service, begin_upload, path, status
):
    upload = begin_upload(service.url + path, head="Content-Length: 65537", body=b" " * 65537)
    reply = reply_to(upload)
    assert (reply.status, reply.headers.get_all("Connection")) == (status, ["close"])
