"""Some columns of a catalogue as a tantivy index in memory."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from itertools import product
from typing import Any

import msgspec
import tantivy
from tantivy import FieldType, Filter, Occur, Query, Tokenizer

from interleave.engines.clauses import Condition, SortKey, as_list
from interleave.engines.embedded.columns import Column, Columns
from interleave.engines.placeholders import as_text
from interleave.errors import InputError

MAX_WORDS = 32  # of a query; further ones are ignored
_ROW = "row"
# Thai, kana and Han are written without spaces, and are matched character by character.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_APOSTROPHE = re.compile("['\u2019\u02bc]")
_UNSPACED_OR_APOSTROPHE = re.compile(_UNSPACED.pattern[:-1] + _APOSTROPHE.pattern[1:])
_WITH_APOSTROPHE = re.compile(rf"\b\w++(?:{_APOSTROPHE.pattern}\w+)+")

Word = tuple[str, ...]  # the forms of a query's word, of which any one may match


class TextIndex:
    """Holds the words of the `searched` columns, and the whole values of the `valued` ones."""

    def __init__(self, columns: Columns, searched: Set[Column], valued: Set[Column]) -> None:
        self.searched, self.valued, self._columns = searched, valued, columns
        self._analyzer = (
            tantivy.TextAnalyzerBuilder(Tokenizer.simple())
            .filter(Filter.remove_long(80))
            .filter(Filter.lowercase())
            .filter(Filter.ascii_fold())
            .build()
        )
        builder = tantivy.SchemaBuilder().add_unsigned_field(_ROW, fast=True)
        table: dict[str, Iterable[Any]] = {_ROW: range(len(columns.ids))}
        for column in searched:
            builder.add_text_field(_words(column), tokenizer_name="words", index_option="freq")
            table[_words(column)] = map(_indexed, column.texts())
        for column in valued:
            if column.is_number:
                builder.add_float_field(column.key, fast=True)
            else:
                builder.add_text_field(
                    column.key, fast=True, tokenizer_name="raw", index_option="basic"
                )
            table[column.key] = column.values()
        self._schema = builder.build()
        index = tantivy.Index(self._schema)
        index.config_reader("manual")
        index.register_tokenizer("words", self._analyzer)
        row_type = msgspec.defstruct("Row", list(table))
        # One thread and one segment: ties then fall in the file's order, in every process.
        heap = min(200_000_000 + 10_000 * len(columns.ids), 4 * 10**9)
        with index.writer(heap, num_threads=1) as writer:
            for row in map(msgspec.json.encode, map(row_type, *table.values())):
                writer.add_json(row.decode())
        index.reload()
        self._searcher = index.searcher()

    def words(self, text: str) -> list[Word]:
        text, analyze = _spaced(unicodedata.normalize("NFKC", text)), self._analyzer.analyze
        forms = [tuple(analyze(_both_forms(each))[:2]) for each in _WITH_APOSTROPHE.finditer(text)]
        plain = [(word,) for word in analyze(_WITH_APOSTROPHE.sub(" ", text))]
        return list(dict.fromkeys(forms + plain))[:MAX_WORDS]

    def word_query(self, forms: Word, weights: Mapping[Column, float], fuzziness: int) -> Query:
        options = []
        for word, (column, weight) in product(forms, weights.items()):
            # A short word is an edit or two away from too many others.
            edits = min(fuzziness, (len(word) > 3) + (len(word) > 7))
            exact = Query.term_query(self._schema, _words(column), word, "freq")
            options.append((Occur.Should, Query.boost_query(exact, weight)))
            if edits:
                near = Query.fuzzy_term_query(self._schema, _words(column), word, edits)
                options.append((Occur.Should, Query.boost_query(near, weight)))
        return Query.boolean_query(options)

    def filter_query(self, condition: Condition) -> Query:
        kind, field, value = condition
        column = self._columns[field]
        if kind == "range":
            ranges = [self._range(column, {side: bound}) for side, bound in value.items()]
            query = Query.boolean_query([(Occur.Must, each) for each in ranges])
        elif column.is_number:
            ranges = [self._range(column, {"gte": item, "lte": item}) for item in as_list(value)]
            query = Query.boolean_query([(Occur.Should, each) for each in ranges])
        else:
            labels = list(map(as_text, as_list(value)))
            query = Query.term_set_query(self._schema, column.key, labels)
        return Query.const_score_query(query, 0.0)

    def _range(self, column: Column, bounds: Mapping[str, Any]) -> Query:
        limits = {side: _number(column, bound) for side, bound in bounds.items()}
        return Query.range_query(
            self._schema,
            column.key,
            FieldType.Float,
            limits.get("gt", limits.get("gte")),
            limits.get("lt", limits.get("lte")),
            include_lower="gt" not in limits,
            include_upper="lt" not in limits,
        )

    def search(
        self, query: Query, k: int, boost: Column | None, sort: SortKey | None
    ) -> tuple[list[str], int]:
        """The ids of the first `k` matches, and the number of all."""
        ids = self._columns.ids
        limit = max(1, min(k, len(ids)))
        result: Any
        if sort:
            order = tantivy.Order.Desc if sort.order == "desc" else tantivy.Order.Asc
            key = self._columns[sort.field].key
            result = self._searcher.search(query, limit, order_by_field=key, order=order)
        else:
            weight = boost.key if boost else None
            result = self._searcher.search(query, limit, weight_by_field=weight)
        rows: list[Any] = self._searcher.fast_field_values(_ROW, [at for _, at in result.hits[:k]])
        return [ids[row] for row in rows], result.count

    def aggregate(self, query: Query, aggs: dict[str, Any]) -> dict[str, Any]:
        return self._searcher.aggregate(query, aggs)


def _words(column: Column) -> str:
    return f"{column.key}_words"


def _indexed(text: str) -> str:
    if text.isascii() and "'" not in text:
        return text
    text = unicodedata.normalize("NFKC", text)
    if not _UNSPACED_OR_APOSTROPHE.search(text):
        return text
    return _WITH_APOSTROPHE.sub(_both_forms, _spaced(text))


def _both_forms(word: re.Match[str]) -> str:
    """`ocean's` is `oceans` and `ocean`, and `l'avventura` is `lavventura` and `avventura`."""
    parts = _APOSTROPHE.split(word[0])
    return f"{''.join(parts)} {max(parts, key=len)}"


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def _number(column: Column, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    raise InputError(f"params: {column.name!r} is filtered by a number, not {str(value)[:40]!r}")
