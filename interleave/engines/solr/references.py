"""Finds the parser that will read each placeholder in Solr's parameters.

Solr's parsers share no way to escape, and one parameter can reach several: `q` is read by its
`defType`, say, and as `efi.text=$q` by a model. A reference then leads to a copy for that parser,
such as `q.as.feature`. The parameter itself is written for Lucene's syntax unless it is `q`, in
case the server's own config refers to it.
"""

import re
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from interleave.engines.clauses import as_list
from interleave.engines.placeholders import PLACEHOLDER, as_text, placeholders_in
from interleave.engines.solr.writers import SEPARATOR, Parser
from interleave.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
LOCAL_PARAMS = re.compile(rf"""\{{!((?:{_QUOTED}|[^}}'"])*)\}}""")
_LOCAL_PARAM = re.compile(rf"([\w.-]+)(?:\s*=\s*({_QUOTED}|\S+))?")
_REFERENCE = re.compile(r"\$([\w.]+)")
_BLOCK_OR_REFERENCE = re.compile(f"{LOCAL_PARAMS.pattern}|{_REFERENCE.pattern}")
_BEFORE_A_TERM = re.compile(r"\b(?:(?:termfreq|docfreq|t?tf|idf|payload)\([^(),]+,|literal\()\s*$")
_HARMLESS = re.compile(r"^\{!(\s*(tag|cache|cost)=[\w,]+)+\s*\}")
_NESTING = ("boost", "query", "parent", "child")  # their `defType` reads their value
_LUCENE = Parser("lucene")
_PARSERS = {
    **dict.fromkeys(("lucene", "edismax", "knn"), "lucene"),
    **dict.fromkeys(("term", "field", "raw", "prefix", "knn_text_to_vector"), "plain"),
    **{name: name for name in ("terms", "dismax", "simple")},
}

Refer = Callable[[str, Parser], str]  # gives the name to refer to in a parameter's stead


class Param(NamedTuple):
    value: Any
    parser: Parser


class References:
    """Those among one ranker's parameters."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self._params = dict(params)
        self.targets: set[str] = set()  # the parameters that were found referred to

    def follow(self, name: str, value: Any) -> dict[str, Param]:
        """The parameter, and all with a placeholder that it leads to."""
        return self._follow(name, value, self._own_parser(name), (name,))

    def _own_parser(self, name: str) -> Parser:
        kind = as_text(self._params.get("defType", "lucene"))
        return _parser({"type": "query", "defType": kind}) if name == "q" else _LUCENE

    def _follow(
        self, name: str, value: Any, parser: Parser, path: tuple[str, ...]
    ) -> dict[str, Param]:
        found: dict[str, Param] = {}

        def refer(target: str, reader: Parser) -> str:
            if target not in self._params or target in path:
                return target
            copy = target if reader == self._own_parser(target) else f"{target}.as.{reader}"
            more = self._follow(copy, self._params[target], reader, (*path, target))
            if not placeholders_in([each.value for each in more.values()]):
                return target
            self.targets.add(target)
            found.update(more)
            return copy

        def rewritten(text: Any) -> Any:
            if not isinstance(text, str):
                return text
            if parser.kind == "terms":
                between = f"({PLACEHOLDER.pattern})|{re.escape(parser.separator)}"
                return re.sub(between, lambda match: match[1] or SEPARATOR, text)
            if parser.kind != "lucene":
                return text
            text = self._with_value_apart(text)
            is_json = path[-1].partition(".")[0] == "json"
            rest = PLACEHOLDER.sub("", _HARMLESS.sub("", text))
            if placeholders_in(text) and (is_json or "{!" in rest):
                raise InputError(
                    f"{path[-1]}: a placeholder cannot stand among {{!local params}} or inside "
                    'JSON; give it a parameter of its own, as in text = "{{query}}", and refer to '
                    "that as $text"
                )
            return _redirected(text, refer)

        texts = [rewritten(text) for text in as_list(value)]
        return {**found, name: Param(texts if isinstance(value, list) else texts[0], parser)}

    def _with_value_apart(self, text: str) -> str:
        """`{!term f=a}VALUE` gets its value by reference: a `defType` that takes no local params
        would read unescaped text as its own syntax."""
        block = LOCAL_PARAMS.match(text)
        if not block or _HARMLESS.match(text) or not placeholders_in(value := text[block.end() :]):
            return text
        local = _read_block(block[1])
        if "v" in local or _kind(local) not in _PARSERS or "{{" in block[1]:
            return text
        name = f"value.{zlib.crc32(value.encode())}"
        self._params[name] = value
        return f"{{!{block[1]} v=${name}}}"


def tagged(clause: str, tag: str) -> str:
    """A filter that a facet can name, with the tags that it had."""
    block = LOCAL_PARAMS.match(clause)
    if not block:
        return f"{{!tag={tag}}}{clause}"
    tags = ",".join(filter(None, (_read_block(block[1]).get("tag"), tag)))
    return f"{{!{_with(block[1], 'tag', tags)}}}{clause[block.end() :]}"


def _redirected(text: str, refer: Refer) -> str:
    def redirect(match: re.Match[str]) -> str:
        if match[1] is not None:
            return f"{{!{_redirected_block(match[1], refer)}}}"
        is_term = _BEFORE_A_TERM.search(text, 0, match.start())
        return "$" + refer(match[2], Parser("plain") if is_term else _LUCENE)

    return _BLOCK_OR_REFERENCE.sub(redirect, text)


def _redirected_block(block: str, refer: Refer) -> str:
    local = _read_block(block)

    def redirect(match: re.Match[str]) -> str:
        key, value = match[1], match[2] or ""
        reader = _LUCENE
        if key == "v" or key.startswith("efi."):
            reader = _parser(local) if key == "v" else Parser("feature")
        if reference := _REFERENCE.fullmatch(value):
            return f"{key}=${refer(reference[1], reader)}"
        return f"{key}={_redirected(value, refer)}" if value and reader == _LUCENE else match[0]

    redirected = _LOCAL_PARAM.sub(redirect, block)
    if _parser(local).kind == "terms" and _read_block(redirected).get("v") != local.get("v"):
        return _with(redirected, "separator", SEPARATOR)
    return redirected


def _read_block(block: str) -> dict[str, str]:
    """A name without a value is the parser's."""
    return dict(
        (key, value.strip("'\"")) if value else ("type", key)
        for key, value in _LOCAL_PARAM.findall(block)
    )


def _with(block: str, key: str, value: str) -> str:
    others = [match[0] for match in _LOCAL_PARAM.finditer(block) if match[1] != key]
    return " ".join([*others, f"{key}={value}"])


def _kind(local: Mapping[str, str]) -> str:
    kind = local.get("type", "lucene")
    return local.get("defType", "lucene") if kind in _NESTING else kind


def _parser(local: Mapping[str, str]) -> Parser:
    """Text for a parser that is not known here is escaped."""
    kind = _PARSERS.get(_kind(local), "lucene")
    if kind == "terms" and local["type"] != "terms":  # as a defType, it has no field
        return _LUCENE
    return Parser(kind, local.get("separator", ",") if kind == "terms" else "")
