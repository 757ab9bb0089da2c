"""One experiment for every kind of engine: `title` searches titles, and `people` the cast too."""

import json

_ELASTIC = """
rankers.title.query.match.title = "{{query}}"
rankers.people.query.query_string = { query = "{{query}}", fields = ["title", "cast^2"] }
"""
_RANKERS = {
    "elasticsearch": _ELASTIC,
    "opensearch": _ELASTIC,
    "solr": """
rankers.title.params = { defType = "lucene", df = "title" }
rankers.people.params = { defType = "edismax", qf = "title cast^2", q.op = "OR" }
""",
    "embedded": """
rankers.title.fields = ["title"]
rankers.people.fields = { title = 1, cast = 2 }
""",
}
_SHARED = """
filter = [
    { term.genres = "{{params.genre}}" },
    { range.year = { gte = "{{params.from}}", lt = "{{params.before}}" } },
]
aggs.genres.terms.field = "genres"
"""


def head(engine):
    """A config up to the rankers of its experiment `home`."""
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in engine.items())
    return f'[engines.shop]\n{table}[experiments.home]\nengine = "shop"\n'


def experiment(kind):
    return "rankers = { title = {}, people = {} }\n" if kind == "http" else _RANKERS[kind] + _SHARED


# Formatted with a ranker's name and a time: it holds one shard of OpenSearch for that many ms.
SLOW_SCRIPT = '''
[rankers.{}.query.script_score]
query.ids.values = ["Q595"]
script.params.ms = {}
script.source = """long end = System.nanoTime() + params.ms * 1000000L; char[] pause;
    while (System.nanoTime() < end) {{ pause = new char[200000] }} return 1"""
'''
