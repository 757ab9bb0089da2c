from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Sums, Tallies


def win_rate(wins, losses, total, magnitude):
    voters = wins + losses
    sums = Sums(voters, wins, losses, total, magnitude, magnitude)
    return Pair.from_sums("a", "b", voters, voters, sums, Tallies(("a", "b"), {}), Rules()).win_rate


def test_many_small_wins_are_even_with_one_large_loss():
    assert win_rate(6, 1, 0.0, 1.2) == 0.5


def test_a_clean_sweep_is_exactly_all_or_nothing():
    for votes in range(1, 20):
        for points in (thousandths / 1000 for thousandths in range(1, 2000, 37)):
            assert win_rate(votes, 0, points, points) == 1
            assert win_rate(0, votes, -points, points) == 0
