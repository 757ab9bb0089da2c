"""A search and a click go one way, through the files that docs/architecture.md names, in order."""

import re
import sys
import threading
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import pytest

import interleave
from interleave.service.app import create_app
from tests.support import ROOT

PACKAGE = f"{Path(interleave.__file__).parent}/"
LISTS = {"a": list("abcdefghij"), "b": list("bcadefghji"), "c": list("cabdefghij")}


def documented(heading):
    text = (ROOT / "docs" / "architecture.md").read_text()
    section = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return list(dict.fromkeys(re.findall(r"`([\w/]+\.py)`", section)))


def files_on_the_stack(frame):
    """From the innermost outwards."""
    files = []
    while frame:
        files.append(frame.f_code.co_filename)
        frame = frame.f_back
    ours = (file.removeprefix(PACKAGE) for file in files if file.startswith(PACKAGE))
    return [file for file, _ in groupby(ours)]


@pytest.fixture
def traced(tmp_path, monkeypatch):
    """Opens an experiment, and gives a function that posts to it.

    That gives the reply and the files entered, and fails if one was called back into.
    """
    stacks = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            stacks.append(files_on_the_stack(frame))

    def traced(rankers):
        home = opened.enter_context(interleave.Experiment("home", rankers, store=tmp_path / "s.db"))
        client = create_app({"home": home}, None, []).test_client()
        home.interleave("first", {name: LISTS[name] for name in rankers}, "first")

        def post(call, **body):
            stacks.clear()
            sys.setprofile(note)
            try:
                reply = client.post(f"/v1/experiments/home/{call}", json=body).json
            finally:
                sys.setprofile(None)
            assert [stack for stack in stacks if len(set(stack)) < len(stack)] == []
            return reply, list(dict.fromkeys(stack[0] for stack in stacks))

        return post

    # The fold is no part of a request, and what it finds would send the policy down other paths.
    monkeypatch.setattr("interleave.stores.follower.Follower._follow", lambda *_: None)
    threading.setprofile(note)
    try:
        with ExitStack() as opened:
            yield traced
    finally:
        threading.setprofile(None)


def test_a_search_and_a_click_take_the_documented_paths(traced):
    post = traced(list(LISTS))
    page, files = post("interleave", query="q", user="u", rankings=LISTS)
    assert files == documented("The path of a search")
    _, files = post("events", type="click", search=page["id"], doc="a")
    assert files == documented("The path of a click")


def test_a_search_between_two_rankers_needs_no_policy(traced):
    post = traced({name: lambda _, name=name: LISTS[name] for name in "ab"})
    page, files = post("search", query="q", user="u")
    assert len(page["results"]) == 10
    assert not [file for file in files if file.startswith("policies/")]
