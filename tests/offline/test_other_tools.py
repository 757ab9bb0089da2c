"""What databases, benchmarks and other tools write is read, or refused for its real cause."""

import json

import numpy as np
import pandas as pd
import pytest

from interleave import InputError, analyze, compare, replay
from tests.offline.foreign import TEAM_FIELD, as_csv, as_events, as_ubi, pages

PLAIN = pd.DataFrame(
    {"search": n, "query": "red lamp", "doc": f"d{rank}", "clicked": int(n % 4 == rank // 2)}
    for n in range(40)
    for rank in range(3)
)
RUN = "51 Q0 d0 1 3 mine\n51 Q0 d2 2 2 mine\n51 Q0 d1 3 1 mine\n"
TOPICS = "51\tred lamp\n"


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def screened(folder, run=RUN, topics=TOPICS):
    return compare(PLAIN, saved(folder, "mine.tsv", run), topics=saved(folder, "topics", topics))


@pytest.fixture(scope="module")
def expected():
    return compare(PLAIN, {"mine": {"red lamp": ["d0", "d2", "d1"]}})


def test_null_in_a_column_of_numbers_or_times_is_blank(tmp_path):
    rows = pages().astype(str)
    rows.loc[rows["clicked"] == "0", "clicked"] = ["NULL", "\\N", "NaN"] * 20
    rows.loc[:1, "position"], rows.loc[2:3, "time"] = ["NULL", "nan"], "NULL"
    report = analyze(as_csv(tmp_path, rows))
    assert (report.pairs[0].wins, report.pairs[0].losses, report.skipped) == (60, 0, [])


@pytest.mark.parametrize("time", ["2027-01-10 13:00:00.500 +0100", "2027-01-10 12:00:00,500"])
def test_times_as_warehouses_and_loggers_write_them(time):
    assert analyze(pages(2).assign(time=time)).to_dict()["started"][:21] == "2027-01-10T12:00:00.5"


def test_a_date_in_bare_digits_is_no_unix_time():
    with pytest.raises(InputError, match="cannot read the time '202701101200'"):
        analyze(pages(2).assign(time="202701101200"))


def test_totals_may_be_in_scientific_notation_unless_it_hides_digits(tmp_path):
    table = "a,b,wins,losses,ties\nx,y,1.400E+03,2.600000000000000000e+02,NULL\n"
    [pair] = analyze(saved(tmp_path, "totals.csv", table)).pairs
    assert (pair.wins, pair.losses, pair.ties) == (1400, 260, 0)
    with pytest.raises(InputError, match="may have been rounded"):
        analyze(saved(tmp_path, "totals.csv", table.replace("E+03", "E+05")))


def test_totals_that_give_a_pair_from_both_sides_count_it_once(tmp_path):
    table = "a,b,wins,losses\nx,y,140,100\ny,x,100,140\ny,x,3,4\n"
    report = analyze(saved(tmp_path, "totals.csv", table))
    assert (report.pairs[0].wins, report.pairs[0].losses, report.skipped[0].rows) == (144, 103, 1)


def test_a_field_that_the_first_lines_leave_out_is_still_read(tmp_path):
    rows = pages(80, user=lambda n: "regular" if n >= 60 else None)
    lines = (json.dumps(row.dropna().to_dict()) for _, row in rows.iterrows())
    assert analyze(saved(tmp_path, "log.jsonl", "\n".join(lines))).pairs[0].voters == 61


def test_an_identity_far_down_another_systems_events_is_read(tmp_path):
    log = as_events(tmp_path, pages())
    with log.open("a") as file:
        file.write(json.dumps({"type": "identity", "anonymous": "u1", "user": "u2"}) + "\n")
    report = analyze(log)
    assert (report.pairs[0].voters, report.skipped) == (59, [])


def test_spaces_around_an_action_do_not_make_it_another(tmp_path):
    log = as_ubi(tmp_path, pages(10))
    log.write_text(log.read_text().replace('"click"', '" Click "'))
    assert analyze(log, team_field=TEAM_FIELD).pairs[0].wins == 10


def test_an_order_without_a_value_may_say_null():
    rows = pages(3)
    orders = rows.loc[rows["clicked"] == 1, ["user", "doc", "time"]]
    orders["value"] = ["NULL", "NaN", "12.5"]
    assert analyze(rows, orders=orders, goal="purchase", as_of="2027-02-01").pairs[0].wins == 3


def test_a_reward_table_follows_the_rule_for_voters():
    rows = pd.DataFrame(
        {"ranker": ["new", "old"] * 200, "chance": 0.5, "reward": [1, 0, 0, 0] * 100}
    )
    by_search = replay(rows.assign(user=rows.index % 4), target="new", voter="search")
    assert by_search.estimate == replay(rows, target="new").estimate


@pytest.mark.parametrize(
    ("command", "table", "options", "message"),
    [
        (analyze, "search,doc,ranker,clicked\n", {}, "no row with a search"),
        (analyze, "wins,losses\n1,2\n", {"orders": pages(1)}, "no column 'search'"),
        (replay, "ranker,reward\n", {}, "no row with a ranker"),
        (replay, "ranker,reward\na,1\nb,0\n", {"run": 2}, "for logs of events"),
    ],
)
def test_a_table_that_cannot_serve_is_refused(tmp_path, command, table, options, message):
    with pytest.raises(InputError, match=message):
        command(saved(tmp_path, "table.csv", table), **options)


def test_a_chance_column_is_found_as_pscore_or_else_asked_for():
    rows = pd.DataFrame({"ranker": ["new", *["old"] * 4] * 200, "pscore": [0.2, *[0.8] * 4] * 200})
    rows["reward"] = ["1", "NULL", "0", "nan"] * 250
    assert replay(rows, target="new").estimate.ipw == pytest.approx(0.25)
    with pytest.raises(InputError, match="--column chance=NAME"):
        replay(rows.rename(columns={"pscore": "p"}), target="new")


@pytest.mark.parametrize(
    ("run", "name"),
    [
        ("51\td1\t10\n51\td0\t1\n51\td2\t2\n", "mine"),
        (RUN.replace("mine", "my first  try"), "my first try"),
    ],
    ids=["MS MARCO", "a tag of several words"],
)
def test_runs_in_other_forms(tmp_path, expected, run, name):
    screening = screened(tmp_path, run)
    [found] = screening.candidates
    assert (found.name, found.pbm, screening.skipped) == (name, expected.candidates[0].pbm, [])


@pytest.mark.parametrize(
    "topics",
    [
        "<top>\n<num> Number: 051\n<title> Topic: Red\nlamp\n\n<desc> Description:\nAny.\n</top>",
        "<TOP><NUM>50</NUM><TITLE>rug</TITLE></TOP><TOP><NUM>51</NUM><TITLE>red lamp</TITLE></TOP>",
        "topic,query\n51.0,red lamp\n",
    ],
    ids=["open tags", "closed tags", "a data frame's floats"],
)
def test_topics_in_other_forms(tmp_path, expected, topics):
    assert screened(tmp_path, topics=topics) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"run": "51 d0 30\n51 d1 20\n"}, "does not count up"),
        ({"run": "51 d0 1\n51 d1 0.5\n51 d2 0\n"}, "does not count up"),
        ({"run": "51 0 d0 1\n"}, "is no run"),
        ({"run": RUN + "51 Q0 d3 4 0 other\n"}, "2 tags"),
        ({"topics": "red lamp\n"}, "holds no topics"),
    ],
)
def test_what_is_no_run_or_no_topics_is_named(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        screened(tmp_path, **given)


def test_metarank_events_are_a_plain_click_log(tmp_path, expected):
    events = [{"event": "item", "id": "e", "item": "d0", "fields": []}]
    fields = [{"name": "tags", "value": ["a"]}, {"name": "query", "value": "red lamp"}]
    for search, page in PLAIN.groupby("search"):
        time = {"timestamp": str(1799056800000 + search)}
        shown = {"fields": fields, "items": [{"id": doc} for doc in page["doc"]]}
        events.append({"event": "ranking", "id": f"r{search}"} | shown | time)
        for doc in page.loc[page["clicked"] == 1, "doc"]:
            click = {"ranking": f"r{search}", "type": "click", "item": doc}
            events.append({"event": "interaction", "id": "e"} | click | time)
    events.append({"event": "interaction", "id": "e", "type": "like", "item": "d0"})
    log = saved(tmp_path, "events.jsonl", "\n".join(map(json.dumps, events)))
    screening = compare(log, {"mine": {"red lamp": ["d0", "d2", "d1"]}})
    assert (screening.candidates, screening.fits) == (expected.candidates, expected.fits)
    assert [each.reason for each in screening.skipped] == ["the event names no ranking"]
    with pytest.raises(InputError, match=r"'metarank' has no teams.*interleave compare"):
        analyze(log)


def test_whole_records_of_an_unknown_format_are_not_called_broken(tmp_path):
    log = saved(tmp_path, "log.jsonl", '{"type": "track", "name": "a"}\n{"name": "b"}\n')
    with pytest.raises(InputError, match="lacks the fields of the log's format"):
        analyze(log)


@pytest.mark.parametrize("stops", [False, True], ids=["by position", "in a cascade"])
def test_clicks_that_depend_on_rank_alone_give_no_advice(stops):
    search, rank = np.divmod(np.arange(50_000), 10)
    clicks = np.random.default_rng(0).random((5000, 10)) < 0.4 / np.arange(1, 11)
    if stops:
        clicks &= clicks.cumsum(axis=1) == 1
    log = pd.DataFrame({"search": search, "query": search % 8, "doc": rank})
    runs = {"same": range(10), "reversed": range(10)[::-1]}
    screening = compare(
        log.assign(clicked=clicks.ravel()),
        {name: dict.fromkeys(range(8), docs) for name, docs in runs.items()},
    )
    assert [row.advice for row in screening.candidates] == ["unknown", "unknown"]
    assert screening.remarks[0].startswith("No advice")
