"""Patches on a caller's own `select` requests to Solr, and which are allowed."""

import re
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.endpoint.patches import NotAllowedError, Patches, Sent, Spec
from interleave.engines.endpoint.solr.params import Query, indexes_reached, read_query
from interleave.engines.endpoint.solr.search import OwnSolrSearch
from interleave.engines.placeholders import Values, as_text
from interleave.engines.ranker_specs import RankerSpecs
from interleave.engines.remote import Search
from interleave.engines.server import Server
from interleave.engines.solr.engine import flattened, root_of
from interleave.engines.solr.params import compile_params
from interleave.errors import InputError

_ORIGINAL = re.compile(r"\{\{\s*original(?:\.([\w.-]+))?\s*\}\}")
_MARK = secrets.token_hex(8)  # which no searcher's text can hold
_MARKED = re.compile(rf"{_MARK}([\w.-]+?){_MARK}")
_PLAIN_SEARCH = {"q": "{{query}}", "defType": "edismax"}


class ParamsPatch:
    def __init__(self, patch: dict[str, Any], where: str) -> None:
        params = flattened(patch, where)
        for name in params.keys() & {"start", "rows", "cursorMark"}:
            raise InputError(f"{where}.{name}: paging is the caller's")
        self.keys = frozenset(params)
        self.drops_filters = "fq" in params and "original.fq" not in str(params["fq"])
        marked = {
            name: [_marked(as_text(item), f"{where}.{name}") for item in as_list(value)]
            for name, value in params.items()
        }
        self._fill = compile_params(marked, where)

    def __call__(self, query: Query, values: Values) -> Query:
        """The parameters that replace those of `query`."""
        return {
            name: [text for item in as_list(value) for text in _inserted(as_text(item), query)]
            for name, value in self._fill(values).items()
        }


def _marked(text: str, where: str) -> str:
    if _ORIGINAL.search(text) and "{!" in text:
        raise InputError(
            f"{where}: {{{{original}}}} cannot stand beside {{!local params}}; give it a parameter "
            'of its own, as in text = "{{original}}", and refer to that as $text'
        )
    return _ORIGINAL.sub(lambda match: f"{_MARK}{match[1] or 'q'}{_MARK}", text)


def _inserted(text: str, query: Query) -> list[str]:
    if whole := _MARKED.fullmatch(text):
        return query.get(whole[1], [])
    return [_MARKED.sub(lambda match: " ".join(query.get(match[1], ())), text)]


class SolrPatches(Patches):
    handler = "select"

    def __init__(self, specs: RankerSpecs[Spec], settings: Any, server: Server) -> None:
        super().__init__(specs, settings, server)
        patches = {
            name: ParamsPatch(spec.patch, f"{specs.where}.rankers.{name}.patch")
            for name, spec in specs.rankers.items()
        }
        self._search = partial(OwnSolrSearch, self, patches, root_of(server), settings.id_field)
        self.warnings += (
            f"the `fq` of {name} lacks {{{{original.fq}}}}, so it finds what the caller's filters "
            "leave out"
            for name, patch in patches.items()
            if patch.drops_filters
        )

    def read(self, sent: Sent) -> OwnSolrSearch:
        parts = sent.path.split("/")
        index, *handler = parts[1:] if len(parts) == 3 and parts[0] == "solr" else parts
        if handler != [self.handler] or sent.method not in ("GET", "POST"):
            raise NotAllowedError(
                "only /COLLECTION/select is answered here; send anything else to Solr itself"
            )
        return self._admitted(index, read_query(sent))

    def example(self, request: Mapping[str, Any] | None, search: Search) -> OwnSolrSearch:
        filled = compile_params(flattened(dict(request or _PLAIN_SEARCH), "request"), "request")(
            search.values
        )
        query = {name: list(map(as_text, as_list(value))) for name, value in filled.items()}
        return self._admitted(self.index, query)

    def error(self, status: int, message: str) -> dict[str, Any]:
        return {"responseHeader": {"status": status}, "error": {"msg": message, "code": status}}

    def _admitted(self, index: str, query: Query) -> OwnSolrSearch:
        for name in (index, *indexes_reached(query)):
            self.admit_indexes(name)
        return self._search(index, query)
