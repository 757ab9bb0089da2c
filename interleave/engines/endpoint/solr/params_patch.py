"""One ranker's patch on the parameters of a caller's `select`."""

import re
import secrets
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.endpoint.solr.params import Params
from interleave.engines.placeholders import Values, as_text
from interleave.engines.solr.engine import flattened
from interleave.engines.solr.params import compile_params
from interleave.errors import InputError

_ORIGINAL = re.compile(r"\{\{\s*original(?:\.([\w.-]+))?\s*\}\}")
_MARK = secrets.token_hex(8)  # which no searcher's text can hold
_MARKED = re.compile(rf"{_MARK}([\w.-]+?){_MARK}")


class ParamsPatch:
    def __init__(self, patch: dict[str, Any], where: str) -> None:
        params = flattened(patch, where)
        for name in params.keys() & {"start", "rows", "cursorMark"}:
            raise InputError(f"{where}.{name}: paging is the caller's")
        self.keys = frozenset(params)
        self.drops_filters = "fq" in params and "original.fq" not in str(params["fq"])
        marked = {
            name: [_marked(as_text(item), f"{where}.{name}") for item in as_list(value)]
            for name, value in params.items()
        }
        self._fill = compile_params(marked, where)

    def __call__(self, original: Params, values: Values) -> Params:
        """The parameters that replace those of `original`."""
        return {
            name: [text for item in as_list(value) for text in _inserted(as_text(item), original)]
            for name, value in self._fill(values).items()
        }


def _marked(text: str, where: str) -> str:
    if _ORIGINAL.search(text) and "{!" in text:
        raise InputError(
            f"{where}: {{{{original}}}} cannot stand beside {{!local params}}; give it a parameter "
            'of its own, as in text = "{{original}}", and refer to that as $text'
        )
    return _ORIGINAL.sub(lambda match: f"{_MARK}{match[1] or 'q'}{_MARK}", text)


def _inserted(text: str, original: Params) -> list[str]:
    if whole := _MARKED.fullmatch(text):
        return original.get(whole[1], [])
    return [_MARKED.sub(lambda match: " ".join(original.get(match[1], ())), text)]
