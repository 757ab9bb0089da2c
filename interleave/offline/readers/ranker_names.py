"""Checks the rankers' names in a table, where any slip would pass for one more ranker."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence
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


def find_strays(pages: Iterable[tuple[Sequence[str], int]]) -> list[str]:
    """The tags that seem to be no contestants, from the number of pages with each set of tags.

    A bandit may show a poor ranker seldom, but in a rival's place. A tag such as `sponsored`
    comes on top of the usual number of teams, or is on next to no pages.
    """
    sizes: dict[str, Counter[int]] = {}
    overall: Counter[int] = Counter()
    for tags, count in pages:
        overall[len(tags)] += count
        for tag in tags:
            sizes.setdefault(tag, Counter())[len(tags)] += count
    if len(sizes) < 3:
        return []
    usual = max(2, overall.most_common(1)[0][0])
    runner_up = sorted(own.total() for own in sizes.values())[-2]
    return sorted(
        tag
        for tag, own in sizes.items()
        if (own.most_common(1)[0][0] > usual and own.total() < runner_up / 4)
        or own.total() < min(5, runner_up / 20)
    )


def _bare(name: str) -> str:
    """A name without its letter case, markup, quotes and invisible characters."""
    text = normalize("NFKC", html.unescape(_TAG.sub("", name))).casefold()
    text = "".join(character for character in text if category(character) != "Cf")
    return _WRAPPED.sub(r"\2", text.strip(" ."))
