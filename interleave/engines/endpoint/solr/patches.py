"""Patches on a caller's own `select` requests to Solr, and which are allowed."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.endpoint.patches import HttpRequest, NotAllowedError, Patches, Spec
from interleave.engines.endpoint.solr.params import Params, indexes_reached, read_params
from interleave.engines.endpoint.solr.params_patch import ParamsPatch
from interleave.engines.endpoint.solr.search import OwnSolrSearch
from interleave.engines.placeholders import as_text
from interleave.engines.ranker_specs import RankerSpecs
from interleave.engines.remote import Search
from interleave.engines.server import Server
from interleave.engines.solr.engine import flattened
from interleave.engines.solr.params import compile_params

_PLAIN_SEARCH = {"q": "{{query}}", "defType": "edismax"}


class SolrPatches(Patches):
    handler = "select"

    def __init__(self, specs: RankerSpecs[Spec], settings: Any, server: Server) -> None:
        super().__init__(specs, settings, server)
        patches = {
            name: ParamsPatch(spec.patch, f"{specs.where}.rankers.{name}.patch")
            for name, spec in specs.rankers.items()
        }
        self._search = partial(OwnSolrSearch, self, patches, settings.id_field)
        self.warnings += (
            f"the `fq` of {name} lacks {{{{original.fq}}}}, so it finds what the caller's filters "
            "leave out"
            for name, patch in patches.items()
            if patch.drops_filters
        )

    def read(self, sent: HttpRequest) -> OwnSolrSearch:
        parts = sent.path.split("/")
        index, *handler = parts[1:] if len(parts) == 3 and parts[0] == "solr" else parts
        if handler != [self.handler] or sent.method not in ("GET", "POST"):
            raise NotAllowedError(
                "only /COLLECTION/select is answered here; send anything else to Solr itself"
            )
        return self._admitted(index, read_params(sent))

    def example(self, request: Mapping[str, Any] | None, search: Search) -> OwnSolrSearch:
        filled = compile_params(flattened(dict(request or _PLAIN_SEARCH), "request"), "request")(
            search.values
        )
        params = {name: list(map(as_text, as_list(value))) for name, value in filled.items()}
        return self._admitted(self.index, params)

    def error(self, status: int, message: str) -> dict[str, Any]:
        return {"responseHeader": {"status": status}, "error": {"msg": message, "code": status}}

    def _admitted(self, index: str, params: Params) -> OwnSolrSearch:
        self.admit_indexes(index, *indexes_reached(params))
        return self._search(index, params)
