"""Stored search templates, rendered by the server around placeholders instead of real text.

Mustache pastes text into JSON, and with {{{three braces}}} it does not even escape it. So the
server never sees a searcher's text while it renders: it gets a placeholder in its stead, and the
result is filled in like any other body. That also lets the shared filter and facets apply.
"""

import time
from collections.abc import Callable
from typing import Any

import msgspec

from interleave.engines.base import Failure
from interleave.engines.elastic.body import Body, elastic_syntax
from interleave.engines.placeholders import (
    Fill,
    Values,
    compile_entries,
    compile_template,
    placeholders_in,
)
from interleave.errors import InputError

_KEEP_SECONDS = 60
_MAX_SHAPES = 256


class StoredTemplate:
    def __init__(
        self, name: str, params: Body, where: str, render: Callable[[str, Body], Body]
    ) -> None:
        self._name, self._render = name, render
        self._params = compile_entries(params, where)
        self._used = placeholders_in(params)
        if "query" not in self._used:
            raise InputError(f'{where} must pass the query to the template, as q = "{{{{query}}}}"')
        self._shapes: dict[bytes, tuple[float, Fill]] = {}

    def __call__(self, values: Values) -> Body:
        texts: dict[str, str] = {}
        masks = {name: _masked(name, values.get(name), texts) for name in self._used}
        params = self._params(masks)
        shape = msgspec.json.encode(params)
        expires, fill = self._shapes.get(shape, (0.0, None))
        if fill is None or expires < time.monotonic():
            fill = self._compile(params, needs_query="query" in texts)
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            self._shapes[shape] = time.monotonic() + _KEEP_SECONDS, fill
        body: Body = fill(texts)
        return body

    def _compile(self, params: Body, needs_query: bool) -> Fill:
        body = self._render(self._name, params)
        # A parameter that is misspelt renders as nothing, and the search finds nothing.
        if needs_query and "query" not in placeholders_in(body):
            raise Failure(f"the template {self._name!r} never uses the param that holds the query")
        try:
            return compile_template(body, f"the template {self._name!r}", elastic_syntax)
        except InputError as error:
            raise Failure(str(error)) from None


def _masked(name: str, value: Any, texts: dict[str, str]) -> Any:
    """Keeps all that a template can test or loop over: emptiness, lengths and numbers."""
    if isinstance(value, list | tuple):
        return [_masked(f"{name}.{place}", item, texts) for place, item in enumerate(value)]
    if not isinstance(value, str) or not value:
        return value
    texts[name] = value
    return f"{{{{{name}}}}}"
