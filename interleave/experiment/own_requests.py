"""Takes a caller's own engine request through an experiment whose rankers are patches."""

import logging
from typing import Any

from msgspec.structs import replace

from interleave.engines.base import Request
from interleave.engines.endpoint.patches import REQUEST, HttpRequest, MergedPage, OwnSearch, Patches
from interleave.engines.http_client import HttpReply
from interleave.engines.placeholders import values_of
from interleave.errors import InputError, UnavailableError
from interleave.evidence.events import MAX_RESULTS
from interleave.experiment.experiment import Experiment
from interleave.experiment.requests import MAX_QUERY, SearchBody, SearchRequest, ServedPage
from interleave.validation import convert

_log = logging.getLogger("interleave")


def serve(
    experiment: Experiment, patches: Patches, sent: HttpRequest, options: dict[str, Any]
) -> tuple[HttpReply, ServedPage | None]:
    """Whenever no page can be made, the reply is the engine's own to the control's request.

    `options` are keys of a search.
    """
    own = patches.read(sent)
    text = (options.get("query") or own.text)[:MAX_QUERY]
    body = convert({**options, "query": text}, SearchBody, "X-Interleave")
    values = values_of(Request(text, options.get("user")))
    # A patch that searches for the text would find nothing on a page that has none.
    if not isinstance(own, OwnSearch) or not own.size or (patches.needs_text and not text):
        return own.forward(values), None
    if own.offset + own.size > MAX_RESULTS:
        return own.forward(values), None

    body.k, body.offset, body.search = own.size, own.offset, body.search if own.offset else None
    body.params, body.context = {experiment.name: own.identity}, {REQUEST: own}
    try:
        page = _answer(experiment, body.checked(shares_pages=True))
    except InputError as error:
        reply = own.forward(values)
        if reply.status == 200:  # so the fault is not the caller's
            _log.warning("a request went to the control untouched: %s", error)
        return reply, None
    except UnavailableError:
        if not own.was_answered:  # the deadline has passed, or the engine is out of reach
            raise
        return own.forward(values), None
    results = {key: page.fields[key] for key in page.docs}
    rankers = list(dict.fromkeys(map(experiment.ranker_of, page.rankers)))
    try:
        return own.reply(MergedPage(page.id, results, rankers)), page
    except Exception as error:  # whatever went wrong, the search comes first
        _log.warning("a merged page was not shown: %s", patches.server.failure(error))
        return own.forward(values), None


def _answer(experiment: Experiment, request: SearchRequest) -> ServedPage:
    """An id that is stale, or of another query, costs the searcher nothing."""
    try:
        return experiment.answer(request)
    except InputError:
        if request.search is None or request.context[REQUEST].was_answered:
            raise
        return experiment.answer(replace(request, search=None))
