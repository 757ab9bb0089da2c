"""`{{params.NAME | DEFAULT}}`."""

import pytest

from interleave.engines.base import Request
from interleave.engines.elastic.body import elastic_syntax
from interleave.engines.elastic.template import StoredTemplate
from interleave.engines.placeholders import compile_template, values_of
from interleave.errors import InputError


def filled(template, **params):
    return compile_template(template, "here", elastic_syntax)(
        values_of(Request("q", params=params))
    )


@pytest.mark.parametrize(
    ("text", "default"),
    [
        ("2.5", 2.5),
        ("0", 0),
        ("false", False),
        ("en-GB", "en-GB"),
        ('"007"', "007"),
        ('""', ""),
        ('["a|b", 1]', ["a|b", 1]),
        ("[]", []),
    ],
)
def test_a_default_has_its_own_type_and_stands_in_only_for_an_absent_value(text, default):
    template = f"{{{{params.a | {text}}}}}"
    for found in (
        filled(template),
        filled(template, a=None),
        filled(template.replace("params", "context")),
    ):
        assert (found, type(found)) == (default, type(default))
    assert [filled(template, a=given) for given in (0, "", [])] == [0, "", []]


def test_a_default_keeps_its_clause_and_is_escaped_like_a_value():
    clauses = [{"term": {"a": "{{params.a|1}}"}}, {"term": {"b": "{{params.b}}"}}]
    assert filled({"filter": clauses}) == {"filter": [{"term": {"a": 1}}]}
    query = {"query_string": {"query": "tag:{{params.tag | a OR b}}"}}
    assert filled(query)["query_string"]["query"] == 'tag:"a OR b"'


def test_a_stored_template_gets_the_default_or_the_value():
    params = {"q": "{{query}}", "in": "{{params.in | en}}"}
    template = StoredTemplate("t", params, "here", lambda _, given: given)
    assert template({"query": "shoe"}) == {"q": "shoe", "in": "en"}
    assert template({"query": "shoe", "params.in": "de"}) == {"q": "shoe", "in": "de"}


@pytest.mark.parametrize("text", ["", "null", "'en'", '"en', "[a, b]", "[[1]]"])
def test_a_default_that_is_no_value_is_refused_with_the_config(text):
    with pytest.raises(InputError, match=r"here: .*params\.a"):
        compile_template(f"{{{{params.a | {text}}}}}", "here")
