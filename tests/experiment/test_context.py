import json

import pytest

from interleave import InputError
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from testbed.engine_servers import serving


def test_context_reaches_rankers_and_leaves_a_repeat_a_repeat(make):
    heard = []

    def listening(request):
        heard.append(request.context)
        return ["x", "y"]

    home = make({"a": listening, "b": ["y", "x"]})
    first = home.search("q", "u", context={"city": "Oslo"})
    assert home.search("q", "u", context={"city": "Rome"}).id == first.id
    assert home.search("q", "u", params={"city": "Rome"}).id != first.id
    home.preview("q", ["a"], context={"city": "Bern"})
    assert heard == [{"city": "Oslo"}, {"city": "Rome"}, {}, {"city": "Bern"}]
    assert home.report().searches == 2
    assert b"Oslo" not in b"".join(home.export())
    with pytest.raises(InputError, match="context"):
        home.search("q", context="Oslo")


def test_context_goes_over_http_into_templates_and_to_endpoints(tmp_path):
    with serving(lambda call: call.reply(["x", "y"])) as server:
        (tmp_path / "home.toml").write_text(
            f'engines.own = {{ kind = "http", url = "{server.url}", timeout_ms = 30000 }}\n'
            """[experiments.home]
            engine = "own"
            rankers = { a = {}, b.body = { ranker = "b", near = "{{context.city}}" } }"""
        )
        with open_experiments(tmp_path / "home.toml", ":memory:") as experiments:
            client = create_app(experiments, None, []).test_client()
            asked = {"query": "q", "user": "u", "context": {"city": "Oslo"}}
            assert client.post("/v1/experiments/home/search", json=asked).status_code == 200
    sent = {body["ranker"]: body for body in (json.loads(seen[2]) for seen in server.seen)}
    assert (sent["a"]["context"], sent["a"]["params"]) == ({"city": "Oslo"}, {})
    assert sent["b"] == {"ranker": "b", "near": "Oslo"}
