"""The values that a tuned ranker's knobs have: on a page that tunes them, and on any other."""

from collections.abc import Mapping
from typing import Any

from interleave.engines.base import Setting
from interleave.engines.placeholders import KNOBS, placeholders_in
from interleave.errors import InputError, unknown
from interleave.evidence.events import Assignment, Control, Setup, Tune
from interleave.evidence.tuning import searches_tuned, setting_names
from interleave.experiment.requests import SearchRequest, SelectionToken
from interleave.experiment.runs import Runs
from interleave.policies.tuning.tuner import Tuner, settings_of
from interleave.statistics import slopes
from interleave.statistics.tallies import versioned
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.follower import Follower
from interleave.stores.state import State


class Knobs:
    def __init__(self, tune: Tune, runs: Runs, follower: Follower) -> None:
        self.tune = tune
        self.names = setting_names(tune.ranker, tune.settings_per_page)
        self._runs = runs
        self._follower = follower
        self._latest: tuple[Checkpoint, Setup, Tuner, Setting] | None = None

    def are_tuned(self, state: State) -> bool:
        """Whether new searches still tune them."""
        return state.frozen_knobs(self._runs.setup(state)) is None

    def propose(self, setup: Setup, seed: int) -> slopes.Trial:
        return self._follow(setup)[0].propose(seed, len(self.names))

    def settings(self, state: State, trial: slopes.Trial | None = None) -> dict[str, Setting]:
        """By the name of a list. Under its own name the ranker has the best values so far."""
        setup, ranker = self._runs.setup(state), self.tune.ranker
        frozen = state.frozen_knobs(setup)
        settings = {ranker: Setting(ranker, frozen) if frozen else self._follow(setup)[1]}
        if trial:
            values = settings_of(self.tune.knobs, trial)
            for name, knobs in zip(setting_names(ranker, len(values)), values, strict=True):
                settings[name] = Setting(ranker, knobs)
        return settings

    def check(self, request: SearchRequest, token: SelectionToken | None) -> None:
        """Lists that a caller brings count only if we know the values that they were made with."""
        if token is None and request.enrol and self.tune.searches:
            raise InputError(
                f"selection is missing: {self.tune.ranker!r} is tuned, so call select first, fetch "
                "the lists that it names with its `knobs`, and pass its `selection` on"
            )
        if token and token.assignment.trial and not _can_be_counted(token.assignment):
            raise InputError("selection: pass it just as select returned it")

    def _follow(self, setup: Setup) -> tuple[Tuner, Setting]:
        latest, recent = self._latest, self._follower.recent
        if latest is None or latest[0] is not recent or latest[1] is not setup:
            counts = recent.so_far.totals.counts if recent.run == setup.run else {}
            tuner = Tuner(self.tune.knobs, counts, _counted(self.tune, setup))
            latest = self._latest = recent, setup, tuner, Setting(self.tune.ranker, tuner.best())
        return latest[2:]


def due_freeze(setup: Setup, state: State, checkpoint: Checkpoint) -> Control | None:
    """The control that ends the tuning, once its searches are spent."""
    tune, counts = setup.tune, checkpoint.so_far.totals.counts
    if tune is None or state.frozen_knobs(setup) is not None:
        return None
    if searches_tuned(counts, _counted(tune, setup)) < tune.searches:
        return None
    return Control(
        action="freeze",
        run=setup.run,
        ranker=tune.ranker,
        fingerprint=setup.fingerprints[tune.ranker],
        knobs=Tuner(tune.knobs, counts, _counted(tune, setup)).best(),
    )


def check_placeholders(table: Mapping[str, Any], tune: Tune | None, where: str) -> None:
    """Only the tuned ranker of an experiment's table may read knobs, and only those that it has."""
    rankers = table["rankers"] if isinstance(table["rankers"], dict) else {}
    parts = {**table, "rankers": None} | {f"rankers.{name}": own for name, own in rankers.items()}
    for key, part in parts.items():
        for name in sorted(each for each in placeholders_in(part) if each.startswith(KNOBS)):
            if tune is None:
                raise InputError(f"{where}.{key}: {{{{{name}}}}} needs a table [{where}.tune]")
            if key != f"rankers.{tune.ranker}":
                raise InputError(
                    f"{where}.{key}: only the tuned ranker, {tune.ranker!r}, has {{{{{name}}}}}"
                )
            if (knob := name.removeprefix(KNOBS)) not in tune.knobs:
                raise InputError(f"{where}.{key}: {unknown('knob', knob, tune.knobs)}")


def _can_be_counted(assignment: Assignment) -> bool:
    """One without fingerprints only continues a search, and is never logged."""
    trial, names = assignment.trial, assignment.rankers
    if not (trial and assignment.fingerprints):
        return True
    try:
        slopes.ballot(trial, [0] * len(names))
    except (LookupError, ValueError, ArithmeticError):
        return False
    return names == setting_names(next(iter(assignment.fingerprints)), len(trial.places))


def _counted(tune: Tune, setup: Setup) -> str:
    return versioned(tune.ranker, setup.fingerprints[tune.ranker])
