"""How often a ranker fails, so counted that no one user's queries can condemn it."""

from interleave.statistics.tallies import Tallies


def failures(tallies: Tallies, ranker: str) -> float:
    """Its failed searches, but no more for each user that it failed than a user usually makes."""
    voters = tallies.count("voters", ranker) + sum(
        tallies.count("voters", *sorted((ranker, rival))) for rival in tallies.rankers
    )
    each = max(1.0, tallies.count("searches", ranker) / max(voters, 1))
    failed = tallies.count("failed", ranker)
    # A ranker that has never answered has no voters to go by.
    return min(failed, each * tallies.count("failed_users", ranker)) if voters else failed


def failure_share(tallies: Tallies, ranker: str) -> float:
    failed = failures(tallies, ranker)
    return failed / max(failed + tallies.count("searches", ranker), 1)
