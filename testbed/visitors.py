"""Ordinary visitors who invite a wrong verdict on the rankers `new` and `old`."""

from collections.abc import Mapping
from typing import NamedTuple

from testbed.sites import LISTS, FoldedSite, Look, Site, Visit

LOOK_GROWTH = 0.15
_SAME = LISTS["old"]
_LIFTED = [_SAME[-1], *_SAME[:-1]]


def pick(site: Site, page, share: float, hours: float = 0, action: str = "click") -> None:
    """Wants the best result of `new` with that chance, and else that of `old`."""
    wanted = "new0" if site.random.random() < share else "old0"
    if wanted in page.docs:
        site.send(page, "click", hours, doc=wanted, action=action)


def prefers(share: float, feedback: str = "clicks", action: str = "click") -> Visit:
    """Likes `new` with that chance, and else `old`."""

    def visit(site, user):
        page = site.search("q", user)
        if feedback == "clicks":
            return pick(site, page, share, action=action)
        is_pleased = (site.random.random() < share) == (page.docs[0] == "new0")
        if feedback == "ratings":
            return site.send(page, "rating", score=5 if is_pleased else 1)
        return site.send(page, "reward", value=float(is_pleased))

    return visit


def meets_a_strict_ranker(empty: float) -> Visit:
    """`new` finds nothing on that share of queries. On three for every four of those it puts the
    wanted result first, and `old` last, where 7% miss it.

    With a share of 4%, `new` alone would get 3.8% fewer clicks.
    """

    def visit(site, user):
        draw = site.random.random()
        new = [] if draw < empty else _LIFTED if draw < 1.75 * empty else _SAME
        page = site.search("q", user, {"new": new, "old": _SAME})
        wanted = (new or _SAME)[0]
        if page.docs[-1] != wanted or site.random.random() < 0.93:
            site.send(page, "click", doc=wanted)

    return visit


def makes_typos(site: Site, user: str) -> None:
    """The rankers are the same, but only `new` answers the 15% of queries with a typo."""
    old = [] if site.random.random() < 0.15 else _SAME
    site.send(site.search("q", user, {"new": _SAME, "old": old}), "click", doc=_SAME[0])


def types(long: float, short: float) -> Visit:
    """A search per keystroke. `new` wins those shares of long queries (70%) and of short ones."""

    def visit(site, user):
        query, share = ("winter coat", long) if site.random.random() < 0.7 else ("hat", short)
        for length in range(1, len(query) + 1):
            page = site.search(query[:length].replace(" ", "_"), user)
        pick(site, page, share)

    return visit


def buys_on_the_eleventh_search(site: Site, user: str) -> None:
    """One in four buys at once, from `old`. The others take their time, and buy from `new`."""
    is_hasty = site.random.random() < 0.25
    for number in range(1 if is_hasty else 11):
        page = site.search(f"q{number}", user)
    pick(site, page, 0.0 if is_hasty else 1.0, action="purchase")


def buys_slowly_from_new(share: float) -> Visit:
    """`new` makes that share of the sales, after 6 hours; `old` the rest, after 5 minutes."""

    def visit(site, user):
        is_slow = site.random.random() < share
        pick(site, site.search("q", user), is_slow, 6 if is_slow else 5 / 60, "purchase")

    return visit


def rates_late(site: Site, user: str) -> None:
    """Equal rankers, but praise for `new` and blame for `old` come 20 hours late."""
    page, score = site.search("q", user), site.random.randint(1, 5)
    is_late = (score > 3) == ("new" in page.rankers)
    site.send(page, "rating", 20 * is_late, score=score)


def rewards_late(site: Site, user: str) -> None:
    """Equal rankers, but the rewards of `new` come 20 hours late."""
    page = site.search("q", user)
    if site.random.random() < 0.5:
        site.send(page, "reward", 20 * ("new" in page.rankers), value=1.0)


def leans(anonymous: float) -> Visit:
    """Leans 90:10 to either ranker and searches five times; that share of visitors has no id."""

    def visit(site, user):
        share = site.random.choice((0.1, 0.9))
        known = None if site.random.random() < anonymous else user
        for number in range(5):
            pick(site, site.search(f"q{number}", known), share)

    return visit


def revises(site: Site, user: str) -> None:
    """Some 20 users are active at a time, and each clicks at random on about ten searches."""
    active = site.visitors // 10 + site.random.randrange(20)
    pick(site, site.search(user, f"regular{active}"), 0.5)


def reloads_new(new: float, old: float) -> Visit:
    """Converts at those rates, but reloads a page of `new` first."""

    def visit(site, user):
        page = site.search("q", user)
        is_new = "new" in page.rankers
        if is_new:
            page = site.search("q", user)
        if site.random.random() < (new if is_new else old):
            site.send(page, "reward", value=1.0)

    return visit


def rates_new_twice_as_often(site: Site, user: str) -> None:
    """Equal rankers. One visitor in four is a regular, who searches six times and is harsher."""
    is_regular = site.random.random() < 1 / 4
    for number in range(6 if is_regular else 1):
        page = site.search(f"q{number}", user)
        if site.random.random() < (1 if "new" in page.rankers else 0.5):
            site.send(page, "rating", score=site.random.randint(1, 2) + 3 * (not is_regular))


def turns(after: int, before: float, then: float) -> Visit:
    """The share that prefers `new` changes after so many visitors."""
    return lambda site, user: pick(
        site, site.search("q", user), before if site.visitors < after else then
    )


class Case(NamedTuple):
    visit: Visit
    visitors: int
    days: float
    rules: Mapping[str, object] = {}
    wrong: tuple[str, ...] = ("new", "old")  # the rankers that must not win
    only_final: bool = False  # whether the status so far may be wrong
    turn: float | None = None  # the share of visitors after which the other is the better

    @property
    def fault(self) -> str:
        """`is_wrong`, in words."""
        what = "a final `winner`" if self.only_final else "the status `winner`"
        if self.turn is not None:
            return f"{what} for `{self.wrong[0]}` before the turn, or for the other at the end"
        return what if len(self.wrong) > 1 else f"{what} for `{self.wrong[0]}`"

    def is_wrong(self, look: Look) -> bool:
        found, wrong = look.judgement, set(self.wrong)
        if self.turn is not None and look.progress > self.turn:
            wrong = set(LISTS) - wrong if look.progress == 1 else set()
        counts = found.final or not self.only_final
        return counts and found.status == "winner" and found.winners[0] in wrong

    def goes_wrong(self, seed: int) -> bool:
        site = FoldedSite(seed, **self.rules)
        return any(
            map(self.is_wrong, site.looks(self.visit, self.visitors, self.days, LOOK_GROWTH))
        )


_PURCHASES = {"goal": "purchase", "min_days": 0}
_RATINGS = {"feedback": "ratings", "min_days": 0}
_REWARDS = {"feedback": "reward", "min_days": 0}

CASES = {
    "a stricter ranker finds nothing on 30%": Case(
        meets_a_strict_ranker(0.3), 250, 10, wrong=("new",)
    ),
    "a search per keystroke": Case(types(0.75, 0.05), 80, 10, wrong=("old",)),
    "most buy on their eleventh search": Case(
        buys_on_the_eleventh_search, 70, 10, _PURCHASES, ("old",)
    ),
    "equal sales, after 5 minutes or 6 hours": Case(buys_slowly_from_new(0.5), 400, 2, _PURCHASES),
    "the slow buyers buy 50% more": Case(buys_slowly_from_new(0.6), 300, 1.5, _PURCHASES, ("old",)),
    "late ratings": Case(rates_late, 300, 2, _RATINGS, only_final=True),
    "late rewards": Case(rewards_late, 300, 2, _REWARDS, only_final=True),
    "no users, visitors lean 90:10": Case(leans(1.0), 60, 20, {"min_days": 0}, only_final=True),
    "the same, half without a user": Case(leans(0.5), 80, 20, {"min_days": 0}, only_final=True),
    "users revise their votes": Case(revises, 400, 10),
    "equal rewards, one ranker's visitors reload": Case(reloads_new(0.5, 0.5), 300, 2, _REWARDS),
    "one is rated twice as often, regulars are harsher": Case(
        rates_new_twice_as_often, 600, 2, _RATINGS
    ),
    "a reversal, from 85% to 25%": Case(
        turns(80, 0.85, 0.25), 400, 60, wrong=("old",), only_final=True, turn=0.2
    ),
}
