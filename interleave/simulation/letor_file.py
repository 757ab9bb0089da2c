"""Reads judged queries in the LETOR (SVMlight) format, one query at a time."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interleave.errors import InputError
from interleave.tables import open_text

MAX_FEATURES = 100_000
MAX_CELLS = 100_000_000  # of one query: its documents times its highest feature number
MAX_GRADE = 4

_FORM = "grade qid:QUERY 1:value 2:value ..."
_ADD_FEATURES = f"write each ranker's score as one, as in `{_FORM}`, and name them with --features"
_QRELS = re.compile(r"Q?\d+\s+\S+\s+-?\d+\s*")  # what follows the topic
_FEATURE = re.compile(r"\d+:([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|null|nan)", re.IGNORECASE)


class Query(NamedTuple):
    grades: NDArray[np.int64]  # per document; an unjudged one has 0
    features: NDArray[np.float64]  # a row per document; column 0 is feature 1; NaN where missing


class _Line(NamedTuple):
    number: int
    grade: int
    query: str | None
    features: str


def read_queries(path: Path) -> Iterator[Query]:
    """The file's queries. Without `qid:`, their sizes come from LightGBM's group file beside it."""
    found = has_features = False
    with open_text(path) as file:
        for lines in _groups(path, _lines(path, file)):
            found = True
            has_features = has_features or any(line.features for line in lines)
            yield Query(np.array([line.grade for line in lines]), _features(path, lines))
    if not found:
        raise InputError(f"{path} is empty")
    if not has_features:
        raise InputError(f"{path} has judgments but no features; {_ADD_FEATURES}")


def _lines(path: Path, file: Iterator[str]) -> Iterator[_Line]:
    for number, text in enumerate(file, 1):
        parts = text.partition("#")[0].split(None, 1)
        if not parts:
            continue
        rest = parts[1] if len(parts) > 1 else ""
        if _QRELS.fullmatch(rest):
            raise InputError(
                f"{path}, line {number}: TREC judgments have no features; {_ADD_FEATURES}"
            )
        try:
            grade = float(parts[0])
        except ValueError:
            raise InputError(f"{path}, line {number}: expected `{_FORM}`") from None
        if not (grade.is_integer() and grade <= MAX_GRADE):
            raise InputError(
                f"{path}, line {number}: the grade is {parts[0][:20]}, but simulated users know "
                f"whole grades from 0 to {MAX_GRADE}"
            )
        query = None
        if rest[:4].lower() == "qid:":
            query, *others = rest.split(None, 1)
            query, rest = query[4:], "".join(others)
        yield _Line(number, int(max(grade, 0)), query, rest.rstrip())


def _groups(path: Path, lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    seen: set[str | None] = set()
    for query, group in groupby(lines, lambda line: line.query):
        if query is None and not seen:
            yield from _sized_groups(path, group)
            seen.add(None)
            continue
        block = list(group)
        where = f"{path}, line {block[0].number}"
        if query is None or None in seen:
            raise InputError(f"{where}: some lines have a qid and some have none")
        if query in seen:
            raise InputError(f"{where}: query {query:.40} came earlier too; sort the lines by qid")
        seen.add(query)
        yield block


def _sized_groups(path: Path, lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    names = [f"{base}.{kind}" for base in (plain, path) for kind in ("query", "group", "query.gz")]
    groups = next((name for name in names if Path(name).is_file()), None)
    if groups is None:
        raise InputError(f"{path} has no qid on its lines, and no group file at {names[0]}")
    with open_text(groups) as file:
        sizes = file.read().split()
    for size in sizes:
        if not (size.isdecimal() and len(size) < 10):
            raise InputError(f"{groups} must hold one group size a line, not {size[:20]!r}")
        block = list(islice(lines, int(size)))
        if len(block) < int(size):
            raise InputError(f"the sizes in {groups} add up to more lines than {path} has")
        if block:
            yield block
    if next(lines, None):
        raise InputError(f"the sizes in {groups} add up to fewer lines than {path} has")


def _features(path: Path, lines: list[_Line]) -> NDArray[np.float64]:
    counts = [line.features.count(":") for line in lines]
    # One call to numpy's parser for the whole query: several times quicker than a split per line.
    text = " ".join(line.features for line in lines).replace(":", " ").lower()
    if not text.strip():
        return np.zeros((len(lines), 0))
    try:
        cells = np.loadtxt([text.replace("null", "nan")], ndmin=1).reshape(sum(counts), 2)
    except ValueError:
        raise _fault(path, lines) from None
    numbers, values = cells.T
    known = (numbers >= 1) & (numbers <= MAX_FEATURES) & (numbers == numbers.round())
    if not known.all() or np.isinf(values).any():
        raise _fault(path, lines)
    width = int(numbers.max())
    if width * len(lines) > MAX_CELLS:
        raise InputError(
            f"{path}, line {lines[0].number}: a query of {len(lines):,} documents and {width:,} "
            f"features is over the limit of {MAX_CELLS:,} values"
        )
    places = np.repeat(np.arange(len(lines)) * width, counts) + numbers.astype(np.int64) - 1
    if (np.diff(places) <= 0).any() and len(np.unique(places)) < len(places):
        raise _fault(path, lines)
    features = np.zeros(len(lines) * width)
    features[places] = values
    return features.reshape(len(lines), width)


def _fault(path: Path, lines: list[_Line]) -> InputError:
    """Finds the cell that made a query unreadable."""
    for line in lines:
        seen = set()
        for cell in line.features.split():
            where = f"{path}, line {line.number}: {cell[:40]!r}"
            number, _, value = cell.partition(":")
            if not _FEATURE.fullmatch(cell) or np.isinf(float(value.lower().replace("null", "0"))):
                return InputError(f"{where} is not a feature; expected `{_FORM}`")
            if not 1 <= float(number) <= MAX_FEATURES:
                return InputError(
                    f"{where}: features are numbered from 1 to {MAX_FEATURES:,} "
                    "(in scikit-learn, save with zero_based=False)"
                )
            if float(number) in seen:
                return InputError(f"{where}: the line gives this feature twice")
            seen.add(float(number))
    return InputError(f"{path}, from line {lines[0].number}: expected `{_FORM}`")
