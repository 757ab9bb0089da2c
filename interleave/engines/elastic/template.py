"""Stored search templates, rendered by the server around placeholders instead of real text.

Mustache pastes text into JSON, and with {{{three braces}}} it does not even escape it. So the
server never sees a searcher's text while it renders: it gets a placeholder in its stead, and the
result is filled in like any other body. That also lets the shared filter and facets apply.

Text such as "100" may be meant for a place without quotes, so its stand-in is a row of digits.
"""

import re
import time
from collections.abc import Callable
from typing import Any

import msgspec

from interleave.engines.base import Failure
from interleave.engines.elastic.body import Body, elastic_syntax
from interleave.engines.placeholders import (
    KNOBS,
    Fill,
    Values,
    compile_entries,
    compile_template,
    knob_text,
    placeholders_in,
)
from interleave.errors import InputError

_KEEP_SECONDS = 60
_MAX_SHAPES = 256
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?")
_DIGITS = "8642097531"  # how a number's stand-in begins
_STAND_IN = re.compile(rf"{_DIGITS}\d{{5}}")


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
        texts: dict[str, Any] = {}
        numbers: dict[str, str] = {}
        masks = {name: _masked(name, values.get(name), texts, numbers) for name in self._used}
        params = self._params(masks)
        shape = msgspec.json.encode(params)
        expires, fill = self._shapes.get(shape, (0.0, None))
        if fill is None or expires < time.monotonic():
            fill = self._compile(params, numbers, needs_query="query" in texts)
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            self._shapes[shape] = time.monotonic() + _KEEP_SECONDS, fill
        body: Body = fill(texts)
        return body

    def _compile(self, params: Body, numbers: dict[str, str], needs_query: bool) -> Fill:
        body = _unmasked(self._render(self._name, params), numbers)
        # A parameter that is misspelt renders as nothing, and the search finds nothing.
        if needs_query and "query" not in placeholders_in(body):
            raise Failure(f"the template {self._name!r} never uses the param that holds the query")
        try:
            return compile_template(body, f"the template {self._name!r}", elastic_syntax)
        except InputError as error:
            raise Failure(str(error)) from None


def _masked(name: str, value: Any, texts: dict[str, Any], numbers: dict[str, str]) -> Any:
    """Keeps all that a template can test or loop over: emptiness, lengths and numbers."""
    if isinstance(value, list | tuple):
        return [_masked(f"{name}.{at}", item, texts, numbers) for at, item in enumerate(value)]
    if name.startswith(KNOBS) and value is not None:  # or each setting would be rendered anew
        value = knob_text(value)
    if not isinstance(value, str) or not value or (name != "query" and value in ("true", "false")):
        return value
    texts[name] = value
    if name == "query" or not _NUMBER.fullmatch(value):
        return f"{{{{{name}}}}}"
    stand_in = f"{_DIGITS}{len(numbers):05}"
    numbers[stand_in] = name
    texts[f"params.{stand_in}"] = msgspec.json.decode(value)
    return stand_in


def _unmasked(node: Any, numbers: dict[str, str]) -> Any:
    """Each row of digits becomes a placeholder: for the text within quotes, else for its number."""
    if isinstance(node, list):
        return [_unmasked(item, numbers) for item in node]
    if isinstance(node, dict):
        return {_unmasked(key, numbers): _unmasked(item, numbers) for key, item in node.items()}
    if not numbers or _DIGITS not in str(node).replace(".", ""):
        return node
    if isinstance(node, str):
        return _STAND_IN.sub(lambda match: f"{{{{{numbers.get(match[0])}}}}}", node)
    if str(node) not in numbers:
        raise Failure("the template makes a param part of a number: pass a number, not text")
    return f"{{{{params.{node}}}}}"
