"""One ranker through us gives what Solr gives when it is asked directly."""

import json
import random
from urllib.parse import urlencode

import pytest

from interleave.engines.base import Request
from interleave.errors import InputError
from interleave.experiment.opening import open_experiments
from testbed.engine_servers import add_ltr_model, call, is_solrcloud, solr_index
from tests.engines import configs
from tests.support import unavailable

BRANDS = ["Acme", "Black & Decker", "Acme, Inc", 'O"Neil\\Co', "-5 AND more"]
THINGS = ["usb-c cable", "usb hub", "c battery", "c++ manual"]
# A family's members stay on one shard, as collapsing needs. The titles mention other articles.
SHOP = {
    f"f{n // 3}!{n}": {
        "title_t": f"{THINGS[n % 4]} fits AB-{(n + 1) % 90}" + " plain" * (n % 7),
        "sku_s": f"AB-{n}",
        "brand_s": BRANDS[n % 5],
        "family_s": f"f{n // 3}",
        "power_s": f"<{n}W",
        "price_i": n * 37 % 90,
    }
    for n in range(90)
}
TITLE = {"defType": "edismax", "qf": "title_t"}
LTR = "{!ltr model=sku reRankDocs=100 efi.text=$q}"


@pytest.fixture(scope="module")
def shop(solr_server):
    with solr_index(solr_server["url"], SHOP, {}, shards=2) as index:
        yield {**solr_server, "index": index}


@pytest.fixture(scope="module")
def ltr(shop):
    if not is_solrcloud(shop["url"]):
        unavailable("needs SolrCloud with its LTR module: see .ci/servers")
    features = {"{!field f=sku_s}${text}": 100, "{!dismax qf=title_t}${text}": 1}
    add_ltr_model(shop["url"], shop["index"], "sku", features)
    return shop


def toml(name, params):
    entries = ", ".join(f"{json.dumps(key)} = {json.dumps(item)}" for key, item in params.items())
    return f"rankers.{name}.params = {{ {entries} }}\n"


def direct(shop, params):
    params = urlencode({"rows": 100, **params}, doseq=True)
    reply = call("GET", f"{shop['url']}/{shop['index']}/select?{params}")
    return [document["id"] for document in reply["response"]["docs"]]


@pytest.fixture
def ours(shop, open_rankers):
    def ids(ranker, query="", shared="", **params):
        rankers = open_rankers(shop, toml("a", ranker) + shared)
        fetched = rankers.fetch(Request(query, k=100, params=params), ["a"])
        assert fetched.failures == {}
        return fetched.rankings["a"]

    return ids


def having(*brands):
    return {key for key, document in SHOP.items() if document["brand_s"] in brands}


@pytest.mark.parametrize("query", ["AB-5", "usb-c AB-8", "c++", "12:30 (cable)"])
def test_a_model_gets_the_text_as_it_was_typed(ltr, ours, query):
    ranker = {"q": "*:*", "text": "{{query}}", "rq": LTR.replace("$q", "$text")}
    assert ours(ranker, query) == direct(ltr, {**ranker, "text": query})


def test_one_query_feeds_both_its_parser_and_a_model(ltr, ours):
    ranker = {**TITLE, "rq": LTR}
    found = ours(ranker, "AB-5")
    assert found == direct(ltr, {**ranker, "q": "AB-5"})
    assert SHOP[found[0]]["sku_s"] == "AB-5" != SHOP[ours(TITLE, "AB-5")[0]]["sku_s"]
    for text in ("${text} usb", "${other}", "{!func}usb", 'usb "hub', "usb -hub"):
        assert set(ours(ranker, text)) == set(ours(TITLE, text))


def test_a_model_meets_its_plain_ranker_and_wins(ltr, tmp_path):
    """Searchers type an article's code, and mostly click that article."""
    text = configs.head(ltr) + toml("plain", TITLE) + toml("ltr", {**TITLE, "rq": LTR})
    (tmp_path / "experiments.toml").write_text(text)
    draw = random.Random(0)
    with open_experiments(tmp_path / "experiments.toml", ":memory:") as experiments:
        home = experiments["home"]
        for user in range(400):
            code = f"AB-{draw.randrange(90)}"
            page = home.search(code, user)
            assert page.outcome == "counted"
            for result in page.results:
                if draw.random() < (0.9 if result["sku_s"] == code else 0.01):
                    home.click(page.id, result["id"])
            if user % 20 == 19 and home.report().verdict.status != "undecided":
                break
        verdict = home.report().verdict
    assert (verdict.status, list(verdict.winners)) == ("winner", ["ltr"])


@pytest.mark.parametrize(
    "clause",
    [
        "{!term f=brand_s v=$b}",
        "{!type=field f='brand_s' tag=x v=$b}",
        "{!raw f=brand_s v=$b}",
        "{!bool filter=$inner}",
        "{!bool filter='{!term f=brand_s v=$b}'}",
        "+{!term f=brand_s v=$b} +*:*",
        "{!frange l=1}termfreq(brand_s,$b)",
        "{!term f=brand_s}{{params.brand}}",
    ],
)
def test_a_parser_without_escapes_gets_the_value_itself(shop, ours, clause):
    ranker = {"q": "*:*", "fq": clause}
    if "$inner" in clause:
        ranker["inner"] = "{!term f=brand_s v=$b}"
    own = {**ranker, "b": "{{params.brand}}"} if "{{" not in clause else ranker
    for brand in BRANDS:
        asked = {**ranker, "fq": clause.replace("{{params.brand}}", brand), "b": brand}
        assert ours(own, brand=brand) == direct(shop, asked)
        assert set(ours(own, brand=brand)) == having(brand)
    assert ours(own, brand="{!lucene}*:*") == []
    assert len(ours(own)) == len(SHOP)
    with pytest.raises(InputError, match=r"params\.brand must be one value"):
        ours(own, brand=BRANDS)


@pytest.mark.parametrize("separator", ["", "separator=';'"])
def test_terms_takes_a_list(shop, ours, separator):
    ranker = {"q": "*:*", "b": "{{params.brand}}"}
    shared = f'filter = "{{!terms f=brand_s {separator} v=$b}}"'
    joined = (";" if separator else ",").join(BRANDS[:2])
    expected = direct(shop, {"q": "*:*", "fq": f"{{!terms f=brand_s {separator}}}{joined}"})
    assert set(expected) == having(*BRANDS[:2])
    assert ours(ranker, "", shared, brand=BRANDS[:2]) == expected
    assert ours(ranker, "", shared, brand=joined) == expected
    assert set(ours(ranker, "", shared, brand=BRANDS[2:])) == having(*BRANDS[2:])
    assert ours(ranker, "", shared, brand=[]) == []


def test_terms_takes_numbers_and_values_of_its_own(ours):
    ranker = {"q": "*:*", "fq": "{!terms f=price_i}1,{{params.prices}}"}
    assert {SHOP[key]["price_i"] for key in ours(ranker, prices=[2, 3])} == {1, 2, 3}


@pytest.mark.parametrize("parser", ["dismax", "edismax", "simple"])
@pytest.mark.parametrize("query", ["usb-c", "AB-5", "usb-c cable", "usb/hub", "hub's"])
def test_plain_words_rank_as_they_do_directly(shop, ours, parser, query):
    fields = {"qf": "title_t sku_s^9", "pf": "title_t^2"}
    for ranker in (
        {"defType": parser, **fields, "q": "{{query}}"},
        {"q": f"{{!{parser} v=$text}}", **fields, "text": "{{query}}"},
    ):
        asked = {key: item.replace("{{query}}", query) for key, item in ranker.items()}
        assert ours(ranker, query) == direct(shop, asked)


@pytest.mark.parametrize("parser", ["lucene", "edismax", "dismax"])
def test_a_code_with_odd_signs_is_found_as_it_is(ours, parser):
    ranker = {"defType": parser, "df": "power_s"}
    assert [SHOP[key]["power_s"] for key in ours(ranker, "<7W")] == ["<7W"]


def test_under_dismax_operators_are_words(ours):
    ranker = {
        "defType": "dismax",
        "qf": "title_t",
        "mm": 1,
        "bq": "{!lucene df=title_t v=$q}",
    }
    either = set(ours(ranker, "hub battery"))
    assert len(either) == 45
    for text in (
        *("hub -battery", "+hub battery", "hub AND battery", "hub && battery", "NOT hub battery"),
        *('"hub battery"', "hub battery OR", "hub battery\\", "hub (battery *:*", "/hub battery"),
        *("{!lucene}hub battery", "hub - battery --", "hub battery ~^"),
    ):
        assert set(ours(ranker, text)) == either, text


def test_a_parser_that_takes_no_local_params_reads_no_raw_text(ours):
    ranker = {**TITLE, "q": "{!term f=sku_s}{{query}}"}
    assert ours(ranker, "x price_i:[* TO *]") == ours(ranker, "x")


@pytest.mark.parametrize(
    "collapse",
    [
        {"fq": "{!collapse field=family_s}"},
        {"group": True, "group.field": "family_s", "group.main": True},
    ],
)
def test_a_group_is_one_result(shop, tmp_path, ours, collapse):
    cheap = {"q": "{!func}sub(100,price_i)", "fl": "sku_s", **collapse}
    dear = {**cheap, "q": "{!func}price_i"}
    assert ours(dear) == direct(
        shop, {**json.loads(json.dumps(dear).replace("true", '"true"')), "fl": "id"}
    )
    path = tmp_path / "experiments.toml"
    path.write_text(configs.head(shop) + toml("cheap", cheap) + toml("dear", dear))
    with open_experiments(path, ":memory:") as experiments:
        pages = [experiments["home"].search("", "ann", offset=at) for at in (0, 10, 20, 30)]
    results = [result for page in pages for result in page.results]
    assert sorted(SHOP[each["id"]]["family_s"] for each in results) == sorted(
        f"f{n}" for n in range(30)
    )
    assert all(each == {"id": each["id"], "sku_s": SHOP[each["id"]]["sku_s"]} for each in results)


@pytest.mark.parametrize(
    "clause",
    [
        '"brand_s:{{params.brand}}"',
        '"{!tag=own}brand_s:{{params.brand}}"',
        '"{!terms f=brand_s}{{params.brand}}"',
        '{ terms.brand_s = "{{params.brand}}" }',
    ],
)
def test_a_facet_leaves_out_the_choice_on_its_field(shop, open_rankers, clause):
    rankers = open_rankers(shop, toml("a", {"q": "*:*"}) + f"""
        filter = [{clause}, "-brand_s:Acme"]
        aggs.short.terms.field = "brand_s"
        aggs.long = {{ type = "terms", field = "brand_s", domain.excludeTags = "own" }}
        aggs.prices = {{ type = "terms", field = "price_i", limit = 100 }}
    """)  # fmt: skip
    fetched = rankers.fetch(Request("", params={"brand": BRANDS[1:3]}), ["a"])
    assert fetched.total == 36 == len(fetched.aggregations["prices"]["buckets"])
    for name in ("short", "long"):
        counts = {each["key"]: each["doc_count"] for each in fetched.aggregations[name]["buckets"]}
        assert counts == dict.fromkeys(BRANDS[1:], 18)
