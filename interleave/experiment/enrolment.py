"""Which requests take part, which rankers may serve them, and who serves the others."""

from collections.abc import Collection
from dataclasses import dataclass

from interleave.evidence.events import Assignment, Search, Setup
from interleave.experiment.assignment import Assigner
from interleave.experiment.availability import Availability, OutageError
from interleave.experiment.requests import SearchRequest, SelectionToken
from interleave.experiment.runs import Runs
from interleave.stores.admission import View
from interleave.stores.follower import Follower
from interleave.stores.state import State


@dataclass(frozen=True, slots=True)
class Enrolment:
    runs: Runs
    follower: Follower
    assigner: Assigner
    availability: Availability
    control: str
    traffic: float  # as the config has it

    def is_open(self, state: State) -> bool:
        return (
            not (state.paused or state.promoted or state.winner) and state.share(self.traffic) >= 1
        )

    def bypass(
        self, request: SearchRequest, view: View, token: SelectionToken | None, is_admitted: bool
    ) -> str | None:
        """The ranker to serve outside the experiment, if this request takes no part."""
        state = view.state
        if request.search and (ranker := self.assigner.unlogged_ranker(request.search)):
            return ranker
        if token and not token.enrolled:
            return token.assignment.rankers[0]
        if not (request.enrol and is_admitted) or state.paused or state.promoted:
            return self.default(state)
        if token:
            return None if _fits(token.assignment, self.runs.setup(state)) else self.default(state)
        # Someone who signs in keeps their place in an A/B test, or its lift would be diluted.
        share, user = state.share(self.traffic), view.customer or request.user
        is_enrolled = bool(view.arm and share) or self.assigner.enrols(user, share)
        if is_enrolled and state.winner:
            is_enrolled = self.assigner.still_compares(request.key)
        return None if is_enrolled else self.default(state)

    def default(self, state: State) -> str:
        """The ranker of a page outside the experiment."""
        setup = self.runs.setup(state)
        promoted = None if state.paused else state.promoted or state.winner
        if promoted and not state.promoted and promoted in self.suspended(setup):
            return self.control  # the fold is about to withdraw that verdict
        return promoted if promoted and promoted in setup.fingerprints else self.control

    def stand_in(self, state: State) -> str:
        """The default ranker or, while that one is cut off, another."""
        setup, outages = self.runs.setup(state), self.availability.breakers.outages()
        others = sorted(setup.fingerprints, key=self.suspended(setup).__contains__)
        names = self.default(state), self.control, *others
        return next((name for name in names if name not in outages), names[0])

    def available(self, among: Collection[str], setup: Setup) -> Collection[str]:
        """Those that are neither suspended nor cut off. Raises OutageError if too few are."""
        if suspended := self.suspended(setup):
            among = [name for name in among if name not in suspended]
            if not among:  # the caller brought no other list
                raise OutageError
        if passed_over := self.availability.passed_over():
            left = [name for name in among if name not in passed_over]
            if len(left) < min(len(among), 2):
                raise OutageError
            among = left
        return among

    def suspended(self, setup: Setup) -> Collection[str]:
        return self.assigner.suspended(setup, self.follower.recent)


def is_unchanged(ranker: str, earlier: Search | Assignment, setup: Setup) -> bool:
    return setup.fingerprints.get(ranker) == earlier.fingerprints.get(ranker, "")


def _fits(assignment: Assignment, setup: Setup) -> bool:
    """Whether a selection was made in this run, among rankers that this server has too."""
    tuned = assignment.trial and assignment.fingerprints
    for name in tuned or assignment.chances or assignment.rankers:
        if not is_unchanged(name, assignment, setup):
            return False
    return assignment.run == setup.run
