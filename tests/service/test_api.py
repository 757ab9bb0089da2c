import json

import pytest

from interleave import Experiment
from interleave.service.app import create_app

HOME = "/v1/experiments/home"
LISTS = {"a": ["a0", "both", "a1"], "b": ["b0", "both", "b1"]}
BEARER = {"Authorization": "Bearer s3cret"}
SHOP = "https://shop.example"


def make_client(token=None):
    rankers = {name: lambda request, ids=ids: ids for name, ids in LISTS.items()}
    experiments = {name: Experiment(name, rankers, seed=0) for name in ("home", "début")}
    return create_app(experiments, token, [SHOP]).test_client()


@pytest.fixture
def client():
    return make_client()


@pytest.fixture
def guarded():
    return make_client("s3cret")


def click(search="s", **more):
    return {"type": "click", "search": search, "doc": "b0", **more}


def test_the_loop_over_http_shows_no_team_to_the_searcher(client):
    found = client.post(f"{HOME}/search", json={"query": "q", "user": "u"}).json
    assert found.keys() == {"id", "results", "total", "aggregations"}
    assert all(result.keys() == {"id"} for result in found["results"])
    chosen = client.post(f"{HOME}/select", json={"query": "q"}).json
    assert chosen["rankers"] == ["a", "b"]
    body = {"query": "q", "rankings": LISTS, "selection": chosen["selection"]}
    merged = client.post(f"{HOME}/interleave", json=body).json
    assert merged.keys() == {"id", "docs"}

    assert client.post(f"{HOME}/events", json=click(found["id"])).json == {"accepted": 1}
    assert client.post(f"{HOME}/events", json=[click(merged["id"])] * 2).json == {"accepted": 2}
    assert client.get(f"{HOME}/report").json["pairs"][0]["losses"] == 2
    assert client.get(f"{HOME}/searches/{found['id']}").json["margins"]["b"] > 0
    assert len(client.get(f"{HOME}/export").data.splitlines()) == 5


def test_controls_reply_with_the_new_state(client):
    assert client.post(f"{HOME}/pause").json["status"] == "paused"
    assert client.post(f"{HOME}/promote", json={"ranker": "b"}).json["promoted"] == "b"
    assert client.post(f"{HOME}/resume").json["status"] == "running"
    assert client.post(f"{HOME}/traffic", json={"traffic": 0.5}).json["traffic"] == 0.5
    assert client.post(f"{HOME}/restart").json["run"] == 2
    assert client.get("/v1/experiments/début/state").json["run"] == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/search", {}, 400, "query"),
        ("/search", {"query": "q", "rankings": {}}, 400, "it belongs in /interleave"),
        ("/events", {"type": "click", "value": 1}, 400, "'reward' or in /v1/conversions"),
        ("/events", [{"type": "click", "score": 1}], 400, "belongs where 'type' is 'rating'"),
        ("/search", {"query": "q", "usr": "u"}, 400, "did you mean 'user'"),
        ("/search", {"query": "q", "k": 1001}, 400, "k"),
        ("/search", b"{", 400, "JSON"),
        ("/search", b'{"query": "\xff"}', 400, "UTF-8"),
        ("/search", b'{"query": "q", "sort": ' + b"[" * 100_000, 400, "nested"),
        ("/search", b" " * (2**20 + 1), 413, "at most"),
        ("/interleave", {"query": "q", "rankings": {"a": [], "bb": []}}, 400, "did you mean 'b'"),
        ("/interleave", {"query": "q", "rankings": {"a": [1.5], "b": []}}, 400, "rankings"),
        ("/events", {"type": "search", "id": "s"}, 400, "type"),
        ("/events", [click()] * 1001, 400, "1000"),
        ("/promote", {"ranker": "c"}, 400, "ranker 'c'"),
        ("/report", {}, 405, "GET"),
        ("/serach", {}, 404, "search"),
        ("s/search", {}, 404, "did you mean 'home'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_requests_are_named_and_change_nothing(client, path, body, status, named):
    reply = client.post(HOME + path, data=body if isinstance(body, bytes) else json.dumps(body))
    assert (reply.status_code, named in reply.json["error"]) == (status, True)
    assert client.get(f"{HOME}/export").data == b""


def test_with_a_token_only_feedback_the_script_and_the_probe_are_open(guarded):
    paths = guarded.get("/openapi.json", headers=BEARER).json["paths"]
    calls = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    calls += [
        ("GET", path)
        for path in ("/", "/dashboard/", "/dashboard/experiments/home", "/openapi.json")
    ]
    statuses = {
        path: guarded.open(
            path.format(name="home", id="s"), method=method, json=click()
        ).status_code
        for method, path in calls
    }
    assert {path: status for path, status in statuses.items() if status != 401} == {
        "/v1/experiments/{name}/events": 200,
        "/healthz": 200,
        "/interleave.js": 200,
    }
    wrong = guarded.get(f"{HOME}/report", headers={"Authorization": "Bearer s3creé"})
    assert wrong.status_code == 401


def test_a_reward_needs_the_token(guarded):
    batch = [click(), {"type": "reward", "search": "s", "value": 1}]
    assert guarded.post(f"{HOME}/events", json=batch).status_code == 401
    assert guarded.post(f"{HOME}/events", json=batch, headers=BEARER).json == {"accepted": 2}


def test_signing_in_opens_the_dashboard_but_not_to_other_sites(guarded):
    assert guarded.post("/sign-in", data={"token": "guess"}).status_code == 401
    reply = guarded.post("/sign-in", data={"token": "s3cret"})
    assert "s3cret" not in reply.headers["Set-Cookie"]
    assert guarded.get("/", follow_redirects=True).status_code == 200
    assert guarded.post(f"{HOME}/pause", headers={"Origin": SHOP}).status_code == 403
    assert guarded.post(f"{HOME}/pause", headers={"Origin": "http://localhost"}).status_code == 200
    guarded.post("/sign-out")
    assert guarded.get("/dashboard/").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": SHOP},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_sites_page_cannot_read_or_change_a_loopback_service(client, headers):
    for reply in (
        client.get(f"{HOME}/report", headers=headers),
        client.get("/dashboard/", headers=headers),
        client.post(f"{HOME}/restart", headers=headers),
    ):
        assert reply.status_code == 403
        assert "Access-Control-Allow-Origin" not in reply.headers
    assert client.get(f"{HOME}/state").json["run"] == 1


def test_pages_may_send_clicks_only_from_the_allowed_origins(guarded):
    for method in ("OPTIONS", "POST"):
        reply = guarded.open(
            f"{HOME}/events", method=method, json=click(), headers={"Origin": SHOP}
        )
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, SHOP)
    refused = guarded.post(f"{HOME}/events", json=click(), headers={"Origin": "https://x.example"})
    assert (refused.status_code, "allowed_origins" in refused.json["error"]) == (403, True)
