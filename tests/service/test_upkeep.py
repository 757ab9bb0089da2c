"""Forgetting and excluding users over HTTP, and what the probe says of the store."""

import json
from urllib.parse import quote

import pytest

from interleave import Experiment
from interleave.service import app
from tests.service.traffic import LISTS
from tests.support import eventually

HOME = "/v1/experiments/home"
BEARER = {"Authorization": "Bearer s3cret"}


@pytest.mark.parametrize("user", ["ann", "/a//é+?=/"])
def test_a_user_is_forgotten_even_where_the_config_no_longer_looks(shared_store, user):
    with (
        Experiment("home", ["a", "b"], store=shared_store) as home,
        Experiment("gone", ["a", "b"], store=shared_store) as gone,
    ):
        for experiment in home, gone:
            experiment.interleave("a secret", LISTS, user)
        client = app.create_app({"home": home}, "s3cret", store=shared_store).test_client()
        reply = client.delete(f"/v1/users/{quote(user, safe='')}", headers=BEARER)
        assert reply.json == {"searches": 2, "experiments": {"gone": 1, "home": 1}}
        assert b"secret" not in b"".join([*home.export(), *gone.export()])


def test_users_are_excluded_and_forgotten_in_memory():
    home = Experiment("home", ["a", "b"])
    for user in "ann", "bot", 7:
        home.click(home.interleave("q", LISTS, user).id, "a0")
    client = app.create_app({"home": home}).test_client()
    assert client.post(f"{HOME}/exclude", json={"users": "bot"}).status_code == 400
    assert client.post(f"{HOME}/exclude", json={"users": ["bot", 7]}).json == {"excluded": 2}
    controls = [event for event in map(json.loads, home.export()) if event["type"] == "control"]
    assert [event["user"] for event in controls] == ["bot", "7"]
    assert client.delete("/v1/users/ann").json["searches"] == 1


def test_a_deleted_store_turns_health_red_while_searches_are_served(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "_PROBE_SECONDS", 0.2)
    with Experiment("home", ["a", "b"], store=tmp_path / "store.db") as home:
        client = app.create_app({"home": home}).test_client()
        eventually(lambda: client.get("/healthz").json["store"] == "up")
        search = home.interleave("q", LISTS).id
        for file in tmp_path.iterdir():
            file.unlink()
        eventually(lambda: client.get("/healthz").json == {"status": "degraded", "store": "down"})
        assert client.get("/healthz").status_code == 200
        assert "interleave_store_up 0.0" in client.get("/metrics").text
        body = {"query": "q", "rankings": LISTS}
        assert client.post(f"{HOME}/interleave", json=body).json["docs"]
        click = {"type": "click", "search": search, "doc": "a0"}
        assert client.post(f"{HOME}/events", json=click).status_code == 503
