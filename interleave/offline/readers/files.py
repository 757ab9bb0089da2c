"""Finds a log's files, tells their kind, and looks at their ends."""

import glob
import gzip
import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from uuid import uuid4

from interleave.errors import InputError
from interleave.offline.readers.skips import Skips
from interleave.tables import open_text

BROKEN_LINE = "the line is not a whole JSON record"
FOREIGN = "the record lacks the fields of the log's format, which --format sets"
CUT_OFF = "the last line was cut off"
_HEAD_BYTES = 1 << 16


def expand(given: Sequence[object]) -> list[str]:
    files: list[str] = []
    for each in given:
        if not isinstance(each, str | PathLike):
            raise InputError(f"a log is a path or a data frame, not this {type(each).__name__}")
        name = fspath(each)
        if "://" in name:
            files.append(name)
            continue
        matches = [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        found = [str(file) for match in matches for file in _files_in(Path(match))]
        if not found:
            raise InputError(f"{name}: no such file (a pipe cannot be read; save it first)")
        files += found
    filled = [file for file in dict.fromkeys(files) if "://" in file or Path(file).stat().st_size]
    if not filled:
        raise InputError(f"{files[0]} is empty" if files else "give at least one log")
    return filled


def plain_copy(file: str, scratch: Path, skips: Skips) -> str:
    """The file's bytes, unpacked as far as they go, without a byte-order mark."""
    copy = scratch / f"{uuid4().hex}.txt"
    with _open(file) as given, copy.open("wb") as output:
        try:
            output.write(given.read1(_HEAD_BYTES).removeprefix(BOM_UTF8))
            while block := given.read1(_HEAD_BYTES):
                output.write(block)
        except EOFError:
            skips.add("the gzip file ends early, so the rest is lost", 1, file)
    return str(copy)


def count_broken_lines(files: Sequence[str], count: int, skips: Skips) -> None:
    """Finds examples for the lines that were no JSON, which an engine gives only as nulls."""
    local = [file for file in files if "://" not in file]
    for file in local:
        if count and not is_gzip(file) and _is_broken(last := last_line(file)):
            skips.add(CUT_OFF, 1, f"{file}: {last.decode(errors='replace')}")
            count -= 1
    if count:
        example = next(_broken_lines(local), "")
        is_json = local == list(files) and not example
        skips.add(FOREIGN if is_json else BROKEN_LINE, count, example)


def _files_in(path: Path) -> list[Path]:
    inside = sorted(path.rglob("[!._]*")) if path.is_dir() else [path]
    return [file for file in inside if file.is_file()]


def container(file: str) -> str:
    if "://" in file:
        return "json" if ".json" in file.lower() or ".ndjson" in file.lower() else "parquet"
    if starts(file, b"PAR1"):
        return "parquet"
    if starts(file, b"PK\x03\x04"):
        raise InputError(f"{file} is a workbook or an archive; save the table as CSV")
    if first_records(file):
        return "json"
    with open_text(file) as text:
        if text.read(100).lstrip().startswith(("{", "[{", "[\n", "[\r")):
            raise InputError(f"{file} is not JSON Lines; put one whole object on each line")
    return "csv"


def is_gzip(file: str) -> bool:
    return file.lower().endswith(".gz")


@contextmanager
def _open(file: str) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(file) if is_gzip(file) else Path(file).open("rb") as given:
            yield given
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {file}: {error}") from None


def starts(file: str, prefix: bytes) -> bool:
    return "://" not in file and next(_lines(file), b"").startswith(prefix)


def _lines(file: str) -> Iterator[bytes]:
    with _open(file) as given, suppress(EOFError):
        yield from given


def first_records(file: str) -> list[dict[str, Any]]:
    lines = () if "://" in file else islice(_lines(file), 100)
    return [json.loads(line) for line in lines if line.strip() and not _is_broken(line)]


def _is_broken(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return bool(line.strip()) and not isinstance(json.loads(line), dict)
    return True


def _broken_lines(files: Sequence[str]) -> Iterator[str]:
    for file in files:
        for number, line in enumerate(_lines(file), 1):
            if _is_broken(line):
                yield f"{file}, line {number}: {line.decode(errors='replace').strip()}"


def last_line(file: str) -> bytes:
    """What follows the last line break of a file that is not packed."""
    with Path(file).open("rb") as given:
        given.seek(max(0, Path(file).stat().st_size - _HEAD_BYTES))
        return given.read().replace(b"\r", b"\n").rpartition(b"\n")[2]
