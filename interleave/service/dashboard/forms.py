"""Carries out what a button of the dashboard asks for."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from interleave.errors import InputError
from interleave.experiment.experiment import Experiment, Status
from interleave.validation import convert

_Percent = Annotated[float, Meta(gt=0, lt=100)]


class StaleFormError(InputError):
    """The experiment has changed since the form was shown."""


def seen(state: Status) -> str:
    """What a form remembers of the state in which it was shown."""
    return f"{state.run}/{state.status}/{state.confirming or state.promoted or ''}"


def carry_out(experiment: Experiment, action: str, form: Mapping[str, str]) -> None:
    """A second click on Resume would end an A/B test, so a stale form does nothing but pause."""
    present = seen(experiment.state())
    if action != "pause" and form.get("seen", present) != present:
        raise StaleFormError(
            "the experiment has changed since that page was loaded, so nothing was done; "
            "look at it again first"
        )
    ranker = form.get("ranker", "")
    if action == "confirm":
        percent = convert(form.get("percent"), _Percent, "percent", from_text=True)
        experiment.confirm(ranker, percent / 100)
    elif action == "promote":
        experiment.promote(ranker)
    else:
        getattr(experiment, action)()
