import random
from statistics import fmean, stdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interleave import Experiment, InputError, replay
from interleave.service.app import create_app
from tests.experiment.conftest import LISTS
from tests.verdicts.reading import assert_gives_the_live_report, exported

METHODS = ["competitive-blocks", "competitive-pairs", "team-draft"]
PINS = {0: "ad", 3: "a1", 12: "b0"}  # of nobody's list; of a's; of b's, and on the next page


def organic(docs, pins=PINS):
    return [doc for doc in docs if doc not in pins.values()]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("enrol", [True, False])
def test_pins_hold_their_positions_and_the_rest_is_the_page_without_them(make, method, enrol):
    home = make(method=method)
    first = home.search("q", "u", pinned=PINS, enrol=enrol)
    second = home.search("q", "u", pinned=PINS, enrol=enrol, offset=10, search=first.id)
    docs, teams = first.docs + second.docs, first.teams + second.teams
    assert {at: docs[at] for at in PINS} == PINS
    assert [teams[at] for at in PINS] == [None] * 3
    bare = make({name: organic(ids) for name, ids in LISTS.items()}, method=method)
    assert organic(docs) == bare.search("q", "u", k=17, enrol=enrol).docs
    again = home.search("q", "u", pinned=PINS, enrol=enrol)
    assert (again.docs, again.id == first.id) == (first.docs, enrol)


def test_a_later_page_keeps_the_pins_or_brings_others_that_were_not_shown(make):
    home = make()
    first = home.search("q", "u", pinned=PINS)
    assert home.search("q", "u", offset=10).docs[2] == "b0"
    third = home.search("q", "u", offset=20, pinned={20: "ad", 21: first.docs[1], 22: "a30"})
    assert (third.docs[2], len(third.docs), set(third.docs) & set(first.docs)) == ("a30", 10, set())
    assert "a30" not in home.search("q", "u", offset=30, k=60, pinned={}).docs


def test_a_repeat_is_a_new_search_only_if_it_pins_or_frees_a_listed_result(make):
    home = make()
    first = home.search("q", "u", pinned={0: "ad-1"})
    rotated = home.search("q", "u", pinned={0: "ad-2"})
    assert (rotated.id, rotated.docs) == (first.id, ["ad-2", *first.docs[1:]])
    assert home.search("q", "u").docs[:9] == first.docs[1:]
    home.click(first.id, "ad-2")
    assert home.tallies().count("strays") == 0
    pinning = home.search("q", "u", pinned={0: "a0"})
    freeing = home.search("q", "u")
    assert len({first.id, pinning.id, freeing.id}) == 3
    assert (pinning.teams[0], freeing.teams[freeing.docs.index("a0")]) == (None, "a")


@settings(max_examples=30)
@given(
    st.dictionaries(st.integers(0, 24), st.integers(0, 30), max_size=6),
    st.permutations(range(25)),
    st.permutations(range(4)),
    st.sampled_from([1, 2, 6]),
)
def test_pages_in_any_order_repeat_nothing_and_skip_nothing(pins, shuffled, order, k):
    pins = {at: doc for doc, at in {doc: at for at, doc in pins.items()}.items()}
    lists = {"a": list(range(25)), "b": list(shuffled)}
    with Experiment("home", list(lists), seed=0) as home:

        def page(number, k=k):
            return home.interleave("q", lists, "u", k=k, offset=number * k, pinned=pins).docs

        pages = {number: page(number) for number in (0, *order)}
        docs = [doc for number in range(4) for doc in pages[number]]
        assert all(docs[at] == doc for at, doc in pins.items() if at < min(4 * k, 19))
        rest = home.interleave("q", lists, "u", k=40, offset=4 * k, pinned=pins).docs
    assert sorted(docs + rest) == sorted({*range(25), *pins.values()})


def test_a_pin_follows_the_last_result_and_is_not_shown_again(make):
    home = make({"a": ["x"], "b": ["x"]})
    assert home.search("q", "u", pinned={4: "ad"}).docs == ["x", "ad"]
    assert home.search("q", "u", pinned={4: "ad"}, offset=3).docs == []
    assert make({"a": [], "b": []}).search("q", pinned={4: "ad"}).docs == ["ad"]


def test_pins_stay_when_a_ranker_fails(make):
    page = make({"a": LISTS["a"], "b": lambda request: 1 / 0}).search("q", k=4, pinned=PINS)
    assert (page.outcome, page.docs) == ("degraded", ["ad", "a0", "a2", "a1"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("position", [0, 15])
@pytest.mark.parametrize(
    "rival", [LISTS["b"][:10], [*LISTS["a"][:9], "b9"]], ids=["other", "alike"]
)
def test_blind_clicks_favour_nobody_when_one_of_two_bare_lists_has_the_pin(method, position, rival):
    lists = {"a": ["ad", *LISTS["a"][:9]], "b": rival}
    margins = []
    with Experiment("home", list(lists), method=method, seed=1) as home:
        for _ in range(150):
            page = home.interleave("q", lists, pinned={position: "ad"})
            logged = home.explain(page.id)["search"]
            assert (len(page.docs), logged.get("short"), logged.get("coverage")) == (10, None, None)
            sides = zip(range(1, 11), logged["teams"], logged["weights"], strict=True)
            margins.append(sum(((t == "a") - (t == "b")) * w / rank for rank, t, w in sides))
    assert abs(fmean(margins)) <= 3.5 * stdev(margins) / len(margins) ** 0.5


@pytest.mark.parametrize(
    "keys",
    [{}, {"method": "team-draft"}, {"rankers_per_page": 3}, {"feedback": "reward", "policy": None}],
    ids=["blocks", "draft", "wide", "reward"],
)
@pytest.mark.usefixtures("unlagged")  # or the extra clicks would shift what the policy has seen
def test_clicks_on_pins_earn_nothing_and_an_export_gives_the_live_report(make, tmp_path, keys):
    def visit(clicks_pins):
        home, draw = make(LISTS | {"c": LISTS["a"][::-1]}, **keys), random.Random(0)
        for user in range(24):
            first = home.search("q", user, pinned=PINS)
            docs = first.docs + home.search("q", user, offset=10, pinned={11: "ad-2"}).docs
            home.record({"type": "shown", "search": first.id, "docs": first.docs[1:]})
            clicked = [draw.choice([first.docs[1], docs[13]])] * (user % 2)
            for doc in clicked + ["ad", "a1", "ad-2"] * clicks_pins:
                home.click(first.id, doc)
        return home

    def evidence(home):
        report = home.report().to_dict()
        pairs = [(pair["wins"], pair["losses"], pair["preference"]) for pair in report["pairs"]]
        return pairs, [ranker.get("reward") for ranker in report["rankers"]]

    plain, home = visit(False), visit(True)
    assert evidence(home) == evidence(plain)
    assert [check.text for check in home.report().health if not check.ok] == []
    if "feedback" in keys:
        estimates = [replay(exported(each, tmp_path), target="a") for each in (plain, home)]
        assert estimates[0].to_dict() == estimates[1].to_dict()
    assert_gives_the_live_report(exported(home, tmp_path), home)


def test_over_http(make):
    client = create_app({"home": make()}, None, []).test_client()

    def post(call, **body):
        return client.post(f"/v1/experiments/home/{call}", json={"query": "q", "k": 3, **body})

    assert post("search", pinned={"1": "a0"}).json["results"][1] == {"id": "a0"}
    lists = {"a": [1, 2, 3], "b": [2, 1, 3]}
    assert post("interleave", pinned={"0": "2"}, rankings=lists).json["docs"] == ["2", 1, 3]
    for bad in {"-1": "x"}, {"top": "x"}, {"0": None}, ["x"], {"0": 7, "1": "7"}:
        refused = post("search", pinned=bad)
        assert (refused.status_code, "pinned" in refused.json["error"]) == (400, True)
    with pytest.raises(InputError, match="pinned"):
        make().search("q", pinned={"ad": 0})


@pytest.mark.parametrize("feedback", ["clicks", "reward"])
def test_buying_a_pinned_result_earns_nothing_either(make, advance, tmp_path, feedback):
    home = make(feedback=feedback, goal="purchase", policy=None)
    for user in range(10):
        page = home.search("q", user, pinned=PINS)
        advance(minutes=1)
        home.convert(user, page.docs[3 if user else 1])
    advance(days=2)
    report = home.report().to_dict()
    if feedback == "clicks":
        assert sum(pair["wins"] + pair["losses"] for pair in report["pairs"]) == 1
    else:
        earned = sum(each["reward"]["mean"] * each["searches"] for each in report["rankers"])
        assert earned == pytest.approx(1)
    assert_gives_the_live_report(exported(home, tmp_path), home)


def test_pins_hold_in_both_arms_of_an_ab_test(make, tmp_path):
    home = make()
    home.confirm("b")
    firsts = set()
    for user in range(12):
        page = home.search("q", user, pinned=PINS)
        docs = page.docs + home.search("q", user, offset=10).docs
        assert ({at: docs[at] for at in PINS}, len(set(docs))) == (PINS, 20)
        home.click(page.id, "ad")
        firsts.add(docs[1])
    assert firsts == {"a0", "b1"}
    assert home.report().confirmation.metrics["click"].per_user == {"a": 1, "b": 1}
    assert_gives_the_live_report(exported(home, tmp_path), home)
