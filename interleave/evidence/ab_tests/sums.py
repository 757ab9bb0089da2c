"""How the outcomes of an A/B test's users go into the tallies, and come back as sums."""

from collections import Counter

from msgspec import Struct

from interleave.evidence.ab_tests.definition import ABTest
from interleave.statistics.lift import Exposed, Sample
from interleave.statistics.tallies import Counts, Tallies, add_counts

OVERDUE = ":overdue"  # like VALUED, an ending of a metric's name that no action can have
MINUTE = 60_000_000  # an overdue metric adds up amounts times minutes

_DIGIT_BITS = 32  # squared values outgrow an integer tally, so they are kept digit by digit


class Outcome(Struct, array_like=True, gc=False):
    """Of a person's searches up to a time. It is their vote among the closed windows."""

    until: int
    is_treated: bool
    counters: dict[str, int]  # on closed windows, also METRIC@DAY for each day that added to one
    amounts: dict[str, tuple[float, float]]  # by metric, before exposure and since; may be huge


def add_outcome(counts: Counts, test: ABTest, outcome: Outcome, sign: int) -> None:
    arm, own = f":{test.number}/{outcome.is_treated:d}", Counts()
    for name, count in outcome.counters.items():
        own["arm", "", "", f"{arm}/{name}//0", ""] = count
    is_exposed = "exposed" in outcome.counters
    for metric, amounts in outcome.amounts.items():
        before, since = map(int, amounts)
        for name, amount in (
            *(("total", since), ("squares", since * since), ("products", before * since)),
            ("earlier", before * is_exposed),
            *(("unexposed", before), ("unexposed_squares", before * before)),
        ):
            for place in range(0, amount.bit_length(), _DIGIT_BITS):
                digit = amount >> place & (1 << _DIGIT_BITS) - 1
                own["arm", "", "", f"{arm}/{name}/{metric}/{place}", ""] = digit
    add_counts(counts, own, sign)


class ArmSums:
    """One test's tallies, read back."""

    def __init__(self, tallies: Tallies, test: ABTest) -> None:
        self._sums: Counter[tuple[bool, str, str]] = Counter()
        for (statistic, _, _, topic, _), count in tallies.counts.items():
            if statistic == "arm" and topic.startswith(f":{test.number}/"):
                _, arm, name, rest = topic.split("/", 3)
                metric, _, place = rest.rpartition("/")
                self._sums[arm == "1", name, metric] += count << int(place)

    def by_arm(self, name: str, metric: str = "") -> tuple[int, int]:
        """For the treated arm, and for the control."""
        return self._sums[True, name, metric], self._sums[False, name, metric]

    def users_on(self, day: int, metric: str) -> int:
        """The exposed users who added to the metric on that day."""
        return sum(self.by_arm(f"{metric}@{day}"))

    def metrics(self) -> set[str]:
        return {metric for _, _, metric in self._sums if metric and not metric.endswith(OVERDUE)}

    def sample(self, metric: str) -> Sample:
        columns = (self.by_arm(name, metric) for name in Exposed._fields[1:])
        treated, control = (
            Exposed(*map(float, arm)) for arm in zip(self.by_arm("exposed"), *columns, strict=True)
        )
        rest = (float(sum(self.by_arm(name, metric))) for name in Sample._fields[2:])
        return Sample(treated, control, *rest)
