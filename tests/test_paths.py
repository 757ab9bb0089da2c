"""docs/architecture.md names the files that a search and a click pass through, in order."""

import re
import sys
import threading
from pathlib import Path

import pytest

import interleave
from interleave.service.app import create_app
from tests.support import ROOT

PACKAGE = f"{Path(interleave.__file__).parent}/"
LISTS = {"a": list("abcdefghij"), "b": list("bcadefghji")}


def documented(heading):
    text = (ROOT / "docs" / "architecture.md").read_text()
    section = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return list(dict.fromkeys(re.findall(r"`([\w/]+\.py)`", section)))


@pytest.fixture
def post(tmp_path, monkeypatch):
    """Sends a request, and gives its reply and the files that it entered."""
    entered = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            entered.append(frame.f_code.co_filename.removeprefix(PACKAGE))

    def post(call, **body):
        entered.clear()
        sys.setprofile(note)
        try:
            reply = client.post(f"/v1/experiments/home/{call}", json=body).json
        finally:
            sys.setprofile(None)
        return reply, list(dict.fromkeys(entered))

    # The fold is no part of a request, and what it finds would send the policy down other paths.
    monkeypatch.setattr("interleave.stores.follower.Follower._follow", lambda *_: None)
    threading.setprofile(note)
    try:
        with interleave.Experiment("home", list(LISTS), store=tmp_path / "store.db") as home:
            client = create_app({"home": home}, None, []).test_client()
            post("interleave", query="first", user="first", rankings=LISTS)
            yield post
    finally:
        threading.setprofile(None)


def test_a_search_and_a_click_take_the_documented_paths(post):
    page, files = post("interleave", query="q", user="u", rankings=LISTS)
    assert files == documented("The path of a search")
    _, files = post("events", type="click", search=page["id"], doc="a")
    assert files == documented("The path of a click")
