import random
from collections import Counter

import pytest

from interleave import Experiment, InputError, ordinal_preference
from interleave.evidence.events import Search
from interleave.evidence.ratings import Rating, compare_pairs, count_ratings
from interleave.policies.base import PolicySetup
from interleave.policies.exploration import steer
from interleave.policies.ordinal.live import POLICIES
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import LOST, OPEN, WON
from interleave.statistics.tallies import Tallies
from testbed.ratings_traffic import Traffic, rates
from testbed.whole_log import tally_log
from tests.evidence.limits import allowed, keeps_alpha, relax

RULES = Rules(feedback="ratings")
CLEAR = {"poor": [3, 3, 2, 1, 1], "fair": [1, 2, 4, 2, 1], "good": [1, 2, 4, 6, 7]}


def log(*pages, **fields):
    """Pages are (ranker, user, scores)."""
    events = []
    for number, (ranker, user, scores) in enumerate(pages):
        given = {"version": 1, "chances": {"a": 0.5, "b": 0.5}, "seed": number} | fields
        page = {"rankers": [ranker], "docs": ["x"], "teams": [ranker], "rules": RULES}
        events.append(Search(id=str(number), user=user, **page, **given))
        events += [Rating(search=str(number), score=score) for score in scores]
    return events


def pair_of(events, segment=""):
    return compare_pairs(tally_log(events), RULES, [("a", "b")], segment)[0]


def run(weights, pages, scale=(1, 2, 3, 4, 5), **settings):
    """The report, and the rankers of the last 500 pages."""
    rng, served = random.Random(0), []
    rankers = {name: lambda request, name=name: [name] for name in weights}
    experiment = Experiment("rated", rankers, feedback="ratings", scale=scale, seed=0, **settings)
    for number in range(pages):
        page = experiment.search("query", user=f"user{number}")
        served += page.rankers
        experiment.rate(page.id, rng.choices(scale, weights[page.rankers[0]])[0])
    report = experiment.report()
    experiment.close()
    return report, Counter(served[-500:])


def test_the_latest_rating_of_a_users_first_rated_page_counts():
    events = log(("a", "u", []), ("a", "u", [2, 5]), ("b", "u", [3]), *[("a", "u", [1])] * 50)
    events.append(Rating(search="0", score=1, doc="x"))
    tallies = tally_log(events)
    assert count_ratings(tallies, RULES, "a") == [0, 0, 0, 0, 1]
    assert tallies.count("spent", "a") == 50
    pair = pair_of(events)
    assert (pair.voters, pair.wins, pair.losses, pair.state) == (1, 1, 0, OPEN)


@pytest.mark.parametrize("fields", [{}, {"version": 0, "chances": {}}], ids=["own", "foreign"])
def test_an_even_split_compares_the_plain_counts(fields):
    ours, theirs = [5, 4, 4, 2] * 40, [3, 4, 1] * 40
    pages = [("a", None, [score]) for score in ours] + [("b", None, [score]) for score in theirs]
    pair = pair_of(log(*pages, segment="phone", **fields), "phone")
    assert pair.win_rate == pytest.approx(ordinal_preference([0, 1, 0, 2, 1], [1, 0, 1, 1, 0]))
    assert (pair.searches, pair.voters, pair.wins, pair.losses) == (280, 120, 80, 20)
    assert (pair.preference, pair.state) == (pytest.approx(0.8), WON)


def test_pages_that_the_caller_chose_give_standings_but_no_verdict():
    pair = pair_of(log(*[("a", None, [5]), ("b", None, [1])] * 100, chances={}))
    assert (pair.win_rate, pair.preference, pair.state) == (1, None, OPEN)


def test_unrated_pages_are_no_sign_of_equivalence():
    pair = pair_of(log(*[("a", None, []), ("b", None, [])] * 500))
    assert (pair.state, pair.low, pair.high) == (OPEN, 0, 1)


@pytest.mark.parametrize("chances", [{"a": 0.5, "b": 0.5}, {}])
def test_only_a_users_first_rating_of_either_ranker_compares_them(chances):
    fields = {"chances": chances, "version": 2 if chances else 0}
    firsts = [("ab"[n % 2], f"u{n}", [1 + n % 5]) for n in range(40)]
    seconds = [("ba"[n % 2], f"u{n}", [1 + 4 * (n % 2)]) for n in range(40)]
    once, twice = (pair_of(log(*pages, **fields)).sums for pages in (firsts, firsts + seconds))
    assert (once.total, once.squares, once.magnitude) == (
        twice.total,
        twice.squares,
        twice.magnitude,
    )
    assert once.magnitude > 0


def test_a_new_rival_gives_every_user_a_say_again():
    before = log(("a", "u", [5]), ("a", "v", [5]), chances={"a": 0.5, "c": 0.5})
    after = log(*[("c", None, [])] * 2, ("a", "u", [4]), ("b", "v", [2]))[2:]
    assert pair_of(before + after).preference == 1


def test_a_repeated_query_is_one_draw():
    uneven = {"chances": {"a": 0.9, "b": 0.1}}
    once = log(("a", "u", [4]), ("b", "u", [2]), seed=7, **uneven)
    often = log(*[("a", "u", [4])] * 5, ("b", "u", [2]), seed=7, **uneven)
    assert pair_of(often).sums == pair_of(once).sums


def test_only_the_order_of_the_levels_matters():
    scales = [(1, 2, 3, 4, 5), (1, 2, 3, 4, 100), ("awful", "bad", "ok", "good", "best")]
    first, *others = (run(CLEAR, 100, scale)[0].to_dict()["pairs"] for scale in scales)
    assert others == [first, first]


def test_the_higher_mean_does_not_win():
    report, _ = run({"steady": [0, 1, 0], "rare": [8, 0, 2]}, 300, (1, 2, 100))
    assert (report.verdict.status, report.verdict.winners) == ("winner", ["steady"])


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.usefixtures("lagging")
def test_a_live_experiment_names_the_winner_and_serves_it(policy):
    report, served = run(CLEAR, 1000, policy=policy)
    assert (report.verdict.status, report.verdict.winners) == ("winner", ["good"])
    assert 450 <= served["good"] <= 475


def test_a_cycle_shares_the_traffic():
    dice = {"a": (2, 4, 9), "b": (1, 6, 8), "c": (3, 5, 7)}
    scale = tuple(range(1, 10))
    tallies = tallies_of({name: [3000 * (n in die) for n in scale] for name, die in dice.items()})
    pairs = compare_pairs(tallies, Rules(scale=scale), [("a", "b"), ("a", "c"), ("b", "c")])
    assert [pair.strict for pair in pairs] == [WON, LOST, WON]
    policy = POLICIES["thompson-condorcet"](PolicySetup(tallies.rankers, Rules(scale=scale)))
    policy.update(tallies)
    assert list(policy.choose(0, "").chances.values()) == pytest.approx([1 / 3] * 3)


def tallies_of(rows):
    counts = Counter()
    for name, row in rows.items():
        counts["voters", name, "", "", ""] = sum(row)
        counts["searches", "", "", "", ""] += sum(row)
        for level, count in enumerate(row):
            for statistic in ("ratings", "unweighted"):
                counts[statistic, name, "", str(level), ""] = count
    return Tallies(tuple(sorted(rows)), counts)


@pytest.mark.parametrize(
    ("name", "favourite"),
    [("thompson-condorcet", "tuna"), ("thompson-borda", "roe"), ("borda-ucb", "roe")],
)
def test_after_the_verdict_each_policy_serves_its_own_kind_of_winner(name, favourite):
    rows = {"tuna": [4000, 0, 0, 6000], "roe": [0, 0, 10_000, 0], "salmon": [0, 10_000, 0, 0]}
    policy = POLICIES[name](PolicySetup(tuple(sorted(rows)), Rules(scale=(1, 2, 3, 4))))
    policy.update(tallies_of(rows))
    assert policy.choose(0, "").chances[favourite] == pytest.approx(0.93)


@pytest.mark.parametrize("name", POLICIES)
def test_the_logged_chances_are_the_real_ones(name):
    tallies = tallies_of({"a": [3, 1, 2, 2, 5], "b": [2, 4, 3, 1, 1], "c": [1, 2, 3, 4, 4]})
    policy = POLICIES[name](PolicySetup(tallies.rankers, RULES))
    policy.update(tallies)
    choices = [policy.choose(seed, "") for seed in range(4000)]
    served = Counter(choice.rankers[0] for choice in choices)
    for choice in choices[:50]:
        assert choice.chance == choice.chances[choice.rankers[0]]
        assert served[choice.rankers[0]] / 4000 == pytest.approx(choice.chance, abs=0.03)


def test_a_bad_parameter_is_refused():
    with pytest.raises(InputError, match="explore must be from 0 to 1"):
        Experiment("x", ["a", "b"], feedback="ratings", policy_parameters={"explore": 2})


def test_steering_feeds_only_the_leaders_open_rivals():
    states = [[OPEN, OPEN, WON], [OPEN, OPEN, OPEN], [LOST, OPEN, OPEN]]
    chances = [1.0, 0.0, 0.0]
    steer(chances, states, [0, 0, 0], 10**6, 0.5)
    assert chances == pytest.approx([0.4825, 0.4825, 0.035])


UNEVEN = [
    Traffic(drift=4, explore=0.1, rated=0.5, delay=50, ratings=300),
    Traffic(explore=0.1, regulars=60, their_share=0.7, leniency=-3, ratings=550),
]


def test_an_uneven_split_gives_equal_rankers_no_winner():
    runs = 75
    found = [rates(traffic, runs, 0.15, n * runs) for n, traffic in enumerate(UNEVEN)]
    winners, unweighted, missed = (
        [round(runs * n) for n in row] for row in zip(*found, strict=True)
    )
    assert keeps_alpha(sum(winners), 2 * runs)
    assert keeps_alpha(sum(missed), 2 * runs)
    assert max(*winners, *missed) <= allowed(runs) < min(unweighted)


def test_a_threshold_that_errs_in_one_run_of_five_would_be_noticed(monkeypatch):
    relax(monkeypatch, 1.3)
    rate, _, _ = rates(Traffic(ratings=150), 150, 0.2)
    assert rate <= 0.3
    assert not keeps_alpha(round(150 * rate), 150)
