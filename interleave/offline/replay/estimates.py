"""What a fixed target policy would have earned on a reward log, by inverse-chance weights."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from interleave.errors import InputError, unknown
from interleave.offline.replay.kinds import KINDS
from interleave.offline.replay.propensities import logged_propensities
from interleave.offline.replay.traffic import Traffic
from interleave.tables import column_key, parse_number, read_rows

Target = str | PathLike[str] | Mapping[Any, Any]

_FEWEST_ROWS = 100
_FEWEST_REWARDS = 5


class Estimate(Struct, frozen=True):
    """Mean rewards per page, in the log's units. None is a result unless `reliable`."""

    reliable: bool
    text: str
    ipw: float
    stderr: float  # of `ipw`
    self_normalised: float | None
    effective_sample_size: float
    rows: int  # that the target could have shown
    logged: float  # what the logging policy earned


def estimate(traffic: Traffic, target: Target) -> Estimate:
    if not KINDS[traffic.rules.feedback].earns:
        raise InputError("--target needs a log of rewards; for clicks or ratings give --policy")
    table = _target_table(traffic, target)
    weights = np.where(traffic.arm < 0, 0.0, table[traffic.context, traffic.arm])
    weights /= np.where(weights > 0, logged_propensities(traffic), 1.0)
    low, high = traffic.rules.reward_range
    rewards = low + traffic.value * (high - low)
    ipw, stderr = _mean(weights * rewards, traffic.voter)
    coverage, coverage_error = _mean(weights, traffic.voter)
    size, rewarded = _effective(weights), _effective(weights * rewards)
    normalised = ipw / coverage if coverage else None
    if size < _FEWEST_ROWS:
        doubt = f"its weight rests on the equivalent of {size:.0f} rows"
    elif rewarded < _FEWEST_REWARDS:
        doubt = f"it rests on the equivalent of {rewarded:.0f} rewarded rows"
    elif abs(coverage - 1) > 0.02 + 4 * coverage_error:
        doubt = (
            f"the weights average {coverage:.2f}, not 1, so the logged chances are wrong or the "
            "target shows rankers where the log never could"
        )
    else:
        doubt = ""
    text = (
        f"No estimate for this target: {doubt}. Log more traffic that gives its rankers a chance."
        if doubt
        else f"The target would have earned {ipw:.4g} a page (IPW, standard error {stderr:.2g}), "
        f"or {normalised:.4g} self-normalised; the log earned {rewards.mean():.4g}. "
        f"The effective sample size is {size:,.0f} of {len(weights):,} rows."
    )
    rows = int(np.count_nonzero(weights))
    return Estimate(not doubt, text, ipw, stderr, normalised, size, rows, float(rewards.mean()))


def _mean(values: Any, voters: Any) -> tuple[float, float]:
    """With its standard error, which allows that one voter's rows are alike."""
    mean = values.mean()
    deviations = np.bincount(voters, values - mean)
    count = len(deviations)
    return float(mean), float(
        np.sqrt(deviations @ deviations * count / max(count - 1, 1)) / len(values)
    )


def _effective(weights: Any) -> float:
    return float(np.abs(weights).sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _target_table(traffic: Traffic, target: Target) -> Any:
    """The chance of each ranker in each context."""
    given = target if isinstance(target, Mapping) else _read_target(fspath(target), traffic.rankers)
    by_context = {str(context): chances for context, chances in given.items()}
    if not all(isinstance(chances, Mapping) for chances in given.values()):
        by_context = dict.fromkeys(traffic.contexts, given)
    places = {name: place for place, name in enumerate(traffic.rankers)}
    table = np.zeros((len(traffic.contexts), len(places)))
    for row, context in zip(table, traffic.contexts, strict=True):
        if context not in by_context:
            raise InputError(f"the target has no chances for the position or segment {context!r}")
        for name, chance in by_context[context].items():
            if str(name) not in places:
                raise unknown("ranker in the target", name, places)
            if (number := parse_number(str(chance))) is None or number < 0:
                raise InputError(
                    f"the target's chance of {name!r} is no number from 0 to 1: {chance!r}"
                )
            row[places[str(name)]] = number
        if abs(row.sum() - 1) > 0.011:
            raise InputError(f"the target's chances add up to {row.sum():.4g}, not 1")
    return table / table.sum(axis=1, keepdims=True)


def _read_target(text: str, rankers: tuple[str, ...]) -> Mapping[str, Any]:
    if text in rankers:
        return {text: 1}
    if text == "uniform":
        return dict.fromkeys(rankers, 1 / len(rankers))
    if "=" in text and not Path(text).is_file():
        return {
            name.strip(): p.strip()
            for name, _, p in (each.rpartition("=") for each in text.split(","))
        }
    if not Path(text).is_file():
        raise unknown("target (or file)", text, ("uniform", *rankers))
    header, *rows = read_rows(text, ("ranker", "chance", "position", "segment"))
    keys = [column_key(name).replace("segment", "position") for name in header.cells]
    if not {"ranker", "chance"} <= set(keys):
        raise InputError(f"{text} needs the columns ranker and chance, and perhaps position")
    by_context: dict[str, dict[str, str]] = {}
    for row in rows:
        cells = dict(zip(keys, row.cells, strict=False))
        chances = by_context.setdefault(cells.get("position", ""), {})
        chances[cells.get("ranker", "")] = cells.get("chance", "")
    return by_context if "position" in keys else by_context.get("", {})
