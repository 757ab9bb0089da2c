"""Reads a caller's own `select` as one set of parameters, and finds where it could reach."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from interleave.engines.clauses import as_list
from interleave.engines.endpoint.patches import HttpRequest, NotAllowedError, read_object
from interleave.engines.placeholders import as_text
from interleave.engines.solr.references import LOCAL_PARAMS
from interleave.errors import InputError

Params = dict[str, list[str]]

_FROM_JSON = {"query": "q", "offset": "start", "limit": "rows", "sort": "sort"}
_ADDED_FROM_JSON = {"filter": "fq", "fields": "fl"}
_FORMATS = frozenset(("json", "xml", "javabin", "cbor", "csv", "smile", "geojson"))
# With a prefix they are those of a [subquery], or a component's own.
_FORBIDDEN = re.compile(
    r"(.*\.)?(shards|shard\.url|qt|stream\..*|json\.params.*|expr|zkHost|solrUrl)|.+\.json"
    r"|(.*\.)?(spellcheck|suggest)\.(build|reload)(All)?",
    re.DOTALL,
)
_NAMES_AN_INDEX = re.compile(r"(.*\.)?(collection|fromIndex)", re.DOTALL)
# Without one whole name after it, in local params or in JSON, it matches as itself.
_FROM_INDEX = re.compile(
    r"""fromIndex(?:["']?\s*[=:]\s*(?:"([\w.-]+)"|'([\w.-]+)')"""
    r"""|\s*=\s*([\w.-]+)(?=[ }])|["']?\s*:\s*([\w.-]+)(?=[\s,}]))?"""
)
_REMOTE = re.compile("zkHost|solrUrl|xmlparser")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_VALUE = re.compile(r"""\bv=(?:\$([\w.-]+)|'([^']*)'|"([^"]*)")""")
_MOST_ESCAPES = 8


def read_params(sent: HttpRequest) -> Params:
    """From the address and the body, which is a form or in the JSON Request API."""
    params: Params = {}
    is_json = "json" in sent.content_type or sent.body.lstrip().startswith(b"{")
    if sent.body and not is_json and "form-urlencoded" not in sent.content_type:
        raise InputError("send a form or JSON as the body")
    form = "" if is_json else sent.body.decode(errors="replace")
    for name, value in parse_qsl(f"{sent.query}&{form}", keep_blank_values=True):
        params.setdefault(name, []).append(value)
    params.pop("ie", None)  # they go on in UTF-8
    for text in [*([sent.body] if is_json and sent.body else ()), *params.pop("json", ())]:
        if rest := _lift(read_object(text), params):
            params.setdefault("json", []).append(msgspec.json.encode(rest).decode())
    return params


def _lift(request: dict[str, Any], params: Params) -> dict[str, Any]:
    """Moves what has a parameter of its own there, and gives the rest."""
    plain = request.pop("params", {})
    if not isinstance(plain, dict) or "json" in plain:
        raise InputError("`params` must be an object of plain parameters")
    for name, value in plain.items():
        if value is not None:
            params.setdefault(name, list(map(as_text, as_list(value))))
    for key, name in (_FROM_JSON | _ADDED_FROM_JSON).items():
        items = as_list(request.get(key))
        if all(isinstance(item, str | int) for item in items):
            del request[key]
            earlier = params.get(name, []) if key in _ADDED_FROM_JSON else []
            params[name] = [*earlier, *map(as_text, items)]
    return request


def first(params: Params, name: str, default: str = "") -> str:
    return next(iter(params.get(name, ())), default)


def typed_text(params: Params) -> str:
    text = first(params, "q")
    if local := LOCAL_PARAMS.match(text):
        value = _VALUE.search(local[1])
        text = text[local.end() :]
        if value:
            text = first(params, value[1]) if value[1] else value[2] or value[3] or ""
    return "" if text.strip() in ("*", "*:*") else text


def without_macros(params: Params) -> Params:
    """A macro could spell out anything, from a searcher's text too."""
    has_macro = "${" in " ".join(chain.from_iterable(params.values()))
    return params | {"expandMacros": ["false"]} if has_macro else params


def indexes_reached(params: Params) -> Iterator[str]:
    """Raises NotAllowedError for what leads to other handlers, servers or files."""
    for name, values in params.items():
        is_plain = (name, values) in (("qt", ["/select"]), ("qt", ["standard"]))
        if (_FORBIDDEN.fullmatch(name) and not is_plain) or "${" in name:
            raise NotAllowedError(f"the parameter {name[:100]!r} is not taken here")
        if name == "wt" and not _FORMATS.issuperset(values):
            raise NotAllowedError(f"`wt` must be one of: {', '.join(sorted(_FORMATS))}")
        if _NAMES_AN_INDEX.fullmatch(name):
            yield from values
        for value in values:
            if "${" in value and _is_of_subquery(name, params):  # which would expand it
                raise NotAllowedError(f"the parameter {name[:100]!r} cannot hold a macro here")
            yield from _joined(value, name.partition(".")[0] == "json" or ".json." in name)


def _is_of_subquery(name: str, params: Params) -> bool:
    fields = " ".join(params.get("fl", ()))
    return "." in name and "[" in fields and name.partition(".")[0] in re.findall(r"\w+", fields)


def _joined(text: str, is_json: bool) -> Iterator[str]:
    """A query can stand inside another, in quotes, so each layer of escapes is looked at."""
    for _ in range(_MOST_ESCAPES):
        if is_json or "{!" in text:
            if remote := _REMOTE.search(text):
                raise NotAllowedError(f"`{remote[0]}` is not taken here")
            yield from (match[match.lastindex or 0] for match in _FROM_INDEX.finditer(text))
        text, count = _ESCAPE.subn(lambda m: chr(int(m[1], 16)) if m[1] else m[2], text)
        if not count:
            return
    raise NotAllowedError("a parameter has too many layers of escapes")
