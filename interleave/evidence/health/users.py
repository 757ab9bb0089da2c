"""Whether the searches come from enough different users."""

from math import sqrt

from interleave.evidence.health.case import ENOUGH, Case, Finding
from interleave.evidence.kind import Crowd

VOTERS = "voters"
_HARMLESS = 0.1  # of the noise in a verdict: what votes without a user may be able to move it


def check_voters(case: Case) -> Finding | None:
    """Searches without a user may all be one person's, so they must be too few to matter."""
    anonymous, answered = case.tallies.count("anonymous"), case.tallies.count("answered")
    if case.rules.voter == "search" or anonymous <= _HARMLESS * sqrt(answered):
        return None
    return "warning", (
        f"{anonymous:,} of the {answered:,} searches with feedback name no user, so someone who "
        "searched many times had many votes. Give each search a `user`, such as a session id, and "
        'start afresh; or set `voter = "search"` if nobody searches twice.'
    )


def check_heavy_user(case: Case) -> Finding | None:
    crowd = _largest_crowd(case)
    if crowd.searches >= ENOUGH and crowd.voters > 1:
        # What an even spread does not explain; close to the busiest user's share if it stands out.
        share = sqrt(max(crowd.crowding / crowd.searches**2 - 1 / crowd.voters, 0.0))
        if share >= 0.2:
            return "warning", (
                f"One user, or very few, made about {share:.0%} of the searches. Each still has "
                "one vote, so the verdict is safe. If it is a bot or a shared id, keep it out."
            )
    return "ok", "No single user makes much of the traffic."


def check_few_users(case: Case) -> Finding:
    if not _is_out_of_voters(case):
        return "ok", "The experiment is not short of voters."
    crowd = _largest_crowd(case)
    daily = case.rules.voter == "user-day"
    remedy = "Enrol more users" if daily else 'Set `voter = "user-day"` for a new vote each day'
    return "warning", (
        f"{crowd.searches:,} searches came from only {crowd.voters:,} "
        f"{'voter' if crowd.voters == 1 else 'voters'}, and {crowd.spent / crowd.searches:.0%} "
        f"of them added nothing, as their user had already voted. {remedy}, and check that "
        "each person has their own `user` id."
    )


def _is_out_of_voters(case: Case) -> bool:
    """Whether a verdict is wanting while most searches come from users who have had their say."""
    crowd = _largest_crowd(case)
    if case.evidence.status != "undecided" or crowd.searches < ENOUGH:
        return False
    # One bot among many users spends many searches too, but then the spread is far from even.
    is_even = crowd.crowding * crowd.voters <= 10 * crowd.searches**2
    return crowd.spent >= crowd.searches / 2 and is_even


def _largest_crowd(case: Case) -> Crowd:
    return case.kind.largest_crowd(case.tallies, case.evidence.pairs)
