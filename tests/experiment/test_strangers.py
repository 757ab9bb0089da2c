"""Whoever has no token can spend only what belongs to their own search."""

import pytest

from interleave import InputError
from interleave.stores import budget


def clicks(search, docs, action="click"):
    return [{"type": "click", "search": search, "doc": doc, "action": action} for doc in docs]


def test_invented_ids_keep_only_a_few_short_events_each(make):
    experiment = make()
    junk = [f"{n}{'x' * 2000}" for n in range(500)]
    assert experiment.record(clicks("invented", junk), trusted=False) == 3
    assert len(b"".join(experiment.export())) < 1000


def test_strangers_leave_room_for_the_teams_own_orphans(make, monkeypatch):
    monkeypatch.setattr(budget, "PUBLIC_ORPHANS", 5)
    experiment = make()
    junk = [event for n in range(20) for event in clicks(f"id{n}", ["a0"])]
    assert experiment.record(junk, trusted=False) == 5
    assert experiment.record(clicks("lost", ["a0"])) == 1


def test_junk_on_a_search_leaves_room_for_its_real_clicks_and_purchases(make):
    experiment = make()
    page = experiment.search("q")
    junk = clicks(page.id, map(str, range(500)))
    assert experiment.record(junk, trusted=False) == budget.PUBLIC_STRAYS
    assert experiment.record(clicks(page.id, page.docs), trusted=False) == 10
    ratings = [{"type": "rating", "search": page.id, "score": 1 + n % 2} for n in range(500)]
    experiment.record(ratings, trusted=False)
    assert len(experiment.explain(page.id)["feedback"]) == budget.PUBLIC_FOLLOW_UPS
    assert experiment.record(clicks(page.id, ["a0"], "purchase")) == 1


def test_a_small_request_cannot_make_the_writer_read_much(make):
    experiment = make()
    pages = [experiment.search(f"q{n}") for n in range(30)]
    everywhere = [event for page in pages for event in clicks(page.id, ["a0"])]
    assert experiment.record(everywhere, trusted=False) == 30
    for page in pages:
        flips = [{"type": "rating", "search": page.id, "score": 1 + n % 2} for n in range(90)]
        experiment.record(flips, trusted=False)
    with pytest.raises(InputError, match="one search's at a time"):
        experiment.record(everywhere, trusted=False)
    assert experiment.record(everywhere) == 30


@pytest.mark.parametrize("trusted", [True, False])
def test_junk_actions_leave_room_for_the_sites_own(make, advance, trusted):
    experiment = make()
    for n in range(60):
        page = experiment.search(f"q{n}", user="stranger")
        for action in range(25):
            experiment.record(clicks(page.id, ["a0"], f"junk{n}-{action}"), trusted=False)
    for user in range(3):
        page = experiment.search("q", user=user)
        own = clicks(page.id, ["b0"]) + clicks(page.id, ["b0"], "wishlist")
        assert experiment.record(own, trusted=trusted) == 2
    advance(days=2)
    goals = experiment.report().goals
    assert [(goal.name, goal.pairs[0].losses) for goal in goals[:2]] == [
        ("click", 3),
        ("wishlist", 3),
    ]


def browse(experiment, users, liked):
    for user in range(users):
        experiment.click(experiment.search("q", user=user).id, liked(user))


@pytest.mark.parametrize(
    "liked", [lambda user: "ab"[user % 2] + "0", lambda user: "ab"[user % 4 > 0] + "0"]
)
@pytest.mark.parametrize("favoured", "ab")
def test_a_few_lopsided_pages_weigh_no_more_than_their_votes(make, liked, favoured):
    experiment = make()
    browse(experiment, 400, liked)
    before = experiment.report().verdict
    for session in range(19):
        page = experiment.search("q", user=f"fresh{session}")
        shown = [doc for doc in page.docs if doc[0] == favoured]
        experiment.record([{"type": "shown", "search": page.id, "docs": shown}], trusted=False)
    after = experiment.report().verdict
    assert (after.status, after.winners) == (before.status, before.winners)


@pytest.mark.parametrize("odd", ["short", "failing"])
def test_one_user_with_odd_queries_voids_nothing(make, odd):
    def fragile(request):
        if request.query == "q":
            return [f"b{n}" for n in range(10)]
        return [] if odd == "short" else 1 / 0

    experiment = make({"a": [f"a{n}" for n in range(10)], "b": fragile}, seed=1)
    browse(experiment, 200, lambda user: "ab"[user % 4 > 0] + "0")
    for n in range(60):
        page = experiment.search(f"odd{n}", user="stranger")
        experiment.record(clicks(page.id, page.docs), trusted=False)
        browse(experiment, 1, lambda user: "a0")
    assert experiment.report().verdict.winners == ["b"]
