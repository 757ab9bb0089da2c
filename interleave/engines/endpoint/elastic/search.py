"""One search of a caller's on Elasticsearch or OpenSearch: the rankers' lists, then the page.

A patch only finds and orders. Each hit on the page is shown as the control's request shows it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast
from urllib.parse import quote, urlencode

import msgspec

from interleave.engines.base import Failure
from interleave.engines.clauses import is_by_score
from interleave.engines.elastic.body import Body, sorted_by
from interleave.engines.elastic.clients import root_cause
from interleave.engines.elastic.engine import failure_of, preference
from interleave.engines.elastic.hits import collapse_field, read_hit
from interleave.engines.elastic.retrievers import within_window, without_retriever
from interleave.engines.endpoint.elastic import bodies, completing
from interleave.engines.endpoint.elastic.bodies import (
    FACETS,
    ORDER,
    PAGING,
    SHOWN,
    TELLTALE,
    BodyPatch,
    without,
)
from interleave.engines.endpoint.elastic.params import OF_THE_QUERY, moved, with_q
from interleave.engines.endpoint.elastic.query import typed_text
from interleave.engines.endpoint.elastic.reply import (
    Batch,
    Hits,
    Item,
    RawHit,
    blind,
    count_at_least,
    fields_of,
    total_of,
)
from interleave.engines.endpoint.patches import (
    MergedPage,
    OwnSearch,
    Patches,
    RefusedError,
    score_at,
    whole_number,
)
from interleave.engines.http_client import HttpReply, decode
from interleave.engines.placeholders import Values
from interleave.engines.remote import Answer, Question, Questions, Search

_NO_IDENTITY = FACETS | SHOWN | {"track_total_hits", "track_scores", "timeout", "stats", "ext"}
_CONTROLS = SHOWN | FACETS | {"track_total_hits"}
_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines


class Route(NamedTuple):
    root: str
    media_type: str  # with {} for json or x-ndjson

    def headers(self, form: str) -> dict[str, str]:
        return {
            "accept": self.media_type.format("json"),
            "content-type": self.media_type.format(form),
        }


class OwnElasticSearch(OwnSearch):
    def __init__(
        self,
        patches: Patches,
        body_patches: Mapping[str, BodyPatch],
        route: Route,
        index: str,
        params: dict[str, str],
        body: Body,
        content: bytes,
    ) -> None:
        super().__init__(patches, index)
        self._body_patches, self._route, self._sent = body_patches, route, (params, body, content)
        body, self._header, url_params, is_whole = moved(params, body)
        self._url = f"{route.root}/_msearch" + (f"?{urlencode(url_params)}" if url_params else "")
        self.text = typed_text([body.get("query"), body.get("retriever")])
        offset, size = whole_number(body.get("from", 0)), whole_number(body.get("size", 10))
        self._is_sorted = not is_by_score(body.get("sort")) or "scroll" in params
        has_ids = "_none_" not in str(body.get("stored_fields"))
        is_paged = body.keys().isdisjoint(("search_after", "slice"))
        if is_whole and has_ids and is_paged and not self._is_sorted and offset is not None:
            self.offset, self.size = offset, size or 0
        self._body = without(body, PAGING | TELLTALE | {"sort"})
        self.identity = index, self._header.get("routing"), without(self._body, _NO_IDENTITY)
        self._has_inner_hits = False
        self._control: Body | None = None

    def forward(self, values: Values) -> HttpReply:
        params, body, content = self._sent
        control = self._patches.control
        if self._body_patches[control].keys:
            body = with_q(params, body)
            patch = self._body_patches[control](body, values)
            body = bodies.patched(
                body, without(patch, {"rescore", "sort"}) if self._is_sorted else patch
            )
            params, content = without(params, OF_THE_QUERY), b""
        content = content or (_encode(body) if body else b"")
        url = f"{self._route.root}/{quote(self._searched(control), safe=',*')}/_search"
        return self._patches.forward(
            "POST", f"{url}?{urlencode(params)}", content, self._route.headers("json")
        )

    def _ask(self, questions: Questions, search: Search) -> list[tuple[Answer, Item] | Failure]:
        try:
            asked = [(each.ranker, self._question(each, search)) for each in questions]
        except (AttributeError, TypeError, ValueError):  # the engine can say what is wrong
            raise RefusedError("the request is not a search body") from None
        items = self._msearch(asked, search.deadline)
        return [
            item if isinstance(item, Failure) else (self._answer(question, item, search), item)
            for question, item in zip(questions, items, strict=True)
        ]

    def _answer(self, question: Question, item: Item, search: Search) -> Answer:
        control_body = self._control_body()
        by = question.ranker if self._is_whole(question.ranker, search) else None
        collapsed_on = collapse_field(control_body)
        hits = [
            read_hit(cast(Body, hit), collapsed_on, {"hit": hit, "shown_by": by})
            for hit in item["hits"]["hits"]
        ]
        lacks_facets = not (question.facets or FACETS.isdisjoint(control_body))
        return Answer(hits, total_of(item), None if lacks_facets else {}, item.get("took"))

    def reply(self, page: MergedPage) -> HttpReply:
        rest, hits = self._replies[self._facets_ranker(page)], self._completed(page)
        found: Hits = self._replies[self._fullest(page)]["hits"].copy()
        found["max_score"], found["hits"] = score_at(0) if hits else None, hits
        count_at_least(found, self.offset + len(hits) if hits else 0)
        keeps_inner_sort = self._has_inner_hits and not bodies.sorts_by_score(self._control_body())
        blind(found, self.offset, False, keeps_inner_sort)
        ours: Body = {"id": page.id}
        if list(page.results) != [hit["_id"] for hit in hits]:
            ours["docs"] = list(page.results)
        took = max(self._replies[name].get("took", 0) for name in page.rankers)
        reply = {**rest, "took": took, "hits": found, "interleave": ours}
        reply.pop("status", None)
        return HttpReply(200, self._route.media_type.format("json"), _encode(reply))

    def _completed(self, page: MergedPage) -> list[RawHit]:
        control, control_body = self._patches.control, self._control_body()
        rankers = list(dict.fromkeys((control, *page.rankers)))
        hits, lacking = [], []
        for content in page.results.values():
            hits.append(hit := content["hit"])
            if content["shown_by"] is None:
                lacking.append(hit)
            elif content["shown_by"] != control:
                hit.pop("inner_hits", None)  # those of its patch
        if lacking:
            by_index = {self._searched(name): name for name in reversed(rankers)}
            readers = [name for name in rankers if name in by_index.values()]
            completing.show(lacking, control_body, readers, self._hits_of, self._searched(control))
        if bodies.group_names(control_body):
            known = self._replies[control]["hits"]["hits"] if control in self._replies else []
            asked = {name: self._body_of(name, self._values) for name in rankers}
            completing.list_groups(hits, known, asked, self._hits_of)
        return hits

    def document(self, content: Body) -> Body:
        return fields_of(content["hit"])

    def _control_body(self) -> Body:
        if self._control is None:
            patch = self._body_patches[self._patches.control](self._body, self._values)
            body = bodies.patched(self._body, without(patch, TELLTALE))
            self._has_inner_hits = b'"inner_hits"' in _encode(body)
            self._control = bodies.with_fixed_highlights(body)
        return self._control

    def _body_of(self, ranker: str, values: Values) -> Body:
        control_body = self._control_body()
        if ranker == self._patches.control:
            return control_body
        patch = without(self._body_patches[ranker](self._body, values), _CONTROLS | TELLTALE)
        shared = {
            key: item for key, item in control_body.items() if key in _CONTROLS or key == "collapse"
        }
        return bodies.patched(self._body, patch) | shared

    def _is_whole(self, ranker: str, search: Search) -> bool:
        """Whether its hits come ready to show. Further down, only the page's own are fetched."""
        control = self._patches.control
        if self.is_example or search.k > self.size:
            return self.is_example
        if ranker == control:
            return True
        return (
            self._body_patches[ranker].keys | self._body_patches[control].keys <= ORDER | _CONTROLS
            and self._searched(ranker) == self._searched(control)
            and not (self._has_inner_hits and bodies.has_own_inner_hits(self._control_body()))
        )

    def _question(self, question: Question, search: Search) -> Body:
        name, hits, facets, _ = question
        body = self._body_of(name, search.values_for(question))
        if not hits:
            return bodies.for_facets(body)
        if not self._is_whole(name, search):
            body = bodies.for_ids(body)
        elif name != self._patches.control:
            body = bodies.unexpanded(body)
        body = body if facets else without(body, FACETS)
        if search.sort:
            return sorted_by(without_retriever(body), search.sort) | {"size": search.k}
        return body | {"size": within_window(body, search.k)}

    def _hits_of(self, asked: Sequence[tuple[str, Body]]) -> list[list[RawHit]]:
        found = []
        for item in self._msearch(asked, self._patches.deadline()):
            if isinstance(item, Failure):
                raise item
            found.append(item["hits"]["hits"])
        return found

    def _msearch(self, asked: Sequence[tuple[str, Body]], deadline: float) -> list[Item | Failure]:
        server = self._patches.server
        header = {"preference": preference(self._values), **self._header}
        limit = {"timeout": f"{server.seconds * 1000:.0f}ms"}
        lines: list[Body] = []
        for name, body in asked:
            lines += {**header, "index": self._searched(name)}, limit | body
        status, _, content = self._patches.client.send(
            "POST", self._url, _encode_lines(lines), self._route.headers("x-ndjson"), deadline
        )
        self.was_answered = True
        if status != 200:
            failure = server.refusal(status, _cause(content))
            if len(asked) > 1:  # one malformed body fails them all
                raise failure
            return [failure]
        items = decode(content, Batch)["responses"]
        if len(items) != len(asked):
            raise Failure("its reply does not answer each search")
        return [failure_of(cast(Body, item), server) or item for item in items]


def _cause(content: bytes) -> str:
    try:
        return root_cause(decode(content, object))
    except Failure:
        return ""
