"""Finds winners that earn less value than a rival, however many more clicks or orders they get."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from msgspec.structs import replace

from interleave.evidence.weighing import compare_pairs
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import LOST
from interleave.statistics.tallies import Tallies

# Value takes longer to prove than a count. A loss of this many standard deviations keeps a verdict
# from becoming final meanwhile, and only a proven one withdraws it.
_SUSPICIOUS = 2.0


class ValueLoss(NamedTuple):
    action: str
    pair: Pair  # from the winner's side
    proven: bool

    @property
    def text(self) -> str:
        pair = self.pair
        share = f"{pair.preference:.1%} (between {pair.low:.1%} and {pair.high:.1%})"
        return (
            f"{pair.a} {'loses' if self.proven else 'seems to lose'} to {pair.b} by the value of "
            f"'{self.action}', of which it earns {share}."
        )


def find_value_loss(tallies: Tallies, rules: Rules, winners: Sequence[str]) -> ValueLoss | None:
    """The worst, on any action that has values. None where value decides anyway."""
    if rules.weigh_by == "value":
        return None
    closed, names = tallies.closed or tallies, tallies.rankers
    asked = [(winner, rival) for winner in winners for rival in names if rival != winner]
    losses = []
    for action in tallies.valued_goals() if asked else ():
        by_value = replace(rules, feedback="clicks", goal=action, weigh_by="value")
        for counted in (closed, tallies):
            for pair in compare_pairs(counted, by_value, asked):
                sums = counted.sums(pair.a, pair.b, by_value.topic, shrinks_lead=True)
                is_suspicious = (
                    max(pair.sums.total, sums.total + _SUSPICIOUS * sqrt(sums.squares)) < 0
                )
                if pair.state == LOST or is_suspicious:
                    losses.append(ValueLoss(action, pair, pair.state == LOST and counted is closed))
    return min(losses, key=lambda loss: (not loss.proven, loss.pair.high), default=None)
