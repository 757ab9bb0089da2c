"""Made-up searchers, played through the real policy, merge, fold, test and health checks."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from random import Random

from interleave.evidence.clicks import Click
from interleave.evidence.events import FollowUp, Search, Shown
from interleave.evidence.fold import Change, Fold
from interleave.evidence.health.imbalance import find_imbalances
from interleave.evidence.ratings import Rating
from interleave.evidence.rewards import Reward
from interleave.evidence.weighing import compare_pairs
from interleave.merging.methods import DEFAULT_METHOD, METHODS, page_width
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy
from interleave.reporting.report import Report, build_report
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import OPEN
from interleave.statistics.tallies import COINS, SHOWN, Tallies
from interleave.statistics.winners import ordinal_preference

FIRST = "r0"  # the ranker that a scenario may favour or wrong
_DOCS = [f"d{number}" for number in range(16)]
_RATINGS = (1, 2, 4, 2, 1)  # how often each level is given
_BETTER_RATINGS = (1, 1, 3, 3, 2)
_POLICY_REFRESH = 20  # searches; a live policy too reads tallies that are a moment old


@dataclass(frozen=True)
class Scenario:
    """By default two equal rankers, and anonymous users who click once on each page, at random."""

    searches: int
    rankers: int = 2
    feedback: str = "clicks"
    method: str = DEFAULT_METHOD
    policy: str | None = None
    min_effect: float = Rules().min_effect
    k: int = 10
    identical: bool = False  # whether all rankers return the same list
    users: int = 0  # who return all the time; with 0, each search is its own voter
    heavy: float = 0.0  # the share of searches made by one more user
    split: bool = False  # whether each user always favours one ranker, drawn at random
    preference: float | None = None  # FIRST's share of the clicks; else any value lifts it
    top_heavy: bool = False  # whether clicks fall off with position
    delay: int = 0  # the searches that pass before feedback arrives
    logged_until: int | None = None  # the search after which feedback gets lost
    drop: float = 0.0  # the chance that the site drops each of FIRST's results
    drop_depth: int = 1000  # the positions in which it does
    drops_all: bool = False  # whether it drops every team's results alike
    foreign: bool = False  # whether the log holds just what was shown, without weights

    @property
    def truth(self) -> float:
        """FIRST's true preference over any other ranker."""
        if self.preference is None:
            return 0.5
        if self.feedback == "ratings":
            return ordinal_preference(_BETTER_RATINGS, _RATINGS)
        return self.preference


@dataclass
class Sightings:
    """What someone saw who looked at the report again and again."""

    first_seen: dict[str, int] = field(default_factory=dict)  # status -> searches until then
    missed: set[tuple[str, str]] = field(default_factory=set)  # pairs whose interval once missed


class Trial:
    """One experiment in a scenario."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario = scenario
        self._random = Random(seed)
        self.rules = Rules(
            feedback=scenario.feedback,
            min_effect=scenario.min_effect,
            voter="user" if scenario.users or scenario.heavy else "search",
        )
        self.searches = 0
        self._fold = Fold()
        names = tuple(f"r{number}" for number in range(scenario.rankers))
        self.tallies = Tallies(tuple(sorted(names)), self._fold.totals[1].counts)  # always current
        width = page_width(scenario.method, len(self.tallies.rankers))
        setup = PolicySetup(self.tallies.rankers, self.rules, width)
        self._policy = make_policy(scenario.policy, setup)
        self._lists = [
            self._random.sample(_DOCS, 12) for _ in range(1 if scenario.identical else 97)
        ]
        self._tastes: dict[str | None, list[str]] = {}

    def report(self) -> Report:
        return build_report("trial", self.tallies, self.rules)

    def watch(self, until: str | None = None, growth: float = 0.0) -> Sightings:
        """Plays to the end, or to the status `until`.

        The status depends on the pairs' states and imbalances, so the whole report is built only
        when one of them changes, or while an imbalance lasts.
        """
        seen, known, truth = Sightings(), {}, self.scenario.truth
        checks_pages = self.scenario.feedback == "clicks"
        for touched in self.play(growth):
            pairs = compare_pairs(self.tallies, self.rules, touched)
            changed = checks_pages and any(
                find_imbalances(self.tallies, pairs, topic) for topic in (COINS, SHOWN)
            )
            for pair, names in zip(pairs, touched, strict=True):
                if not pair.low <= (truth if pair.a == FIRST else 0.5) <= pair.high:
                    seen.missed.add(names)
                changed |= known.get(names, (OPEN, OPEN)) != (pair.state, pair.strict)
                known[names] = pair.state, pair.strict
            if changed:
                seen.first_seen.setdefault(self.report().verdict.status, self.searches)
                if until in seen.first_seen:
                    break
        return seen

    def play(self, growth: float = 0.0, least: int = 1) -> Iterator[list[tuple[str, str]]]:
        """Folds each time the searches have grown by that share and by `least`.

        Yields the pairs touched.
        """
        scenario, waiting = self.scenario, deque[Change]()
        threads: list[Change] = []
        folded, told = 0, None
        for number in range(scenario.searches):
            if number % _POLICY_REFRESH == 0 and told != folded:
                self._policy.update(self.tallies)
                told = folded
            search, shown, feedback = self._serve(number)
            if scenario.logged_until is not None and number >= scenario.logged_until:
                feedback = []
            served, answered = [search, *shown], [search, *shown, *feedback]
            if scenario.delay:
                waiting.append(Change(served, answered, number))
                threads.append(Change((), served, number))
                if len(waiting) > scenario.delay:
                    threads.append(waiting.popleft())
            else:
                threads.append(Change((), answered, number))
            self.searches = number + 1
            if self.searches >= min(max(folded * (1 + growth), folded + least), scenario.searches):
                self._fold.add(threads)
                met = {tuple(thread.after[0].rankers) for thread in threads}
                yield sorted({pair for rankers in met for pair in self._pairs_of(rankers)})
                threads, folded = [], self.searches

    def _pairs_of(self, rankers: tuple[str, ...]) -> list[tuple[str, str]]:
        if self.scenario.feedback == "clicks":
            return list(combinations(rankers, 2))
        return [pair for pair in combinations(self.tallies.rankers, 2) if rankers[0] in pair]

    def _serve(self, number: int) -> tuple[Search, list[Shown], list[FollowUp]]:
        scenario, random = self.scenario, self._random
        choice = self._policy.choose(random.getrandbits(64), "")
        search = Search(
            id=str(number),
            user=self._user(),
            rankers=list(choice.rankers),
            docs=[],
            teams=[],
            chance=choice.chance,
            chances=dict(choice.chances),
            baseline=choice.baseline,
            rules=self.rules,
        )
        if scenario.feedback == "ratings":
            return search, [], [Rating(search=search.id, score=self._rating(search))]
        if scenario.feedback == "reward":
            return search, [], [Reward(search=search.id, value=float(self._rating(search) > 3))]
        if len(search.rankers) == 1:
            return search, [], []
        rankings = {name: random.choice(self._lists) for name in search.rankers}
        page = METHODS[scenario.method](rankings, scenario.k, random.getrandbits(48))
        slots = list(zip(page.docs, page.teams, strict=True))
        if scenario.drop:
            slots = [slot for at, slot in enumerate(slots) if not self._is_dropped(at, slot[1])]
        shown = []
        if scenario.foreign:
            search.docs, search.teams = [doc for doc, _ in slots], [team for _, team in slots]
        else:
            search.docs, search.teams, search.weights = page.docs, page.teams, page.weights
            if scenario.drop:
                shown = [Shown(search=search.id, docs=[doc for doc, _ in slots])]
        return search, shown, [Click(search=search.id, doc=self._clicked(search, slots))]

    def _is_dropped(self, place: int, team: str | None) -> bool:
        scenario = self.scenario
        at_risk = place < scenario.drop_depth and (scenario.drops_all or team == FIRST)
        return at_risk and self._random.random() < scenario.drop

    def _user(self) -> str | None:
        if self._random.random() < self.scenario.heavy:
            return "heavy"
        return str(self._random.randrange(self.scenario.users)) if self.scenario.users else None

    def _taste(self, user: str | None) -> list[str]:
        """The rankers in the order that this user likes them."""
        if user is None or user not in self._tastes:
            self._tastes[user] = self._random.sample(self.tallies.rankers, self.scenario.rankers)
        return self._tastes[user]

    def _clicked(self, search: Search, slots: list[tuple[str, str | None]]) -> str:
        scenario, random = self.scenario, self._random
        if scenario.split:
            liked = min(search.rankers, key=self._taste(search.user).index)
            slots = [slot for slot in slots if slot[1] == liked] or slots
        elif scenario.preference is not None and FIRST in search.rankers:
            to_first = random.random() < scenario.preference
            slots = [slot for slot in slots if slot[1] and (slot[1] == FIRST) == to_first] or slots
        depth = random.random() ** 3 if scenario.top_heavy else random.random()
        return slots[int(depth * len(slots))][0]

    def _rating(self, search: Search) -> int:
        if self.scenario.split:
            return 5 if self._taste(search.user)[0] in search.rankers else 1
        lifted = self.scenario.preference is not None and FIRST in search.rankers
        return self._random.choices(range(1, 6), _BETTER_RATINGS if lifted else _RATINGS)[0]
