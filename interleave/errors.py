"""The errors that callers are expected to handle."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad config, request, event or file. Nothing was changed: exit 2, or HTTP 400."""


class UnavailableError(RuntimeError):
    """The store or every ranker is out of reach; a retry is safe: exit 1, or HTTP 503."""


class CatchingUpError(UnavailableError):
    """The tallies are still far behind the log. Its message names no host or file."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = sorted(known)
    nearest = get_close_matches(str(name).lower()[:100], choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {', '.join(choices)}"
    return InputError(f"unknown {kind} {str(name)[:100]!r}; {hint}")


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the {extra!r} extra: run `pip install '.[{extra}]'` in the checkout"
    )
