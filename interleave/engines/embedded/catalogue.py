"""Reads a catalogue of documents from CSV or JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from interleave.errors import InputError, unknown
from interleave.tables import (
    NO_NUMBER,
    column_key,
    find_layout,
    means_total,
    open_text,
    parse_number,
    read_rows,
)

Document = dict[str, Any]

MAX_DOCUMENTS = 2_000_000
MAX_FIELDS = 1000
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
# What would change if read as a number: 007, +49, 5%, a long code, and 1,234 (a thousand or one?).
_NOT_A_QUANTITY = re.compile(r"^0\d|^\+|%$|\d{16}|^-?[1-9]\d{0,2},\d{3}$")

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_SUM = re.compile(r"[\W\d]+([eE][-+]?\d+)?")  # also with a currency sign or grouped digits


def read_catalogue(path: Path, id_field: str) -> dict[str, Document]:
    """Each document's other fields, by its id, in the file's order."""
    is_json = not _JSON_LINES.isdisjoint(suffix.lower() for suffix in path.suffixes)
    catalogue: dict[str, Document] = {}
    fields: set[str] = set()
    for line, document in _json_lines(path) if is_json else _csv_rows(path, id_field):
        fields.update(document)
        if len(fields) > MAX_FIELDS:
            raise InputError(f"{path}, line {line}: over {MAX_FIELDS:,} different fields")
        key = document.pop(id_field, None)
        if type(key) not in (str, int) or key == "":
            raise InputError(
                f"{path}, line {line}: no text or whole number in {id_field!r}; "
                "set id_field to the field that identifies a document"
            )
        if catalogue.setdefault(str(key), document) is not document:
            raise InputError(f"{path}, line {line}: the id {key!r} was used before")
        if len(catalogue) > MAX_DOCUMENTS:
            raise InputError(f"{path} has over {MAX_DOCUMENTS:,} documents; use a search server")
    if not catalogue:
        raise InputError(f"{path} holds no documents")
    return catalogue


def _json_lines(path: Path) -> Iterator[tuple[int, Document]]:
    decode = msgspec.json.Decoder(Document).decode
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield line, decode(text)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(
                    f"{path}, line {line}: each line must be one JSON object ({error})"
                ) from None


def _csv_rows(path: Path, id_field: str) -> Iterator[tuple[int, Document]]:
    header, *rows = read_rows(path, [id_field])
    names = [
        id_field if column_key(cell) == column_key(id_field) else cell for cell in header.cells
    ]
    if len(names) > MAX_FIELDS:
        raise InputError(f"{path} has over {MAX_FIELDS:,} columns")
    if id_field not in names:
        raise InputError(f"{path}: id_field: {unknown('column', id_field, names)}")
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {twice[0]!r}")
    while rows and _is_total(rows[-1].cells, names.index(id_field)):
        rows.pop()
    documents: list[Document] = []
    for line, cells in rows:
        if len(cells) > len(names):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(names)} column names; "
                "put quotes round a cell that holds the separator"
            )
        pairs = zip(names, cells, strict=False)
        documents.append({name: cell for name, cell in pairs if name and cell})
    commas = find_layout(path, [id_field]).separator == ";" or any(
        _DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row.cells
    )
    for name in set(names) - {id_field}:
        _read_numbers([document for document in documents if name in document], name, commas)
    return zip((row.line for row in rows), documents, strict=True)


def _is_total(cells: list[str], id_place: int) -> bool:
    """A spreadsheet's last row: a word such as Total, nothing but sums, and no id of its own."""
    word, *sums = filter(None, cells)
    has_id = "".join(cells[id_place : id_place + 1]) not in ("", word)
    return means_total(word) and not has_id and bool(sums) and all(map(_SUM.fullmatch, sums))


def is_quantity(cell: str) -> bool:
    return parse_number(cell) is not None and not _NOT_A_QUANTITY.search(cell)


def _read_numbers(documents: list[Document], name: str, decimal_commas: bool) -> None:
    """A column becomes numbers only if all of it is, and none of it could be another number."""
    cells = {document[name] for document in documents}
    filled = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    if not filled or not all(map(is_quantity, filled)):
        return
    if decimal_commas and any(map(MAYBE_THOUSANDS.fullmatch, filled)):
        return
    for document in documents:
        number = parse_number(document[name])
        if number is None:
            del document[name]
        else:
            document[name] = int(number) if number.is_integer() and abs(number) < 1e15 else number
