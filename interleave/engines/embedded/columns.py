"""A catalogue seen by column: what each field is called, and what it can be used for."""

from collections.abc import Mapping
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
    def __init__(self, name: str, key: str, cells: list[Any]) -> None:
        self.name = name
        self.key = key  # for tantivy, where a dot in a name would start a path
        kinds = set(map(type, cells)) - {NoneType}
        self.has_lists = list in kinds
        if kinds <= _SCALARS:
            items = [cell for cell in cells if cell is not None]
        else:
            cells = [cell if type(cell) is list else [cell] for cell in cells]
            if not set(map(type, chain.from_iterable(cells))) <= _SCALARS:
                cells = [[item for item in cell if type(item) in _SCALARS] for cell in cells]
            items = list(chain.from_iterable(cells))
            kinds = set(map(type, items))
        self._cells, self._items, self._is_text = cells, items, kinds == {str}
        self.is_number = kinds <= {int, float} and max(map(abs, items), default=0) < 2**53
        texts = items if self._is_text else map(as_text, items)
        self.is_prose = not self.is_number and max(map(len, texts)) > _MAX_LABEL

    def values(self) -> list[Any]:
        """Per document: nothing, one value or a list, all of one type."""
        return self._cells if self.is_number else self._texts()

    def texts(self) -> list[str]:
        return [" ".join(cell) if type(cell) is list else cell or "" for cell in self._texts()]

    def _texts(self) -> list[Any]:
        if self._is_text:
            return self._cells
        lists = (cell if type(cell) is list else [cell] for cell in self._cells)
        return [[as_text(item) for item in cell if item is not None] for cell in lists]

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
