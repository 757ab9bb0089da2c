"""One search of a caller's on Solr: the rankers' lists, then the page.

A patch only finds and orders. Each document on the page is shown as the control's request shows it.
"""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Protocol
from urllib.parse import quote

import msgspec

from interleave.engines.base import Failure
from interleave.engines.clauses import is_by_score
from interleave.engines.endpoint.patches import (
    MergedPage,
    OwnSearch,
    Patches,
    Reply,
    score_at,
    whole_number,
)
from interleave.engines.endpoint.solr.params import Query, first, is_on, typed_text, without_macros
from interleave.engines.http_client import form
from interleave.engines.placeholders import Values, as_text
from interleave.engines.remote import Answer, Questions, Search
from interleave.engines.solr.engine import FORM, read_reply
from interleave.engines.solr.hits import collapse_field, read_hit

Table = dict[str, Any]

# These shape a reply and choose no document, so they are always the control's.
_SHOWN = re.compile(
    r"(f\..+\.)?(hl|facet|stats|spellcheck|expand|mlt|json\.facet)(\..*)?"
    r"|fl|wt|json\.nl|indent|echoParams|omitHeader"
)
_DEBUG = re.compile(r"debug.*|explainOther")
_NO_IDENTITY = frozenset(("_", "NOW", "rid", "timeAllowed", "shards.preference", "json"))
_JSON_KEYS = frozenset(("facet", "queries", "nl"))  # the others would override our parameters
_TELLTALE_FIELD = re.compile(r"\[\s*(explain|features|fv)\b|(original|match)Score")
_PER_DOCUMENT = {"hl": "highlighting", "expand": "expanded", "mlt": "moreLikeThis"}
_BARE = {name: ["false"] for name in _PER_DOCUMENT}
_NO_FACETS = {name: ["false"] for name in ("facet", "stats", "spellcheck")}
_HEADERS = {"content-type": FORM}
_SEPARATOR = "\x1f"


class Patch(Protocol):
    keys: frozenset[str]

    def __call__(self, query: Query, values: Values) -> Query: ...


class OwnSolrSearch(OwnSearch):
    def __init__(
        self,
        patches: Patches,
        params_patches: Mapping[str, Patch],
        root: str,
        id_field: str,
        index: str,
        query: Query,
    ) -> None:
        super().__init__(patches, index)
        self._params_patches, self._sent = params_patches, query
        self._root, self._id_field = root, id_field
        self.text = typed_text(query)
        self._is_sorted = not is_by_score(first(query, "sort"), "score") or "cursorMark" in query
        offset = whole_number(first(query, "start", "0"))
        if offset is not None and not self._is_sorted and self._can_be_merged():
            self.offset, self.size = offset, whole_number(first(query, "rows", "10")) or 0
        self._query = {
            name: values
            for name, values in query.items()
            if name not in ("start", "rows", "sort") and not _DEBUG.fullmatch(name)
        }
        own = _matching(self._query, False)
        self.identity = index, {name: own[name] for name in own.keys() - _NO_IDENTITY}
        self._is_deep = False

    def _can_be_merged(self) -> bool:
        query = self._sent
        keys = {name.split(".")[1] for name in query if name.startswith("json.")}
        keys.update(*map(msgspec.json.decode, query.get("json", ())))
        fields = " ".join(query.get("fl", ()))
        patched = frozenset().union(*(patch.keys for patch in self._params_patches.values()))
        return (
            first(query, "wt", "json") == "json"
            and keys <= _JSON_KEYS
            and not is_on(query, "group")
            and not _TELLTALE_FIELD.search(fields)
            and patched.isdisjoint(re.findall(r"\$([\w.]+)", fields))
        )

    def forward(self, values: Values) -> Reply:
        control = self._patches.control
        patch = self._params_patches[control](self._sent, values)
        if self._is_sorted:
            patch = {name: each for name, each in patch.items() if name not in ("sort", "rq")}
        body = form(without_macros(self._sent | patch)).encode()
        return self._patches.forward("POST", self._address(control), body, _HEADERS)

    def _ask(self, questions: Questions, search: Search) -> list[tuple[Answer, Table] | Failure]:
        ((name, hits, facets, _),) = questions
        query = self._query_of(name, search.values_for(questions[0]))
        self._is_deep |= hits and search.k > self.size
        if hits and (self._is_deep or name != self._patches.control):
            query |= _BARE
        if search.sort:
            query |= {"sort": [",".join(map(str, search.sort))], "rq": []}
        try:
            asked = query if facets else _without_facets(query)
            reply = self._select(name, asked, search.k if hits else 0, search.deadline)
        except Failure as failure:
            return [failure]
        collapsed_on = collapse_field(self._query_of(self._patches.control, self._values))
        found = [read_hit(doc, self._id_field, collapsed_on) for doc in reply["response"]["docs"]]
        found = [hit._replace(content={"document": hit.content}) for hit in found]
        return [(Answer(found, reply["response"]["numFound"], {} if facets else None), reply)]

    def reply(self, page: MergedPage) -> Reply:
        control = self._patches.control
        shown = self._query_of(control, self._values)
        framer = self._framer(page)
        frame = self._replies[framer]
        documents = {key: content["document"] for key, content in page.results.items()}
        is_foreign = any(self._address(name) != self._address(control) for name in page.rankers)
        parts = [frame] if framer == control and not self._is_deep else []
        if self._is_deep or is_foreign or any(key in frame for key in _PER_DOCUMENT.values()):
            parts = self._showing(list(documents), parts, shown)
        reply = {key: item for key, item in frame.items() if key != "debug"}
        for part in parts:
            documents |= {
                key: doc for key, doc in self._documents(part).items() if key in documents
            }
        collapsed_on = first(shown, "expand.field") or collapse_field(shown)
        for key in _PER_DOCUMENT.values():
            if any(key in part for part in (frame, *parts)):
                reply[key] = self._section(key, documents, parts, collapsed_on)

        listed = self._replies[self._fullest(page)]["response"]
        count = max(listed["numFound"], self.offset + len(documents) if documents else 0)
        reply["response"] = listed | {"numFound": count, "start": self.offset}
        reply["response"]["docs"] = list(documents.values())
        self._blind(reply["response"], self.offset, self._shown())
        for group in reply.get("expanded", {}).values():
            self._blind(group, 0, self._shown())
        header = reply.pop("responseHeader")
        if "params" in header:
            header["params"] = {n: v[0] if len(v) == 1 else v for n, v in self._sent.items()}
        head = {} if is_on(self._sent, "omitHeader") else {"responseHeader": header}
        body = msgspec.json.encode({**head, **reply, "interleave": {"id": page.id}})
        return Reply(200, "application/json;charset=utf-8", body)

    def document(self, content: Table) -> Table:
        return {name: item for name, item in content["document"].items() if name != "score"}

    def _address(self, ranker: str) -> str:
        return f"{self._root}/{quote(self._searched(ranker), safe=',')}/select"

    def _shown(self) -> Query:
        return self._query | self._params_patches[self._patches.control](self._query, self._values)

    def _query_of(self, ranker: str, values: Values) -> Query:
        query = shown = self._shown()
        if ranker != self._patches.control:
            patch = self._params_patches[ranker](self._query, values)
            query = _matching(self._query | patch, False) | _matching(shown, True)
        if shown.get("fl"):
            query["fl"] = [*shown["fl"], *filter(None, (self._id_field, collapse_field(shown)))]
        return query

    def _showing(self, ids: list[str], parts: list[Table], shown: Query) -> list[Table]:
        """More replies of the control, until each of these documents is in one."""
        query: Query = {**_without_facets(shown), "rq": [], "sort": []}
        turns = []
        if is_on(shown, "expand") and (field := collapse_field(shown)):
            filters = [each for each in shown["fq"] if not collapse_field(shown | {"fq": [each]})]
            turns.append({"expand.field": [field], "expand.fq": filters or ["*:*"]} | query)
        # What the control does not match has no group, but may have some of its words.
        everything = {"q": [] if first(shown, "defType") == "dismax" else ["*:*"], "q.alt": ["*:*"]}
        turns.append({"hl.q": shown.get("q", [])} | query | everything | {"expand": ["false"]})
        for turn in turns:
            known = {key for part in parts for key in self._documents(part)}
            if lacking := [key for key in ids if key not in known]:
                among = f"{{!terms f={self._id_field} separator='{_SEPARATOR}' cache=false}}"
                turn["fq"] = [among + _SEPARATOR.join(lacking)]
                parts = [*parts, self._select(self._patches.control, turn, len(lacking))]
        return parts

    def _documents(self, reply: Table) -> dict[str, Table]:
        return {str(doc.get(self._id_field)): doc for doc in reply["response"]["docs"]}

    def _section(
        self, key: str, documents: Mapping[str, Table], parts: list[Table], group: str | None
    ) -> Table:
        """Each entry comes from the reply that has its document, in the order of the page."""
        holders = {name: part for part in parts for name in self._documents(part)}
        section: Table = {}
        for name, document in documents.items():
            entries = holders.get(name, {}).get(key)
            entry = as_text(document.get(group or "")) if key == "expanded" else name
            if isinstance(entries, dict) and entry in entries:
                section[entry] = entries[entry]
            elif key == "highlighting":
                section[entry] = {}
        return section

    def _blind(self, listed: Table, offset: int, shown: Query) -> None:
        """Gives each document the score of its position, and takes out what we added to `fl`."""
        asked = re.split(r"[,\s]+", " ".join(shown.get("fl") or ["*"]))
        scores = {
            "score",
            *(each.removesuffix(":score") for each in asked if each.endswith(":score")),
        }
        added = [
            field
            for field in (self._id_field, collapse_field(shown))
            if field
            and not any(fnmatchcase(field, pattern) for pattern in asked if pattern[:1] != "[")
        ]
        if "maxScore" in listed:
            listed["maxScore"] = score_at(0)
        for position, document in enumerate(listed["docs"], offset):
            document.update(dict.fromkeys(scores & document.keys(), score_at(position)))
            for field in added:
                document.pop(field, None)

    def _select(self, ranker: str, query: Query, rows: int, deadline: float | None = None) -> Table:
        server = self._patches.server
        limit = {"timeAllowed": [f"{server.seconds * 1000:.0f}"]}
        ours = {"start": ["0"], "rows": [str(rows)], "omitHeader": ["false"], "wt": ["json"]}
        body = form(without_macros(limit | query | ours)).encode()
        deadline, client = deadline or self._patches.deadline(), self._patches.client
        status, _, content = client.send("POST", self._address(ranker), body, _HEADERS, deadline)
        self.was_answered = True
        return read_reply(status, content, server)


def _matching(query: Query, is_shown: bool) -> Query:
    return {name: each for name, each in query.items() if bool(_SHOWN.fullmatch(name)) == is_shown}


def _without_facets(query: Query) -> Query:
    kept = {name: each for name, each in query.items() if not name.startswith("json.facet")}
    if "json" in kept:
        requests = [msgspec.json.decode(each) for each in kept["json"]]
        queries = [{"queries": each["queries"]} for each in requests if "queries" in each]
        kept["json"] = [msgspec.json.encode(each).decode() for each in queries]
    return kept | _NO_FACETS
