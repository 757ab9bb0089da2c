"""Checks the rankers' names in a table, where any slip would pass for one more ranker."""

import html
import re
from collections.abc import Iterable
from unicodedata import category, normalize

from interleave.errors import InputError

_TAG = re.compile(r"</?[a-z][^<>]*>", re.IGNORECASE)
_WRAPPED = re.compile(r"""^([*_`~"']+)(.+)\1$""")


def refuse_lookalikes(rankers: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(rankers):
        if any(category(character) == "Cc" for character in name):
            raise InputError(
                f"the ranker {name[:60]!r} holds a control character, a tab or a line break; "
                "remove it"
            )
        other = spellings.setdefault(_bare(name) or name, name)
        if other != name:
            raise InputError(f"the rankers {other!r} and {name!r} look like one; spell it one way")


def _bare(name: str) -> str:
    """A name without its letter case, markup, quotes and invisible characters."""
    text = normalize("NFKC", html.unescape(_TAG.sub("", name))).casefold()
    text = "".join(character for character in text if category(character) != "Cf")
    return _WRAPPED.sub(r"\2", text.strip(" ."))
