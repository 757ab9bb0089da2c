import gzip
import re

import pytest

from interleave.engines.base import Request
from interleave.engines.embedded.catalogue import read_catalogue
from interleave.errors import InputError
from testbed.engine_servers import films

SHOP = """id,name,about,price,zip
007,Red shoes,"For running, on roads",59.5,01234
7,Running socks,Red wool,4,10115
k1,千と千尋の神隠し,Café crème,,20095
"""
NAME = 'rankers.a.fields = ["name"]\n'


@pytest.fixture
def shop(tmp_path, open_rankers):
    def opened(text, content=SHOP, name="shop.csv", **settings):
        (tmp_path / name).write_text(content, encoding="utf-8")
        rankers = open_rankers({"kind": "embedded", "path": name}, text, **settings)
        return lambda query, **more: rankers.fetch(Request(query, **more), ["a"]).rankings["a"]

    return opened


def test_the_catalogue_holds_every_film():
    assert len(films()) == 17_472
    assert films()["Q595"]["title"] == "The Intouchables"


def test_field_weights_set_the_order(shop):
    assert shop("rankers.a.fields = { name = 5, about = 1 }")("red") == ["007", "7"]
    assert shop("rankers.a.fields = { name = 1, about = 5 }")("red") == ["7", "007"]


def test_a_boost_favours_larger_numbers_and_keeps_documents_without_one(shop):
    search = shop('rankers.a = { fields = { name = 1, about = 2 }, boost = "price" }')
    assert search("red") == ["007", "7"]
    assert search("") == ["007", "7", "k1"]


def test_fuzziness_forgives_typos_in_longer_words(shop):
    assert shop(NAME)("shoos") == []
    search = shop(NAME + "rankers.a.fuzziness = 2")
    assert search("shoos") == ["007"]
    assert search("runnninng") == ["7"]
    assert search("rad") == []


def test_operator_and_needs_every_word_in_some_field(shop):
    search = shop('rankers.a = { fields = ["name", "about"], operator = "and" }')
    assert search("red roads") == ["007"]


@pytest.mark.parametrize("query", ["千尋", "CAFE", "cre\u0300me", "\uff43\uff41\uff46\uff45"])
def test_script_case_and_accents_do_not_hide_a_match(shop, query):
    assert shop('rankers.a.fields = ["name", "about"]')(query) == ["k1"]


def test_ordinary_punctuation_finds_the_film(embedded, open_rankers):
    rankers = open_rankers(embedded, 'rankers.a.fields = ["title"]')
    titles = dict.fromkeys(["ocean's eleven", "oceans eleven"], "Ocean's Eleven")
    for query, title in (titles | {'"spider-man': "Spider-Man"}).items():
        (key,) = rankers.fetch(Request(query, k=1), ["a"]).rankings["a"]
        assert films()[key]["title"] == title


def test_an_apostrophe_may_be_typed_or_left_out_and_makes_no_word(shop):
    content = "id,name\n1,Men's hat\n2,Hat size S\n3,L\u2019Oréal hat\n4,Hat for men\n"
    search = shop(NAME + 'rankers.a.operator = "and"', content)
    assert search("s") == ["2"]
    assert search("mens hat") == ["1"]
    assert search("men's hat") == search("men\u2019s") == ["1", "4"]
    assert search("loreal") == search("l'oreal") == search("oreal") == ["3"]


def test_a_csv_column_is_numeric_only_if_nothing_is_lost(tmp_path):
    (tmp_path / "shop.csv").write_text(SHOP, encoding="utf-8")
    shoes, socks, _ = read_catalogue(tmp_path / "shop.csv", "id").values()
    assert (shoes["price"], socks["price"], socks["zip"]) == (59.5, 4, "10115")


def test_a_csv_as_a_spreadsheet_saves_it_gives_the_same_catalogue(tmp_path, shop):
    saved = "\ufeffOur shop\r\n\r\nID;Name;Price\r\n1;Red shoes;59,5\r\n;;\r\n2;Red socks;4\r\n"
    (tmp_path / "saved.csv.gz").write_bytes(gzip.compress(saved.encode()))
    assert read_catalogue(tmp_path / "saved.csv.gz", "id") == {
        "1": {"Name": "Red shoes", "Price": 59.5},
        "2": {"Name": "Red socks", "Price": 4},
    }
    assert shop(NAME, saved)("red", sort="price") == ["2", "1"]


@pytest.mark.parametrize("odd", ["1.500", "1,500", "1 500", "$15"])
def test_a_doubtful_number_is_never_guessed_at(shop, odd):
    content = f"id;name;stock\n1;a;9\n2;a;{odd}\n3;a;10\n"
    assert shop(NAME, content.replace(odd, "n/a"))("a", sort="stock") == ["1", "3", "2"]
    with pytest.raises(InputError, match=f"sort: 'stock' holds the text '{re.escape(odd)}'"):
        shop(NAME, content)("a", sort="stock")


def test_json_lines_may_hold_anything(shop):
    lines = """{"sku": 1, "id": "x", "name": ["Red", 5, null], "a.b": true, "-c": {"d": 1}}

    {"sku": "2", "name": "Red", "a.b": false, "huge": 1e308, "big": 123456789012345678901234567890}
    """
    text = NAME + 'filter.term."a.b" = "{{params.on}}"'
    search = shop(text, lines, "shop.jsonl", id_field="sku")
    assert search("red", params={"on": True}) == search("5") == ["1"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "sku,name\n1,a\n", "id_field: unknown column 'id'"),
        ("a.csv", "id,name\n1,a\n1,b\n", "line 3: the id '1' was used before"),
        ("a.csv", "id,name\n1,a\n,b\n", "line 3: no text or whole number in 'id'"),
        ("a.csv", "id,name\n1,a\n2,b\n3,c,d\n", "line 4: 3 cells under 2"),
        ("a.csv", "id,name,name\n1,a,b\n", "two columns"),
        ("a.csv", "id,name\n", "holds no documents"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"id": 1}\n{"id": 2\n', "line 2: each line must be one JSON object"),
        ("a.json", '[{"id": 1}]', "line 1: each line must be one JSON object"),
    ],
)
def test_a_bad_catalogue_is_named_with_its_line(shop, name, content, message):
    with pytest.raises(InputError, match=rf"^engines\.main: .*{name}.*{message}"):
        shop(NAME, content, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rankers.a.fields = ["nmae"]', r"rankers\.a: unknown field 'nmae'; did you mean 'name'"),
        ("rankers.a.fields = []", "at least one field"),
        ("rankers.a.fields.name = -1", r"rankers\.a\.fields"),
        (NAME + "rankers.a.fuzziness = 3", r"rankers\.a\.fuzziness"),
        (NAME + 'rankers.a.boost = "zip"', "holds the text '01234'; write plain numbers"),
        (NAME + 'filter = [{ match.name = "a" }]', r"home\.filter: .*a clause is"),
        (NAME + 'filter = [{ term.prize = "a" }]', r"home\.filter: unknown field 'prize'"),
        (NAME + 'aggs.a.trems.field = "zip"', r"home\.aggs: "),
    ],
)
def test_a_bad_ranker_is_named_with_its_key(shop, text, message):
    with pytest.raises(InputError, match=message):
        shop(text)


def test_a_filter_on_the_user_holds_for_an_anonymous_searcher(shop):
    search = shop(NAME + 'filter.term.zip = "{{user}}"')
    assert (search("", user="10115"), search("")) == (["7"], [])


@pytest.mark.parametrize("last", ["Total,,5", ",Total,5\n,Sum,5", 'Grand total:,,"$1,205.50"'])
def test_a_row_of_totals_is_no_document(tmp_path, last):
    path = tmp_path / "shop.csv"
    path.write_text(f"id,title,price\np1,Total,2\np2,Hat,3\n{last}\n")
    assert list(read_catalogue(path, "id")) == ["p1", "p2"]


def test_a_last_product_may_be_called_total(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("title,id,price\nHat,1,3\nTotal,2,3\n")
    assert list(read_catalogue(path, "id")) == ["1", "2"]
