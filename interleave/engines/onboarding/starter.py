"""The text of a first config."""

import json
from collections.abc import Mapping, Sequence

_HEAD = """\
store = "interleave.db"  # or a postgresql:// URL, which several servers can share
# allowed_origins = ["https://shop.example"]  # the sites whose pages report clicks
"""

_WIDTH = "rankers_per_page = 2  # up to 16: a wider page decides sooner, for more engine calls\n"

WITHOUT_ENGINE = f"""\
{_HEAD}
# Your own code fetches each ranker's ids and posts them to /interleave.
[experiments.home]
rankers = ["current", "candidate"]
control = "current"  # served while the experiment is paused
{_WIDTH}
# Or interleave asks your cluster, and you post only the query, to /search.
# `interleave init --url URL --index NAME` writes such a config from your index.
#
# [engines.main]
# kind = "elasticsearch"  # or opensearch, solr, http, embedded
# url = "http://localhost:9200"
# index = "products"
#
# [experiments.site]
# engine = "main"
# control = "current"
# rankers.current.query.multi_match = {{ query = "{{{{query}}}}", fields = ["title", "body"] }}
# rankers.candidate.body_file = "candidate.json"
"""

_FILTER = """
# For every ranker. A search without the param goes unfiltered.
# filter = [{ term = { brand = "{{params.brand}}" } }]
# aggs.brands.terms.field = "brand"
"""


def starter_config(engine: Mapping[str, str], fields: Sequence[str]) -> str:
    """Two rankers over `fields`: one weighs them alike, the other favours the first."""
    kind = engine["kind"]
    settings = "".join(f"{key} = {_toml(value)}\n" for key, value in engine.items())
    if kind != "embedded":
        settings += "timeout_ms = 1000  # after this, the searcher gets the list that has come\n"
    shown = "none" if kind == "http" else "all"
    return f"""\
{_HEAD}
[engines.main]
{settings}# fields = {_toml(fields[:2])}  # what each result holds; by default, {shown}

[experiments.home]
engine = "main"
control = "current"  # served while the experiment is paused
{_WIDTH}
{_rankers(kind, fields)}{"" if kind == "http" else _FILTER}"""


def _rankers(kind: str, fields: Sequence[str]) -> str:
    title, *others = fields
    boosted = [f"{title}^3", *others]
    if kind == "http":
        return """\
# Each is sent {"ranker", "query", "user", "k", "params", "sort"} and answers {"results": [ids]}.
rankers.current = {}
rankers.candidate = {}
"""
    if kind == "embedded":
        weights = ", ".join(f"{_toml(name)} = {3 if name == title else 1}" for name in fields)
        return f"""\
rankers.current.fields = {_toml(fields)}
rankers.candidate.fields = {{ {weights} }}
rankers.candidate.fuzziness = 1
"""
    if kind == "solr":
        tuned = f'qf = {_toml(" ".join(boosted))}, pf = {_toml(title)}, mm = "75%", tie = 0.3'
        return f"""\
# Put the parameters that your site sends today in `current`. `q` is the searcher's text.
rankers.current.params = {{ defType = "edismax", qf = {_toml(" ".join(fields))} }}
rankers.candidate.params = {{ defType = "edismax", {tuned} }}
"""
    text = 'query = "{{query}}", fields'
    return f"""\
# To use the search body that your site sends today, save it with "{{{{query}}}}" for the searcher's
# text, and replace the next line with: rankers.current.body_file = "current.json"
rankers.current.query.multi_match = {{ {text} = {_toml(fields)} }}
rankers.candidate.query.multi_match = {{ {text} = {_toml(boosted)}, tie_breaker = 0.3 }}
"""


def _toml(value: str | Sequence[str]) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
