"""User Behavior Insights, in the shapes in which sites and search engines really save it."""

import json

import pandas as pd
import pytest

from interleave import InputError, analyze
from interleave.offline.database import open_duckdb
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.ubi import load_ubi
from tests.offline.foreign import TEAM_FIELD, TEAMS


def query(search, hits, second=0, **more):
    time = f"2027-01-04T10:00:{second:02}Z"
    asked = {"query_id": search, "client_id": f"c{search}", "timestamp": time, "user_query": "lamp"}
    return asked | {"query_response_hit_ids": list(hits)} | more


def event(search, action, doc, ordinal=None, team=None, second=1):
    result = {"object": {"object_id": doc, "team": team}, "position": {"ordinal": ordinal}}
    known = {key: value for key, value in query(search, [], second).items() if "hit" not in key}
    return known | {"action_name": action, "event_attributes": result}


def fair_log(queries, ordinal=int):
    """Each team is first by turns, and `new` gets the click. Ids and lines go by team."""
    for search in range(30):
        first = TEAMS[search % 2]
        yield from queries(search, sorted(TEAMS, key=first.__ne__))
        for team in TEAMS:
            yield event(search, "impression", team, ordinal(team != first), team)
        yield event(search, "click", "new", ordinal(first != "new"), "new")


def one_query(search, page):
    return [query(search, page)]


def saved(folder, records):
    (folder / "ubi.ndjson").write_text("".join(json.dumps(each) + "\n" for each in records))
    return folder / "ubi.ndjson"


def results(folder, records):
    with open_duckdb() as db:
        source = LogInput(db, saved(folder, records), Skips())
        load_ubi(source, None)
        rows = db.rows("SELECT doc FROM results ORDER BY search, position")
    return "".join(cell for (cell,) in rows), [each.reason for each in source.skips.listed()]


SHAPES = {
    "under _source": [{"_index": "ubi", "_source": each} for each in fair_log(one_query)],
    "events alone": list(fair_log(lambda *_: [])),
    "some queries missing": list(fair_log(lambda n, page: one_query(n, page)[: n % 3])),
    "ordinals as objects": list(fair_log(lambda n, _: [query(n, [])], lambda n: {"index": int(n)})),
    "a query per ranker": list(fair_log(lambda n, _: [query(n, [team, "x"]) for team in TEAMS])),
    "one ranker's query": list(fair_log(lambda n, _: [query(n, TEAMS)])),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    log = saved(tmp_path_factory.mktemp("ubi"), fair_log(one_query))
    return analyze(log, team_field=TEAM_FIELD)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_one_report(tmp_path, clean, shape):
    report = analyze(saved(tmp_path, SHAPES[shape]), team_field=TEAM_FIELD)
    assert (report.pairs[0].wins, report.pairs[0].losses, report.skipped) == (30, 0, [])
    assert report.verdict.winners == ["new"]
    assert (report.pairs, report.health) == (clean.pairs, clean.health)
    assert report.queries == clean.queries


def test_clicks_alone_count_with_a_warning():
    teams = ["new", "new", "old"]
    clicks = pd.DataFrame(event(n, "click", "d", 0, team) for n, team in enumerate(teams))
    report = analyze(clicks, team_field=TEAM_FIELD)
    assert (report.pairs[0].wins, report.pairs[0].losses) == (2, 1)
    assert (report.health[0].check, report.health[0].severity) == ("balance", "warning")


def test_a_click_on_the_second_page_counts(tmp_path):
    records = [
        query(1, "cd", second=9, query_attributes={"teams": ["old", "new"]}),
        query(1, "ab", query_attributes={"teams": ["new", "old"]}),
        event(1, "click", "d", second=10),
    ]
    report = analyze(saved(tmp_path, records), team_field="query_attributes.teams")
    assert (report.searches, report.pairs[0].wins, report.skipped) == (1, 1, [])
    assert results(tmp_path, records) == ("abcd", [])


def test_ordinals_may_start_again_on_the_second_page(tmp_path):
    seen = [("b", 1, 9), ("c", 0, 9), ("y", 1, 1), ("z", 0, 2), ("z", 0, 20)]
    records = [event(1, "impression", doc, at, second=second) for doc, at, second in seen]
    assert results(tmp_path, records) == ("zycb", [])


def test_a_hit_without_an_impression_is_on_the_page_only_if_it_was_clicked(tmp_path):
    records = [query(1, "abc"), event(1, "impression", "b", 0), event(1, "click", "c")]
    assert results(tmp_path, records) == ("bc", [])


def test_another_query_under_the_same_id_adds_no_page(tmp_path):
    records = [query(1, "ab"), query(1, "cd", second=9, user_query="sofa")]
    assert results(tmp_path, records) == ("ab", ["another query has the same query_id"])


def test_a_whole_reply_is_named(tmp_path):
    reply = {"_shards": {}, "hits": {"hits": SHAPES["under _source"]}}
    with pytest.raises(InputError, match="each hit on a line of its own"):
        analyze(saved(tmp_path, [reply]), team_field=TEAM_FIELD)
