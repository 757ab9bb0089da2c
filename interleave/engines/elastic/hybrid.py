"""OpenSearch's `hybrid` query, which gives a garbled list and no error if no pipeline joins it."""

import time
from collections.abc import Callable

from interleave.engines.base import Failure
from interleave.engines.elastic.body import Body

DEFAULT_PIPELINE = "index.search.default_pipeline"
_KEEP_SECONDS = 60
_MARKER_SCORE = -4e9  # the hits that stand between unjoined lists score below this
_NO_PIPELINE = (
    "a `hybrid` query needs a search pipeline that joins its scores: "
    f"name one in the ranker's `search_pipeline`, or in the index's {DEFAULT_PIPELINE}"
)


class Pipelines:
    """`settings` gives the flat settings of each index under a name."""

    def __init__(self, settings: Callable[[str], Body]) -> None:
        self._settings = settings
        self._defaults: dict[str, tuple[float, bool]] = {}

    def require(self, body: Body, index: str) -> None:
        if "hybrid" not in body.get("query", ()):
            return
        named = body.get("search_pipeline")
        if named == "_none" or not (named or self._may_have_default(index)):
            raise Failure(_NO_PIPELINE)

    def _may_have_default(self, index: str) -> bool:
        expires, found = self._defaults.get(index, (0.0, False))
        if expires < time.monotonic():
            try:
                indexes = self._settings(index).values()
            except Failure as error:
                if error.status != 403:
                    reason = f"cannot tell if a search pipeline joins its `hybrid` query: {error}"
                    raise Failure(reason, is_outage=error.is_outage) from None
                found = True  # a key may search and not read settings; `unjoined` still tells
            else:
                names = {_default_of(each) for each in indexes}
                found = len(names) == 1 and "_none" not in names  # they must all share it
            self._defaults[index] = time.monotonic() + _KEEP_SECONDS, found
        return found


def _default_of(index: object) -> object:
    settings = index.get("settings", {}) if isinstance(index, dict) else {}
    return settings.get(DEFAULT_PIPELINE, "_none")


def unjoined(hits: list[Body]) -> Failure | None:
    """A pipeline may exist and yet not join the lists."""
    scores = (hit.get("_score") or 0 for hit in hits[:1] + hits[-1:])
    return Failure(_NO_PIPELINE) if any(score < _MARKER_SCORE for score in scores) else None
