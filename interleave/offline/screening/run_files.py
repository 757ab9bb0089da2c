"""Reads a ranker's saved results, in TREC's form or MS MARCO's, and the topics that they answer."""

import heapq
import re
from collections import defaultdict
from itertools import pairwise
from math import isfinite
from pathlib import Path

from interleave.errors import InputError
from interleave.offline.readers.skips import Skips
from interleave.offline.screening.click_models import DEPTH
from interleave.tables import FilePath, column_key, open_text, read_rows

Lists = dict[str, list[str]]
_Entry = tuple[float, str]  # a score and a doc

_TREC, _MS_MARCO = "`topic Q0 doc rank score tag`", "`topic doc rank`"
_TOP = re.compile("<top>", re.IGNORECASE)
_NUMBER = re.compile(r"<num>\s*(?:Number:)?\s*([^\s<]+)", re.IGNORECASE)
_TITLE = re.compile(r"<title>\s*(?:Topic:)?(.*?)(?:</?[a-z]+>|\Z)", re.IGNORECASE | re.DOTALL)


def read_run(path: FilePath, skips: Skips) -> tuple[str, Lists]:
    """A run's tag and lists. As in trec_eval, order is by score and then id, descending.

    A run of three columns goes by its ranks, and is named after its file.
    """
    tops: dict[str, list[_Entry]] = defaultdict(list)
    tags, form = set(), None
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            cells = line.split()
            own = form or (_MS_MARCO if len(cells) == 3 else _TREC)
            entry = _entry(cells, own)
            if entry is None:
                example = f"{path}, line {number}: {line.strip()}"
                skips.add(f"a run's line is not {own}", bool(cells), example)
                continue
            form = own
            tags.add(" ".join(cells[5:]))
            top = tops[cells[0]]
            if len(top) < DEPTH or entry > top[0]:
                _admit(top, entry)
    if not tags:
        raise InputError(f"{path} is no run: none of its lines is {_TREC} or {_MS_MARCO}")
    if len(tags) > 1:
        shown = [tag[:60] for tag in sorted(tags)[:2]]
        raise InputError(f"{path} must be one run, but has {len(tags)} tags, such as {shown}")
    if form == _MS_MARCO:
        _refuse_scores_as_ranks(path, tops)
    return tags.pop() or Path(path).name.partition(".")[0], {
        topic: [doc for _, doc in sorted(top, reverse=True)] for topic, top in tops.items()
    }


def read_topics(path: FilePath) -> dict[str, str]:
    """Each topic's query: its title in TREC's `<top>` form, or else from a table."""
    with open_text(path) as file:
        _, *blocks = _TOP.split(file.read())
    topics = _titles(blocks) if blocks else _tabled_topics(path)
    if not topics:
        raise InputError(
            f"{path} holds no topics; give a table of topic and query, "
            "or TREC's <top> blocks with <num> and <title>"
        )
    return topics


def _entry(cells: list[str], form: str) -> _Entry | None:
    try:
        if form == _MS_MARCO:
            _, doc, rank = cells
            score = -float(rank)
        else:
            _, _, doc, _, written, _, *_ = cells
            score = float(written)
    except ValueError:
        return None
    return (score, doc) if isfinite(score) else None


def _admit(top: list[_Entry], entry: _Entry) -> None:
    """Keeps the best entries in a heap, and each doc only at its best score."""
    for place, (_, doc) in enumerate(top):
        if doc == entry[1]:
            top[place] = max(top[place], entry)
            heapq.heapify(top)
            return
    (heapq.heappush if len(top) < DEPTH else heapq.heapreplace)(top, entry)


def _refuse_scores_as_ranks(path: FilePath, tops: dict[str, list[_Entry]]) -> None:
    """Scores or grades in the third column would turn each list upside down."""
    for topic, top in tops.items():
        ranks = sorted(-score for score, _ in top)
        if ranks[0] not in (0, 1) or any(b - a < 1 for a, b in pairwise(ranks)):
            raise InputError(
                f"{path}: the third column of topic {topic[:60]!r} does not count up from 0 or 1, "
                f"as ranks do; write a run with scores as {_TREC}"
            )


def _titles(blocks: list[str]) -> dict[str, str]:
    titles = {}
    for block in blocks:
        if (number := _NUMBER.search(block)) and (title := _TITLE.search(block)):
            # The early TREC topics are numbered 051, and their runs say 51.
            titles[number[1]] = title[1]
            titles.setdefault(number[1].lstrip("0"), title[1])
    return titles


def _tabled_topics(path: FilePath) -> dict[str, str]:
    """The columns topic and query; without a header, those two in that order."""
    rows = [row.cells for row in read_rows(path, ("topic", "query"))]
    header = [column_key(cell) for cell in rows[0]]
    topic, query = 0, 1
    if {"topic", "query"} <= set(header):
        topic, query = header.index("topic"), header.index("query")
    topics = {cells[topic]: cells[query] for cells in rows if len(cells) > max(topic, query)}
    # A data frame writes whole numbers as 51.0 once one is missing.
    return {name.removesuffix(".0"): text for name, text in topics.items()} | topics
