"""The shop of docs/endpoint.md, as it is printed, on `interleave serve` and a real OpenSearch."""

import random
import re

import pytest

from testbed.commands import bearer, running
from testbed.engine_servers import call
from testbed.products import BRANDS, KINDS, STYLES, products
from tests.support import ROOT

GUIDE = (ROOT / "docs" / "endpoint.md").read_text()


def printed(language, index):
    block = re.search(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[1]
    return block.replace('"products"', f'"{index}"')


@pytest.fixture(scope="module")
def shop(opensearch):
    pytest.importorskip("opensearchpy")
    names = {}
    exec(printed("python", opensearch["index"]), names)
    return names


@pytest.fixture(scope="module")
def service(opensearch, tmp_path_factory):
    config = tmp_path_factory.mktemp("shop") / "experiments.toml"
    text = printed("toml", opensearch["index"])
    patient = f'"{opensearch["url"]}"\ntimeout_ms = 60000'
    config.write_text(text.replace('"http://localhost:9200"', patient))
    with running("serve", config, "--workers", 1) as (url, _):
        yield f"{url}/v1/experiments/home", bearer(config)


@pytest.fixture(scope="module")
def client(shop, service):
    home, headers = service
    return shop["connect"](f"{home}/engine", headers["Authorization"].split()[1])


def test_three_pages_hold_what_the_engine_itself_shows(shop, client, opensearch):
    direct, brands = shop["connect"](opensearch["url"], "none"), BRANDS[:3]
    own = [shop["search"](direct, "ann", "trail shoe", brands, page) for page in range(8)]
    tiles = {tile["id"].split("-")[0]: tile for page in own for tile in page["tiles"]}
    pages = [shop["search"](client, "ann", "trail shoe", brands, page) for page in range(3)]

    shown = [tile for page in pages for tile in page["tiles"]]
    assert len({products()[tile["id"]]["model"] for tile in shown}) == 36
    assert [tile["id"] for tile in shown[:12]] != [tile["id"] for tile in own[0]["tiles"]]
    for tile in shown:
        product = products()[tile["id"]]
        assert (product["in_stock"], product["brand"] in brands) == (True, True)
        assert tile == {**tiles[product["model"]], "id": tile["id"]}
    assert len({page["search"] for page in pages}) == 1
    assert [page["brands"] for page in pages] == [own[0]["brands"]] * 3
    assert own[0]["brands"].keys() == set(BRANDS)


def test_shoppers_who_like_best_sellers_choose_the_ranker_that_knows_them(shop, client, service):
    (home, headers), draw = service, random.Random(0)
    for user in range(400):
        text = f"{draw.choice(STYLES)} {draw.choice(KINDS)}"
        page = shop["search"](client, f"u{user}", text, draw.sample(BRANDS, draw.choice((0, 3))))
        liked = [t["id"] for t in page["tiles"] if products()[t["id"]]["sales"] > 700]
        clicks = [{"type": "click", "search": page["search"], "doc": doc} for doc in liked]
        call("POST", f"{home}/events", clicks or {"type": "shown", "search": "-", "docs": []})
        if user % 10 == 9:
            report = call("GET", f"{home}/report", headers=headers)
            if report["verdict"]["status"] != "undecided":
                break
    assert (report["verdict"]["status"], report["verdict"]["winners"]) == ("winner", ["popular"])
    logged = call("GET", f"{home}/searches/{page['search']}", headers=headers)["search"]
    assert (logged["query"], logged["user"]) == (text, f"u{user}")
