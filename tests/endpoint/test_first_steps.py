"""The dashboard's first steps for a team that keeps its own requests, on real engines."""

import pytest

from tests.endpoint.conftest import BEARER
from tests.endpoint.test_solr import solr  # noqa: F401
from tests.ui.test_states import commands_on, run_curl

RIVALS = {
    "opensearch": 'query.bool = { must = "{{original}}", should.match.name = "boot" }',
    "solr": 'boost = "sales"',
}


@pytest.mark.parametrize("kind", RIVALS)
def test_they_work_as_shown(kind, request, endpoint):
    rankers = f"rankers.a.patch = {{}}\nrankers.b.patch.{RIVALS[kind]}\n"
    client = endpoint(request.getfixturevalue(kind), rankers).app.test_client()

    def commands():
        return commands_on(client.get("/dashboard/experiments/home", headers=BEARER))

    search, click = commands()
    reply = run_curl(client, search)
    doc = reply["response"]["docs"][0]["id"] if kind == "solr" else reply["hits"]["hits"][0]["_id"]
    run_curl(
        client, click.replace("SEARCH_ID", reply["interleave"]["id"]).replace("RESULT_ID", doc)
    )
    assert commands() == []
