"""One search of a caller's on Solr: the rankers' lists, then the page.

A patch only finds and orders. Each document on the page is shown as the control's request shows it.
"""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from interleave.engines.base import Failure
from interleave.engines.clauses import is_by_score
from interleave.engines.endpoint.patches import (
    MergedPage,
    OwnSearch,
    Patches,
    score_at,
    whole_number,
)
from interleave.engines.endpoint.solr.params import Params, first, typed_text, without_macros
from interleave.engines.endpoint.solr.params_patch import ParamsPatch
from interleave.engines.http_client import HttpReply, form
from interleave.engines.placeholders import Values, as_text
from interleave.engines.remote import Answer, Questions, Search
from interleave.engines.solr.engine import FORM_HEADERS, address_of, read_reply, sort_param
from interleave.engines.solr.hits import collapse_field, is_on, read_hit

Table = dict[str, Any]
_Holders = dict[str, tuple[Table, Table]]  # by id, a document and the reply that holds it

# These shape a reply and choose no document, so they are always the control's.
_SHOWN = re.compile(
    r"(f\..+\.)?(hl|facet|stats|spellcheck|expand|mlt|json\.facet)(\..*)?"
    r"|fl|wt|json\.nl|indent|echoParams|omitHeader"
)
# These change scores and order, but neither what matches nor what is highlighted.
_ORDER = frozenset(
    ("boost", "bf", "bq", "pf", "pf2", "pf3", "ps", "ps2", "ps3", "tie", "rq", "sort")
)
_LEFT_OUT = re.compile(r"start|rows|sort|debug.*|explainOther")
_NO_IDENTITY = frozenset(("_", "NOW", "rid", "timeAllowed", "shards.preference", "json"))
_JSON_KEYS = frozenset(("facet", "queries", "nl"))  # the others would override our parameters
_TELLTALE_FIELD = re.compile(r"\[\s*(explain|features|fv)\b|(original|match)Score|\bquery\(")
# The parts of a reply that have an entry for each document, by the parameter that asks for them.
_SECTIONS = {"hl": "highlighting", "expand": "expanded", "mlt": "moreLikeThis"}
_ONLY_HIGHLIGHTS = {"expand": ["false"], "mlt": ["false"]}
_NO_SECTIONS = _ONLY_HIGHLIGHTS | {"hl": ["false"]}
_NO_FACETS = {name: ["false"] for name in ("facet", "stats", "spellcheck")}
_SEPARATOR = "\x1f"


class OwnSolrSearch(OwnSearch):
    def __init__(
        self,
        patches: Patches,
        params_patches: Mapping[str, ParamsPatch],
        id_field: str,
        index: str,
        sent: Params,
    ) -> None:
        super().__init__(patches, index)
        self._params_patches, self._id_field, self._sent = params_patches, id_field, sent
        self.text = typed_text(sent)
        self._is_sorted = not is_by_score(first(sent, "sort"), "score") or "cursorMark" in sent
        offset = whole_number(first(sent, "start", "0"))
        if offset is not None and not self._is_sorted and self._can_be_merged():
            self.offset, self.size = offset, whole_number(first(sent, "rows", "10")) or 0
        self._params = {name: each for name, each in sent.items() if not _LEFT_OUT.fullmatch(name)}
        self._finding = _finding(self._params)
        self.identity = (
            index,
            {n: each for n, each in self._finding.items() if n not in _NO_IDENTITY},
        )
        self._control: Params | None = None
        # With their rankers, the replies that show documents as the control does.
        self._whole: list[tuple[str, Table]] = []

    def _can_be_merged(self) -> bool:
        sent = self._sent
        keys = {name.split(".")[1] for name in sent if name.startswith("json.")}
        keys.update(*map(msgspec.json.decode, sent.get("json", ())))
        fields = _field_list(sent)
        referred = re.findall(r"\$([\w.]+)", fields)
        return (
            first(sent, "wt", "json") == "json"
            and keys <= _JSON_KEYS
            and _has_one_list(sent)
            and not _TELLTALE_FIELD.search(fields)
            and all(patch.keys.isdisjoint(referred) for patch in self._params_patches.values())
        )

    def forward(self, values: Values) -> HttpReply:
        control = self._patches.control
        patch = self._params_patches[control](self._sent, values)
        if self._is_sorted:
            patch = {name: each for name, each in patch.items() if name not in ("sort", "rq")}
        body = form(without_macros(self._sent | patch)).encode()
        return self._patches.forward("POST", self._address(control), body, FORM_HEADERS)

    def _ask(self, questions: Questions, search: Search) -> list[tuple[Answer, Table] | Failure]:
        ((name, hits, facets, _),) = questions
        params = self._params_of(name, search.values_for(questions[0]))
        is_whole = hits and search.k <= self.size and self._shows_as_control(name)
        if hits and not (is_whole and name == self._patches.control):
            params |= _ONLY_HIGHLIGHTS if is_whole else _NO_SECTIONS
        if search.sort:
            params |= {"sort": [sort_param(search.sort)], "rq": []}
        try:
            asked = params if facets else _without_facets(params)
            reply = self._select(name, asked, search.k if hits else 0, search.deadline)
        except Failure as failure:
            return [failure]
        collapsed_on = collapse_field(self._control_params())
        found = [read_hit(doc, self._id_field, collapsed_on) for doc in reply["response"]["docs"]]
        for hit in found:
            hit.content = {"document": hit.content}
        if is_whole:
            self._whole.append((name, reply))
        return [(Answer(found, reply["response"]["numFound"], {} if facets else None), reply)]

    def reply(self, page: MergedPage) -> HttpReply:
        control = self._control_params()
        reply = self._replies[self._facets_ranker(page)].copy()
        reply.pop("debug", None)
        asked = {param for param, key in _SECTIONS.items() if key in reply or is_on(control, param)}
        holders = self._holders(page, asked)
        documents = {
            key: holders[key][0] if key in holders else content["document"]
            for key, content in page.results.items()
        }
        for param, key in _SECTIONS.items():
            if param in asked or any(key in held for _, held in holders.values()):
                reply[key] = _section(key, documents, holders, collapse_field(control))

        listed = self._replies[self._fullest(page)]["response"]
        count = max(listed["numFound"], self.offset + len(documents) if documents else 0)
        reply["response"] = listed | {"numFound": count, "start": self.offset}
        reply["response"]["docs"] = list(documents.values())
        self._blind(reply["response"], self.offset)
        for group in reply.get("expanded", {}).values():
            self._blind(group, 0)
        header = reply.pop("responseHeader")
        if "params" in header:
            header["params"] = {n: v[0] if len(v) == 1 else v for n, v in self._sent.items()}
        head = {} if is_on(self._sent, "omitHeader") else {"responseHeader": header}
        body = msgspec.json.encode({**head, **reply, "interleave": {"id": page.id}})
        return HttpReply(200, "application/json;charset=utf-8", body)

    def document(self, content: Table) -> Table:
        return {name: item for name, item in content["document"].items() if name != "score"}

    def _address(self, ranker: str) -> str:
        return address_of(self._patches.server, self._searched(ranker))

    def _control_params(self) -> Params:
        if self._control is None:
            patch = self._params_patches[self._patches.control](self._params, self._values)
            self._control = self._params | patch
        return self._control

    def _params_of(self, ranker: str, values: Values) -> Params:
        control = self._control_params()
        if ranker == self._patches.control:
            params = dict(control)
        else:
            patch = _finding(self._params_patches[ranker](self._params, values))
            shown = {name: each for name, each in control.items() if _SHOWN.fullmatch(name)}
            params = self._finding | patch | shown
        if fields := _field_list(control):
            params["fl"] = [fields, *self._needed_fields()]
        return params

    def _needed_fields(self) -> list[str]:
        return list(filter(None, (self._id_field, collapse_field(self._control_params()))))

    def _shows_as_control(self, ranker: str) -> bool:
        """Within local params, a boost may be part of the query that is highlighted."""
        name, control = self._patches.control, self._control_params()
        return ranker == name or (
            self._params_patches[ranker].keys | self._params_patches[name].keys <= _ORDER
            and self._searched(ranker) == self._searched(name)
            and "{!" not in first(control, "q")
            and not any(is_on(control, each) for each in _ONLY_HIGHLIGHTS)
        )

    def _holders(self, page: MergedPage, asked: set[str]) -> _Holders:
        """Asks the control for those of the page's documents that are not yet as it shows them."""
        name = self._patches.control
        holders: _Holders = {}
        for ranker, reply in self._whole:
            if ranker == name or asked.isdisjoint(_ONLY_HIGHLIGHTS):
                holders |= self._documents(reply)
        is_foreign = any(self._searched(each) != self._searched(name) for each in page.rankers)
        for params in self._completing_params() if asked or is_foreign or self.offset else ():
            if not (lacking := [key for key in page.results if key not in holders]):
                break
            among = f"{{!terms f={self._id_field} separator='{_SEPARATOR}' cache=false}}"
            params["fq"] = [among + _SEPARATOR.join(lacking)]
            reply = self._select(name, params, len(lacking), self._patches.deadline())
            holders |= self._documents(reply)
        return holders

    def _completing_params(self) -> list[Params]:
        """First for the documents that the control matches, if it expands groups; then for any."""
        control = self._params_of(self._patches.control, self._values)
        params: Params = {**_without_facets(control), "rq": [], "sort": []}
        # What the control does not match has no group, but may have some of its words.
        is_dismax = first(control, "defType") == "dismax"
        everything = {"q": [] if is_dismax else ["*:*"], "q.alt": ["*:*"], "expand": ["false"]}
        for_any = {"hl.q": control.get("q", [])} | params | everything
        if not (is_on(control, "expand") and (field := collapse_field(control))):
            return [for_any]
        clauses = control.get("fq", [])
        filters = [each for each in clauses if not collapse_field(control | {"fq": [each]})]
        return [{"expand.field": [field], "expand.fq": filters or ["*:*"]} | params, for_any]

    def _documents(self, reply: Table) -> _Holders:
        return {str(doc.get(self._id_field)): (doc, reply) for doc in reply["response"]["docs"]}

    def _blind(self, listed: Table, offset: int) -> None:
        """Gives each document the score of its position, and takes out what we added to `fl`."""
        asked = re.split(r"[,\s]+", _field_list(self._control_params()) or "*")
        aliases = [each.removesuffix(":score") for each in asked if each.endswith(":score")]
        if "maxScore" in listed:
            listed["maxScore"] = score_at(0)
        for field in ("score", *aliases):
            for position, document in enumerate(listed["docs"], offset):
                if field in document:
                    document[field] = score_at(position)
        for field in self._needed_fields():
            if not any(fnmatchcase(field, pattern) for pattern in asked if pattern[:1] != "["):
                for document in listed["docs"]:
                    document.pop(field, None)

    def _select(self, ranker: str, params: Params, rows: int, deadline: float) -> Table:
        server, client = self._patches.server, self._patches.client
        limit = {"timeAllowed": [f"{server.seconds * 1000:.0f}"]}
        ours = {"start": ["0"], "rows": [str(rows)], "omitHeader": ["false"], "wt": ["json"]}
        body = form(without_macros(limit | params | ours)).encode()
        received = client.send("POST", self._address(ranker), body, FORM_HEADERS, deadline)
        self.was_answered = True
        return read_reply(received, server)


def _section(
    key: str, documents: Mapping[str, Table], holders: _Holders, group_field: str | None
) -> Table:
    """Each entry comes from the reply that has its document, in the order of the page."""
    section: Table = {}
    for name, document in documents.items():
        entries = holders[name][1].get(key) if name in holders else None
        entry = as_text(document.get(group_field or "")) if key == "expanded" else name
        if isinstance(entries, dict) and entry in entries:
            section[entry] = entries[entry]
        elif key == "highlighting":
            section[entry] = {}
    return section


def _field_list(params: Params) -> str:
    return ",".join(params.get("fl", ())).strip(", ")


def _has_one_list(params: Params) -> bool:
    """Whether each group, if there are any, has one place in one list of documents."""
    if (field := collapse_field(params)) is None:
        return not (is_on(params, "group") or is_on(params, "expand"))
    is_flat = is_on(params, "group.main") or not is_on(params, "group")
    return is_flat and first(params, "expand.field", field) == field


def _finding(params: Params) -> Params:
    """Those that find and order documents."""
    return {name: each for name, each in params.items() if not _SHOWN.fullmatch(name)}


def _without_facets(params: Params) -> Params:
    kept = {name: each for name, each in params.items() if not name.startswith("json.facet")}
    if "json" in kept:
        requests = [msgspec.json.decode(each) for each in kept["json"]]
        queries = [{"queries": each["queries"]} for each in requests if "queries" in each]
        kept["json"] = [msgspec.json.encode(each).decode() for each in queries]
    return kept | _NO_FACETS
