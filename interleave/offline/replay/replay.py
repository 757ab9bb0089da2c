"""What a policy would have done on logged traffic."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from interleave.errors import InputError
from interleave.evidence.registry import kind_of
from interleave.offline.database import MEMORY_MB, open_duckdb
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.skips import Skipped, Skips, describe
from interleave.offline.readers.sources import LogInput, Logs, Reading
from interleave.offline.replay.estimates import Estimate, Target, estimate
from interleave.offline.replay.kinds import KINDS
from interleave.offline.replay.propensities import fair_sample
from interleave.offline.replay.replayer import Playback, find_environment, play_back, sort_by_arm
from interleave.offline.replay.traffic import Traffic, load_traffic
from interleave.statistics.rules import Rules
from interleave.validation import convert

_CHOICES_PRINTED = 8
_STREAM = 0x7265706C


class Choice(Struct, frozen=True):
    rankers: list[str]
    searches: int


class FirstVerdict(Struct, frozen=True):
    status: str
    winners: list[str]
    steps: int  # the searches that the policy would have needed
    log_searches: int  # those of the log that were read to find them
    log_share: float


class PolicyReplay(Struct, frozen=True):
    policy: str
    steps: int  # the searches that it served before the log ran out
    verdict: FirstVerdict | None
    choices: list[Choice]  # the commonest first
    mean_reward: float | None
    events_per_cpu_second: float


class Replay(Struct, frozen=True):
    feedback: str
    rankers: list[str]
    searches: int
    results: list[PolicyReplay]
    estimate: Estimate | None
    remarks: list[str]
    skipped: list[Skipped]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def __str__(self) -> str:
        parts = [f"{self.searches:,} logged searches of {len(self.rankers):,} rankers"]
        parts += ["\n".join(_word(result)) for result in self.results]
        parts += [self.estimate.text] if self.estimate else []
        return "\n\n".join(filter(None, [*parts, "\n".join(self.remarks + describe(self.skipped))]))

    __repr__ = __str__


def replay(
    logs: Logs,
    policy: str | Sequence[str] | None = None,
    *,
    target: Target | None = None,
    parameters: Mapping[str, float] | None = None,
    seed: int = 0,
    experiment: str | None = None,
    run: int | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    segment: str | None = None,
    memory_mb: int = MEMORY_MB,
    **options: Any,
) -> Replay:
    """Replays policies on a log or a data frame, or estimates the reward of a fixed `target`.

    `target` is "uniform", a ranker, a CSV file, or chances by ranker, perhaps within positions.
    `options` are those of `analyze` for reading a log and for replacing its rules.
    """
    reading, rules = Reading.apart_from(options)
    convert(rules, Rules)
    if seed < 0:
        raise InputError("the seed must not be negative")
    with open_duckdb(memory_mb) as db:
        source = LogInput(db, logs, Skips())
        traffic = load_traffic(
            db, source, reading, Scope(experiment, run, since, until, segment, rules)
        )
    policies = [policy] if isinstance(policy, str) else list(policy or ())
    if not policies and target is None:
        policies = [kind_of(traffic.rules.feedback).default_policy]
    estimated = None if target is None else estimate(traffic, target)
    results, remarks = replay_traffic(traffic, policies, parameters or {}, seed)
    feedback, rankers, size = traffic.rules.feedback, list(traffic.rankers), len(traffic.arm)
    return Replay(feedback, rankers, size, results, estimated, remarks, source.skips.listed())


def replay_traffic(
    traffic: Traffic, policies: Sequence[str], parameters: Mapping[str, float], seed: int
) -> tuple[list[PolicyReplay], list[str]]:
    if not policies:
        return [], []
    environments = {name: find_environment(traffic, name) for name in policies}
    # Streams of their own: a log that was generated from the same seed must not share its draws.
    thinning, choosing = np.random.SeedSequence([seed, _STREAM]).spawn(2)
    usable = fair_sample(traffic, np.random.default_rng(thinning))
    index = sort_by_arm(traffic, usable)
    results = [
        _result(
            name,
            traffic,
            play_back(traffic, index, environment, parameters, np.random.default_rng(choosing)),
        )
        for name, environment in environments.items()
    ]
    remarks = ["A replay runs no health checks: `analyze` says whether a log can be trusted."]
    if (dropped := np.count_nonzero(traffic.arm >= 0) - len(index.places)) > 0:
        remarks.append(
            f"To even out the log's unequal chances, {dropped:,} searches were set aside."
        )
    if len(index.votes) > index.votes.max() + 1:
        remarks.append(
            "Only a user's first search with the same rankers is a vote here; live, more of "
            "them count, so a verdict may come sooner."
        )
    return results, remarks


def _result(policy: str, traffic: Traffic, played: Playback) -> PolicyReplay:
    names, size = traffic.rankers, len(traffic.arm)
    verdict = None
    if played.verdict:
        status, winners, steps, read = played.verdict
        verdict = FirstVerdict(status, [names[n] for n in winners], steps, read, read / size)
    choices = [
        Choice(sorted({names[a], names[b]}), int(played.picked[a, b]))
        for a, b in np.argwhere(played.picked)
    ]
    choices.sort(key=lambda choice: -choice.searches)
    reward = None
    if KINDS[traffic.rules.feedback].earns and played.mean_value is not None:
        low, high = traffic.rules.reward_range
        reward = low + played.mean_value * (high - low)
    pace = played.read / max(played.cpu_seconds, 1e-9)
    return PolicyReplay(policy, played.steps, verdict, choices, reward, pace)


def _word(result: PolicyReplay) -> Iterator[str]:
    if verdict := result.verdict:
        yield (
            f"{result.policy}: {verdict.status} ({', '.join(verdict.winners)}) after "
            f"{verdict.steps:,} searches of its own, found in the first {verdict.log_share:.1%} "
            "of the log"
        )
    else:
        yield f"{result.policy}: no verdict before the log ran out"
    earned = "" if result.mean_reward is None else f", earning {result.mean_reward:.4g} a page"
    yield f"It would have served {result.steps:,} searches{earned}:"
    for choice in result.choices[:_CHOICES_PRINTED]:
        share = choice.searches / result.steps
        yield f"{choice.searches:>12,} {share:>7.1%}  {' against '.join(choice.rankers)}"
    if rest := result.choices[_CHOICES_PRINTED:]:
        searches = sum(choice.searches for choice in rest)
        yield f"{searches:>12,} {searches / result.steps:>7.1%}  {len(rest):,} others"
