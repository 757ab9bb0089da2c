"""A catalogue seen by column: what each field is called, and what it can be used for."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from types import NoneType
from typing import Any

from interleave.engines.embedded.catalogue import MAYBE_THOUSANDS, Document, is_quantity
from interleave.engines.placeholders import as_text
from interleave.errors import InputError, unknown
from interleave.tables import column_key

_MAX_LABEL = 200  # longer text is prose, which nobody filters or sorts by
_SCALARS = frozenset((str, int, float, bool))


class Column:
    """Its cells are looked at only as far as its use demands: most columns are only shown."""

    def __init__(self, name: str, key: str, cells: list[Any]) -> None:
        self.name = name
        self.key = key  # for tantivy, where a dot in a name would start a path
        self._cells = cells
        self._kinds = set(map(type, cells)) - {NoneType}

    @cached_property
    def _items(self) -> list[Any]:
        """The plain values in all cells. Objects, and lists within lists, do not count."""
        if self._kinds <= _SCALARS:
            return [cell for cell in self._cells if cell is not None]
        return list(chain.from_iterable(map(_scalars, self._cells)))

    @cached_property
    def is_number(self) -> bool:
        items = self._items
        return set(map(type, items)) <= {int, float} and max(map(abs, items), default=0) < 2**53

    @cached_property
    def is_prose(self) -> bool:
        texts = self._items if self._kinds == {str} else map(as_text, self._items)
        return not self.is_number and max(map(len, texts)) > _MAX_LABEL

    @property
    def is_sortable(self) -> bool:
        return not (list in self._kinds or self.is_prose)

    def values(self) -> list[Any]:
        """Per document: one value or a list, all of one type."""
        if self._kinds == {str} or (self._kinds <= _SCALARS and self.is_number):
            return [() if cell is None else cell for cell in self._cells]
        lists = map(_scalars, self._cells)
        return list(lists) if self.is_number else [list(map(as_text, each)) for each in lists]

    def texts(self) -> Iterator[str]:
        return map(_text, self._cells)

    def as_labels(self) -> "Column":
        if self.is_prose:
            raise InputError(
                f"{self.name!r} holds text of over {_MAX_LABEL} characters, not labels"
            )
        return self

    def as_numbers(self) -> "Column":
        if not self.is_number:
            texts = list(map(as_text, self._items))
            odd = next((text for text in texts if not is_quantity(text)), None)
            odd = odd or next(filter(MAYBE_THOUSANDS.fullmatch, texts), texts[0])
            raise InputError(
                f"{self.name!r} holds the text {odd[:40]!r}; "
                "write plain numbers, with no unit, quotes or thousands mark"
            )
        return self

    @cached_property
    def looks_numeric(self) -> bool:
        """Such text would sort 10 before 9."""
        first = self._items[:100]
        return sum(is_quantity(as_text(item)) for item in first) > len(first) / 2


class Columns:
    def __init__(self, catalogue: Mapping[str, Document]) -> None:
        self.ids = list(catalogue)
        documents = catalogue.values()
        self.by_name = {
            name: Column(name, f"c{place}", [document.get(name) for document in documents])
            for place, name in enumerate(dict.fromkeys(chain.from_iterable(documents)))
        }
        self._by_key = {column_key(name): column for name, column in self.by_name.items()}

    def __getitem__(self, field: str) -> Column:
        """Letter case, spaces and hyphens do not count, unless they tell two fields apart."""
        column = self.by_name.get(field) or self._by_key.get(column_key(field))
        if column is None:
            raise unknown("field", field, self.by_name)
        return column


def _scalars(cell: Any) -> list[Any]:
    return [item for item in (cell if type(cell) is list else [cell]) if type(item) in _SCALARS]


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    try:
        return " ".join(cell) if type(cell) is list else as_text(_scalars(cell))
    except TypeError:  # not all of the list is text
        return as_text(_scalars(cell))
