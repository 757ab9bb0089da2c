"""Tries what a searcher does after the first page: the next one, a sort and a filter."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from interleave.engines.base import Fetched
from interleave.engines.clauses import as_list, read_sort
from interleave.engines.facets import choices_in
from interleave.engines.onboarding.trial import Refinement, Trial
from interleave.engines.placeholders import placeholders_in
from interleave.errors import InputError

Document = Mapping[str, Any]

_PAGE = 10
_QUERIES = 3  # for page 2
_BOUND = re.compile(r"'range'| TO ")
_WITHIN_TEXT = re.compile(r"[\w+-]\{\{|\}\}[\w|/]")  # as in "now-{{params.days}}d"


class _Page(NamedTuple):
    ids: list[Any]
    documents: list[Document]
    total: int
    error: str | None


class Refiner:
    """Adds to a trial. `preview` is the experiment's, and `queries` has each ranker's best."""

    def __init__(
        self,
        trial: Trial,
        preview: Callable[..., Fetched],
        queries: Mapping[str, Sequence[str]],
        params: Mapping[str, Any],
        sample: Sequence[Document],
    ) -> None:
        self._trial, self._preview, self._params = trial, preview, params
        self._queries = {name: best[:_QUERIES] for name, best in queries.items() if best}
        self._first = {name: self._ask(name) for name in self._queries}
        self._documents = [*(d for page in self._first.values() for d in page.documents), *sample]

    def page_two(self) -> None:
        failures = {}
        for name, queries in self._queries.items():
            pages = [(self._ask(name, q), self._ask(name, q, k=2 * _PAGE)) for q in queries]
            full = [(one, two) for one, two in pages if len(one.ids) == _PAGE]
            if error := next((two.error for _, two in pages if two.error), None):
                failures[name] = error
            elif any(two.ids[:_PAGE] != one.ids for one, two in full):
                self._warn(
                    f"{name} changes its top {_PAGE} when asked for more, so later pages follow "
                    "another order: give it a fixed window, `k` or `pagination_depth`"
                )
            elif all(len(two.ids) == _PAGE for _, two in full) and (
                len(full) == _QUERIES or any(two.total > _PAGE for _, two in full)
            ):
                self._warn(
                    f"{name} has no page 2, as its list ends after {_PAGE} results: "
                    "raise its `rank_window_size`, its `k` or its own limit"
                )
        self._trial.refinements.append(Refinement("page 2", f"results 11 to {2 * _PAGE}", failures))

    def fields(self, wanted: Sequence[str]) -> None:
        """An engine passes over a field that it does not know."""
        found = {"id"}.union(*self._documents)
        for field in wanted if self._documents else ():
            if not (fnmatch.filter(found, field) or fnmatch.filter(found, field.partition(".")[0])):
                self._warn(f"no result has {field!r}, which the engine's `fields` names")

    def sort(self, given: str | None) -> None:
        """A field that is guessed and suits no ranker may just be one that cannot be sorted."""
        sort = given or next((f"{field} desc" for field in _numeric_fields(self._documents)), None)
        failures = {}
        for name in self._queries if sort else ():
            page, (field, order) = self._ask(name, sort=sort), read_sort(sort)[0]
            numbers = [each[field] for each in page.documents if _is_number(each.get(field))]
            if page.error:
                failures[name] = page.error
            elif numbers != sorted(numbers, reverse=order == "desc"):
                self._warn(f"{name} ignores the sort {sort!r}")
        if failures and not given and len(failures) == len(self._queries):
            reason = next(iter(failures.values()))
            self._warn(f"no ranker can sort by {sort!r}; name a real sort with --sort ({reason})")
            sort, failures = None, {}
        self._trial.refinements.append(Refinement("sort", sort, failures))

    def filter(self, clauses: list[Any]) -> None:
        """Each choice in turn, with a value from the ranker's own results where they have one."""
        tried, failures = dict.fromkeys(self._params), {}
        for place, field in choices_in(clauses).items():
            clause = clauses[place]
            names = sorted(name.removeprefix("params.") for name in placeholders_in(clause))
            if not field or _WITHIN_TEXT.search(str(clause)) or self._params.keys() & names:
                continue
            for name, first in self._first.items():
                own = _values(first.documents, field)
                for value in (own or _values(self._documents, field))[:1]:
                    tried |= dict.fromkeys(names)
                    page = self._ask(name, params=dict.fromkeys(names, value))
                    if page.error:
                        failures[name] = f"{names[0]}={value!r}: {page.error}"
                    elif own and not page.ids and not _BOUND.search(str(clause)):
                        self._warn(
                            f"{name} finds nothing with {names[0]}={value!r}, which one of its "
                            f"results has: is {field} indexed as an exact value?"
                        )
        self._trial.refinements.append(Refinement("filter", ", ".join(tried) or None, failures))

    def _ask(self, name: str, query: str | None = None, **options: Any) -> _Page:
        options["params"] = {**self._params, **options.get("params", {})}
        try:
            fetched = self._preview(query or self._queries[name][0], [name], **options)
        except InputError as error:
            return _Page([], [], 0, str(error))
        ids = fetched.rankings.get(name, [])
        documents: list[Document] = [fetched.fields.get(key, {}) for key in ids]
        return _Page(ids, documents, fetched.total, fetched.failures.get(name))

    def _warn(self, text: str) -> None:
        self._trial.warnings.append(text)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _numeric_fields(documents: Sequence[Document]) -> Iterable[str]:
    for field in dict.fromkeys(field for each in documents for field in each):
        values = [each[field] for each in documents if each.get(field) is not None]
        if field.isidentifier() and values and all(map(_is_number, values)):
            yield field


def _values(documents: Sequence[Any], field: str) -> list[Any]:
    """Also of a field within objects, or lists of them."""
    field = field.removesuffix(".keyword")
    found = [item for each in documents for item in as_list(each.get(field, []))]
    head, _, rest = field.partition(".")
    if rest:
        inner = [item for each in documents for item in as_list(each.get(head))]
        found += _values([item for item in inner if isinstance(item, dict)], rest)
    return [value for value in found if isinstance(value, str | int | float) and value != ""]
