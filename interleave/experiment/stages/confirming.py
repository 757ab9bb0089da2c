"""The stage of an A/B test. Every search makes both arms' pages, and shows one of them.

So whether they differ is decided alike in both arms. If either ranker fails, both pages come from
the other's list: a failure exposes nobody, and the lift is that of the ranker with its fallback.
"""

from collections.abc import Collection, Sequence
from typing import TypeVar

from msgspec.structs import replace

from interleave.errors import InputError
from interleave.evidence.events import Arm, Assignment, Control, NextPage, Search
from interleave.evidence.guardrails import find_breaches
from interleave.experiment.availability import OutageError
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker
from interleave.experiment.requests import SearchRequest
from interleave.experiment.stages.comparing import Comparing
from interleave.merging.page import Page
from interleave.stores.admission import View
from interleave.stores.state import State

Served = TypeVar("Served", Search, NextPage)


class Confirming(Comparing):
    """The test of a new search is the state's last."""

    draws = False

    def start(self, ranker: str, share: float, state: State) -> Control:
        """The control that starts a test. Raises InputError if this server cannot run one."""
        control = self._enrolment.control
        if ranker == control:
            raise InputError(
                f"ranker: {ranker!r} is the control; name the ranker to test against it"
            )
        state = self._runs.as_if_joined(state)
        own = self._runs.setup(state)
        latest = state.setup or own
        if any(getattr(latest, k) != getattr(own, k) for k in ("run", "control", "fingerprints")):
            raise InputError("a server with other rankers or rules has started since; ask that one")
        if own.tune and own.tune.ranker == ranker and state.frozen_knobs(own) is None:
            raise InputError(f"ranker: {ranker!r} is still being tuned; wait until it is frozen")
        tallies = self._follower.catch_up(own).tallies(own.fingerprints)
        for breach in find_breaches(tallies, own.guardrails, control):
            if breach.ranker == ranker:
                raise InputError(f"ranker: {ranker!r} is suspended for its {breach.guardrail}")
        return Control(action="confirm", ranker=ranker, share=share, seed=self._assigner.coins())

    def admits(self, request: SearchRequest, among: Collection[str], state: State) -> bool:
        test, setup = state.tests[-1], self._runs.setup(state)
        return bool(request.user) and test.fits(setup) and set(test.rankers) <= set(among)

    def candidates(self, among: Collection[str], state: State) -> Collection[str]:
        """While either ranker is out, nobody's search takes part, whatever their arm."""
        both = state.tests[-1].rankers
        if len(super().candidates(both, state)) < 2:
            raise OutageError
        return both

    def repeats(self, earlier: Search | Assignment, among: Collection[str], state: State) -> bool:
        return isinstance(earlier, Search) and bool(self.continuers(earlier, state))

    def assign(self, request: SearchRequest, among: Collection[str], state: State) -> Assignment:
        test, setup = state.tests[-1], self._runs.setup(state)
        self._availability.picked(test.rankers)
        defined = {name: setup.fingerprints[name] for name in test.rankers}
        return Assignment(run=test.run, rankers=test.rankers, fingerprints=defined)

    def first_page(
        self,
        pages: PageMaker,
        search: str,
        request: SearchRequest,
        lists: Lists,
        assignment: Assignment | Search,
        view: View,
    ) -> tuple[Page, Search]:
        test = view.state.tests[-1]
        names, arm = test.rankers, Arm(test.number, view.arm or test.arm_of(str(request.user)))
        both = {n: pages.first(search, request, lists, Assignment(rankers=[n])) for n in names}
        page, event = _own(both, arm)
        failed = [name for name in names if name not in lists.fetched.rankings]
        if failed and self._availability.is_excused(failed):
            raise OutageError
        return page, replace(
            event, rankers=names, degraded=failed, arm=arm, method="", milliseconds={}
        )

    def continuers(self, earlier: Search, state: State) -> list[str]:
        return earlier.rankers if state.testing and state.testing.served(earlier) else []

    def later_page(
        self,
        pages: PageMaker,
        earlier: Search,
        shown: dict[int, str],
        request: SearchRequest,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage, bool]:
        if not (earlier.arm and names == earlier.rankers):
            return super().later_page(pages, earlier, shown, request, lists, names)
        both = {name: pages.later(earlier, shown, request, lists, [name]) for name in names}
        return *_own(both, earlier.arm), lists.fetched.rankings.keys() >= set(names)


def _own(both: dict[str, tuple[Page, Served]], arm: Arm) -> tuple[Page, Served]:
    page, event = both[arm.ranker]
    differs = any(other.docs != event.docs for _, other in both.values())
    return page, replace(event, differs=differs, rankings={})
