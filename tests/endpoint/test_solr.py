"""The endpoint beside a real Solr: what differs from Solr's own reply, and what not."""

from unittest.mock import Mock
from urllib.parse import urlencode

import pytest
import urllib3

from testbed import products as catalogue
from testbed.products import products
from tests.endpoint.conftest import TOKEN
from tests.engines.conftest import _server

CURRENT = "rankers.current.patch = {}\n"
POPULAR = 'rankers.popular.patch.boost = "sales"\n'
# It finds more than the control does, and asks for all that could give it away.
WIDER = """
[experiments.home.rankers.wider.patch]
q = "{{original}} winter"
qf = "{{original.qf}} description^9"
mm = 1
fq = ["{{original.fq}}", "-colour:green"]
fl = "*,[explain]"
hl.fl = "colour"
"""
PLAIN = {"q": "trail shoe", "defType": "edismax", "qf": "name", "mm": "100%"}
FILTERS = ["in_stock:true", "{!tag=b}brand:(Acme Bolt Crest)"]
RICH = {
    **PLAIN,
    "fq": FILTERS,
    "fl": "id,name,score",
    "facet": "true",
    "facet.field": "{!ex=b}brand",
    "json.facet": "{most: 'max(sales)'}",
    "hl": "true",
    "hl.fl": "name,description",
}
GROUPED = {**RICH, "fq": [*FILTERS, "{!collapse field=model}"], "expand": "true"}
AS_ONE_LIST = {"group": "true", "group.field": "model", "group.main": "true"}


@pytest.fixture(scope="module")
def solr():
    url = _server("SOLR")
    with catalogue.in_solr(url) as index:
        yield {"kind": "solr", "url": url, "index": index, "timeout_ms": 60_000}


def direct(solr, params, **options):
    address = f"{solr['url']}/{solr['index']}/select?{urlencode(params, True)}"
    return urllib3.request("POST" if options else "GET", address, retries=False, **options)


def via(home, solr, params, user="ann", method="GET", **options):
    path = f"{solr['index']}/select?{urlencode(params, True)}"
    return home.open(path, user, method, **options)


def blind(node):
    """Without what the endpoint says that it changes."""
    if isinstance(node, list):
        return [blind(item) for item in node]
    if not isinstance(node, dict):
        return node
    hidden = ("score", "maxScore", "QTime", "interleave")
    return {key: blind(item) for key, item in node.items() if key not in hidden}


def ids(reply):
    return [doc["id"] for doc in reply["response"]["docs"]]


@pytest.mark.parametrize(
    "params",
    [
        RICH,
        {**RICH, "start": 4, "rows": 5, "sort": "score desc"},
        {**GROUPED, "q": "shoe"},
        {**GROUPED, "q": "shoe", "start": 10, "fl": "name", "omitHeader": "true"},
        {**RICH, "defType": "dismax", "start": 3, "json.nl": "map"},
        {**RICH, "q": "nothing"},
        {**RICH, "fl": ""},
        {**GROUPED, "start": 900},
        {**RICH, "mlt": "true", "mlt.fl": "description", "mlt.mindf": 1, "start": 3},
        {**RICH, **AS_ONE_LIST},
        {**RICH, **AS_ONE_LIST, "start": 2, "rows": 3},
        {"q": "{!edismax qf=name v=$text}", "text": "boot", "echoParams": "none"},
    ],
)
def test_equal_rankers_give_solrs_own_reply(endpoint, solr, params):
    home = endpoint(solr, CURRENT + "rankers.same.patch.q = '{{original}}'")
    reply = via(home, solr, params).json
    assert blind(reply) == blind(direct(solr, params).json())
    assert home.logged(reply).get("query") == params.get("text", params["q"])


def test_a_form_and_the_json_api_are_the_same_search(endpoint, solr):
    home = endpoint(solr, CURRENT + POPULAR)
    first = via(home, solr, {**PLAIN, "fq": FILTERS, "rows": 5}).json
    path, form = f"solr/{solr['index']}/select/", {**PLAIN, "fq": FILTERS, "rows": 5}
    assert ids(home.open(path, "ann", data=form, headers={}, auth=("", TOKEN)).json) == ids(first)
    params = {name: value for name, value in PLAIN.items() if name != "q"}
    body = {"query": PLAIN["q"], "filter": FILTERS, "limit": 5, "params": params}
    body["facet"] = {"brands": {"type": "terms", "field": "brand"}}
    reply = via(home, solr, {}, method="POST", json=body).json
    assert (ids(reply), home.searches) == (ids(first), 1)
    assert reply["facets"] == direct(solr, {}, json=body).json()["facets"]


def test_the_address_and_the_json_combine_as_in_solr(endpoint, solr):
    home = endpoint(solr, CURRENT)
    params = {"q": "name:boot", "rows": 3, "fq": "colour:red", "fl": "id", "df": "name"}
    body = {"query": "shoe", "limit": 7, "filter": "brand:Acme", "params": {"df": "description"}}
    reply = via(home, solr, params, method="POST", json=body).json
    assert reply["response"] == direct(solr, params, json=body).json()["response"]


@pytest.mark.parametrize("rival", [POPULAR, WIDER], ids=["popular", "wider"])
def test_every_document_is_shown_as_the_control_would_show_it(endpoint, solr, rival):
    home, own = endpoint(solr, CURRENT + rival), direct(solr, {**RICH, "rows": 300}).json()
    marked = direct(solr, {**RICH, "q": "*:*", "hl.q": RICH["q"], "rows": 300}).json()
    seen = []
    for start in (0, 6):
        reply = via(home, solr, {**RICH, "start": start, "rows": 6, "debug": "all"}).json
        assert reply.keys() == {*own, "interleave"}
        assert (reply["facet_counts"], reply["facets"]) == (own["facet_counts"], own["facets"])
        assert reply["response"]["docs"] == [
            {"id": key, "name": products()[key]["name"], "score": 1 / (position + 1)}
            for position, key in enumerate(ids(reply), start)
        ]
        assert list(reply["highlighting"]) == ids(reply)
        assert reply["highlighting"].items() <= marked["highlighting"].items()
        assert "winter" not in str(reply["responseHeader"])
        seen += ids(reply)
    assert len(set(seen)) == 12
    assert all(products()[key]["in_stock"] and products()[key]["brand"] != "Dune" for key in seen)
    assert set(home.logged(reply)["teams"]) > {"current"}
    assert rival is not WIDER or set(seen) - set(ids(own))


@pytest.mark.parametrize(
    ("rival", "calls"),
    [(POPULAR, 2), ('rankers.b.patch = { bq = "name:boot^9", pf = "description" }', 2), (WIDER, 3)],
    ids=["boost", "phrases", "wider"],
)
def test_a_patch_that_only_orders_needs_no_call_for_highlights(
    endpoint, solr, monkeypatch, rival, calls
):
    home, params = endpoint(solr, CURRENT + rival), {**RICH, "mm": 1}
    client = home.experiment.patches.client
    monkeypatch.setattr(client, "send", Mock(wraps=client.send))
    reply = via(home, solr, params).json
    own = direct(solr, {**params, "q": "*:*", "hl.q": RICH["q"], "rows": 300}).json()
    assert reply["highlighting"] == {key: own["highlighting"][key] for key in ids(reply)}
    assert (ids(reply) != ids(direct(solr, params).json()), client.send.call_count) == (True, calls)


def test_groups_in_one_list_come_once(endpoint, solr):
    home, params = endpoint(solr, CURRENT + POPULAR), {**RICH, **AS_ONE_LIST, "q": "shoe"}
    pages = [via(home, solr, {**params, "start": at, "rows": 8}).json for at in (0, 8, 16)]
    models = {products()[key]["model"] for page in pages for key in ids(page)}
    assert (len(models), home.searches) == (24, 1)


def test_a_group_comes_once_and_is_expanded_without_its_head(endpoint, solr):
    home, params = endpoint(solr, CURRENT + POPULAR), {**GROUPED, "q": "shoe", "rows": 8}
    models = []
    for start in (0, 8, 16):
        reply = via(home, solr, {**params, "start": start}, user=None).json
        for head in ids(reply):
            models.append(model := products()[head]["model"])
            others = {key for key, p in products().items() if p["model"] == model and p["in_stock"]}
            listed = reply["expanded"].get(model, {"docs": []})["docs"]
            assert {doc["id"] for doc in listed} == others - {head}
            assert [doc["score"] for doc in listed] == [1, 0.5][: len(listed)]
    assert (len(set(models)), home.searches) == (24, 1)


def test_the_facets_are_of_what_is_shown_when_the_control_finds_nothing(endpoint, solr):
    reply = via(endpoint(solr, CURRENT + WIDER), solr, {**RICH, "q": "zzz"}).json
    assert reply["facets"]["count"] == reply["response"]["numFound"] > len(ids(reply)) == 10
    assert "<em>" not in str(reply["highlighting"])


@pytest.mark.parametrize(
    "params",
    [
        {**RICH, "sort": "sales desc"},
        {**RICH, "sort": "score desc,id asc", "cursorMark": "*"},
        {**RICH, "rows": 0},
        {**RICH, "group": "true", "group.field": "model"},
        {**RICH, "expand": "true", "expand.field": "model", "start": 2},
        {**RICH, "fl": "id,[explain]"},
        {**RICH, "fl": "id,by:query({!edismax v=$q})"},
        {**RICH, "wt": "xml", "omitHeader": "true"},
        {**RICH, "json.limit": 3},
        {**RICH, "qf": "nowhere"},
        {**RICH, "facet.field": "nowhere"},
        {"q": 'name:"trail'},
        {**RICH, "rows": "many"},
    ],
)
def test_what_cannot_be_merged_and_errors_come_as_they_are(endpoint, solr, params):
    home, own = endpoint(solr, CURRENT + POPULAR), direct(solr, params)
    reply = via(home, solr, params)
    assert (reply.status_code, reply.content_type) == (own.status, own.headers["content-type"])
    assert reply.data == own.data or blind(reply.json) == blind(own.json())
    assert (b"interleave" in reply.data, home.searches) == (False, 0)


def test_a_searchers_text_expands_no_macro(endpoint, solr):
    params = {"q": "${secret}", "secret": "shoe", "defType": "edismax", "qf": "name"}
    assert ids(direct(solr, params).json())
    assert ids(via(endpoint(solr, CURRENT + POPULAR), solr, params).json) == []


def test_a_preview_patches_the_request_that_it_is_given(endpoint, solr):
    experiment = endpoint(solr, CURRENT + POPULAR).experiment
    context = {"request": {**RICH, "q": "{{query}}"}}
    fetched = experiment.preview(RICH["q"], ["current", "popular"], context=context)
    for name, patch in (("current", {}), ("popular", {"boost": "sales"})):
        own = direct(solr, RICH | patch).json()
        assert fetched.rankings[name] == ids(own)
        assert fetched.fields[ids(own)[0]] == {"name": own["response"]["docs"][0]["name"]}
