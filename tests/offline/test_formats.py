"""Every form of one log gives one result, and what cannot be used is accounted for."""

import gzip
import json
import random
import re
from datetime import datetime, timedelta

import pandas as pd
import pytest

from interleave import InputError, analyze
from tests.support import ROOT, call_command, shared_data

LOGS = ROOT / "data" / "logs"
FLAT = (LOGS / "flat.csv").read_text()
TEAM_FIELD = "event_attributes.object.search_config"


def saved(tmp_path, text, name="log.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def gist(report):
    return report.pairs, report.started, report.latest, report.health


def skipped(report):
    return {each.reason: each.rows for each in report.skipped}


def search(name, **more):
    page = {"rankers": ["a", "b"], "docs": ["x", "y"], "teams": ["a", "b"]}
    return {"type": "search", "id": name, **page, **more}


def click(name, doc="x", **more):
    return {"type": "click", "search": name, "doc": doc, **more}


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def respelled(form):
    return re.sub(r"2027-\S+?Z", lambda time: form(datetime.fromisoformat(time[0])), FLAT)


@pytest.fixture(scope="module")
def clean():
    return analyze(LOGS / "flat.csv")


def test_the_flat_form_counts_as_a_plain_reckoning_does(clean):
    rows = pd.read_csv(LOGS / "flat.csv")
    rows["points"] = rows["clicked"] * rows["ranker"].map({"bm25": 1, "ltr": -1})
    votes = rows.groupby(["user", "search"])["points"].sum().clip(-2, 2).groupby("user").sum()
    [pair] = clean.pairs
    assert (pair.voters, pair.wins, pair.losses) == (len(votes), sum(votes > 0), sum(votes < 0))


SAVED_AS = {
    "windows": "\ufeff" + FLAT.replace(",", ";").replace("\n", "\r\n"),
    "title and gaps": "Clicks in January,,\n\n" + FLAT.replace("\ns7,", "\n,,,,,,\n \ns7,"),
    "header case": FLAT.replace("search,time,user", "Search ID, TIME ,User"),
    "true and false": FLAT.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n"),
    "blank for no": FLAT.replace(",0\n", "\n"),
    "mixed line ends": FLAT.replace(",1\n", ",1\r\n"),
    "short rows, then empty cells": FLAT.replace(",0\n", "\n") + ",,,,,,",
    "a title of two lines": '"Clicks\nin January",,\r\n\r\n' + FLAT,
    "commas past the header": FLAT.replace(",1\n", ",1,,\n"),
    "notes over lines": FLAT.replace(",clicked", ",clicked,note").replace(",1\n", ',1,"a,\nb"\n'),
    "a note like a row": FLAT.replace("d\n", "d,note\n", 1).replace(
        ",1\n", ',1,"1,2\n3,4,5,6,7,8,9"\n'
    ),
    "twice over": FLAT + FLAT,
    "reversed": "\n".join([FLAT.split("\n")[0], *FLAT.split("\n")[:0:-1]]),
    "dots": respelled(lambda time: f"{time:%d.%m.%Y %H:%M:%S}"),
    "month name": respelled(lambda time: f"{time:%d %b %Y %I:%M:%S %p}"),
    "milliseconds": respelled(lambda time: f"{time.timestamp() * 1000:.0f}"),
    "serial days": respelled(lambda time: str(time.timestamp() / 86400 + 25569)),
    "offset": respelled(lambda time: f"{time + timedelta(hours=5.5):%Y-%m-%d %H:%M:%S}+05:30"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, clean, way):
    report = analyze(saved(tmp_path, SAVED_AS[way]))
    assert gist(report) == gist(clean)
    assert not report.skipped


def test_an_ambiguous_date_needs_its_order(tmp_path, clean):
    path = saved(tmp_path, respelled(lambda time: f"{time:%m/%d/%Y %H:%M:%S}"))
    with pytest.raises(InputError, match=r"2027-04-01 or 2027-01-04.*--dates"):
        analyze(path)
    assert gist(analyze(path, dates="month-first")) == gist(clean)


def test_frames_parquet_gzip_globs_and_ubi_agree(tmp_path, clean):
    frame = pd.read_csv(LOGS / "flat.csv", parse_dates=["time"])
    (tmp_path / "parts").mkdir()
    frame[:400].to_parquet(tmp_path / "parts" / "0.parquet")
    frame[400:].to_parquet(tmp_path / "parts" / "1.parquet")
    frame.to_json(tmp_path / "flat.jsonl", orient="records", lines=True, date_format="iso")
    packed = saved(tmp_path, gzip.compress(FLAT.encode()), "log [1].csv.gz")
    for log in (
        frame,
        tmp_path / "parts",
        f"{tmp_path}/*/*.parquet",
        packed,
        tmp_path / "flat.jsonl",
    ):
        assert gist(analyze(log)) == gist(clean)
    assert gist(analyze(LOGS / "ubi.ndjson.gz", team_field=TEAM_FIELD)) == gist(clean)


def test_solr_tags_with_clicks_apart(tmp_path, clean):
    clicks = (LOGS / "solr_clicks.csv").read_text() + "s1,nowhere\nlost,p001\n"
    columns = {"search": "request", "doc": "id", "user": "session"}
    report = analyze(LOGS / "solr_hits.csv", clicks=saved(tmp_path, clicks), columns=columns)
    assert report.pairs[0].preference == clean.pairs[0].preference
    assert report.verdict.winners == ["myModel"]
    assert (report.events["orphans"], report.events["strays"]) == (1, 1)


def test_flat_rows_of_several_pairs_equal_their_events():
    events = pd.read_json(LOGS / "events.jsonl.gz", lines=True)
    expected = analyze(LOGS / "events.jsonl.gz")
    assert analyze(events).pairs == expected.pairs
    rows = events[events["type"] == "search"].drop(columns=["type", "search", "doc"])
    rows = rows.explode(["docs", "teams"]).rename(
        columns={"id": "search", "docs": "doc", "teams": "ranker"}
    )
    clicks = events.loc[events["type"] == "click", ["search", "doc"]]
    for log in rows, rows.drop(columns="rankers"):
        report = analyze(log, clicks=clicks)
        assert (report.pairs, report.segments) == (expected.pairs, expected.segments)
        assert report.queries == expected.queries


@pytest.mark.parametrize(
    ("cell", "query"),
    [('"big" nail', "big nail"), ('"big"x', "bigx"), ('5" nail', '5" nail'), ('"5"" a"', '5" a')],
)
def test_a_stray_quote_costs_a_cell_none_of_its_words(tmp_path, cell, query):
    table = f"search,query,doc,ranker,clicked\n1,{cell},x,a,1\n1,{cell},y,b,0\n"
    [best] = analyze(saved(tmp_path, table)).queries[0].best
    assert best.query == query


def test_ids_stay_text(tmp_path):
    table = "search,doc,ranker,clicked\n007,1,a,1\n007,01,b,0\n7,1,a,0\n7,01,b,1\n"
    [pair] = analyze(saved(tmp_path, table)).pairs
    assert (pair.voters, pair.wins, pair.losses) == (2, 1, 1)


def test_a_site_that_drops_one_teams_results_gets_no_winner():
    rows = pd.read_csv(LOGS / "flat.csv")
    report = analyze(rows[(rows["ranker"] == "ltr") | (rows["position"] > 4)])
    assert report.verdict.status == "invalid"


def test_a_log_of_only_the_clicked_rows_is_not_taken_for_an_unfair_one(clean):
    rows = pd.read_csv(LOGS / "flat.csv")
    report = analyze(rows[rows["clicked"] == 1])
    assert report.pairs[0].preference == clean.pairs[0].preference
    assert (report.verdict.status, report.health[0].severity) == ("winner", "warning")


def test_a_rankers_column_names_the_pair_that_the_rows_do_not_show(tmp_path):
    table = "search,rankers,doc,ranker,clicked\n1,a|c,x,c,1\n1,a|c,y,b,1\n2,,x,a,0\n3,a b,x,a,1\n"
    report = analyze(saved(tmp_path, table))
    assert [(pair.wins, pair.losses) for pair in report.pairs] == [(1, 0), (0, 1), (0, 0)]
    assert sorted(each.example for each in report.skipped) == ["search 2", "team b in search 1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FLAT.replace("ranker", "model"), "no column 'ranker'.*--column ranker="),
        (FLAT.replace(",1\n", ",WAHR\n"), "clicked holds 'WAHR'"),
        (FLAT.replace(",ltr,", ",LTR,", 1), "look like one"),
        (FLAT.replace(",ltr,", ",<b>ltr</b>&nbsp;,", 1), "look like one"),
        (FLAT.replace(",ltr,", ",**ltr**,", 1), "look like one"),
        (FLAT.replace(",ltr,", ",ltr\u200b,", 1), "look like one"),
        (FLAT.replace(",ltr,", ",ltr\0,", 1), r"'ltr.x00' holds a control character"),
        (FLAT.replace(",ltr,", ',"ltr\nnew",', 1), "a line break"),
        (FLAT.replace("\ns7,", '\n"s7,', 1), "line 44: a quote opens and is not closed"),
        (FLAT.replace("\ns7,", '\n"s7,'), "line 44: a quote opens and is not closed"),
        (FLAT + '"s999,,u1,1,p,ltr,1\n', "line 902: a quote opens"),
        (FLAT.replace("\ns7,", '\n"s7,', 1) + FLAT * 4, "line 44: a quote opens"),
        (FLAT.replace(",1\n", ",1,,x\n", 1), "9 cells under a header of 7"),
        (FLAT.encode() + b"s999,,\xe9,1,p,ltr,1\n", "(?i)utf-8"),
        (FLAT.replace(",ltr,", ",none,", 1), "--no-team none"),
        (FLAT.replace(",ltr,", ",ltr,v2,", 1), "8 cells under a header of 7"),
        (FLAT.replace("2027-01-04T00:00:00Z", "soon"), "cannot read the time 'soon'"),
        (FLAT.partition("\n")[0], "no row with a search"),
        (FLAT.encode("utf-16"), "UTF-8"),
        ("", "is empty"),
        (json.dumps([search("s")], indent=1), "not JSON Lines"),
        (lines(search("s", version=99)), "format version 99"),
        (lines(search("s", experiment="x"), search("t", experiment="y")), "--experiment"),
        (lines(click("s")), "no search in the log"),
        (b"PAR1 and no more", "cannot read"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        analyze(saved(tmp_path, text, "log.txt"))


def test_every_unusable_line_is_counted_with_an_example(tmp_path):
    text = "\ufeff" + lines(
        *(search("s1"), click("s1"), search("s1"), search("s2", teams=["a"])),
        *(search("s3", weights=["high", 1]), search("s4", time="soon"), search(None)),
        *(search("s5", teams=["a", "c"]), click("s5", "y"), {"type": "hover", "search": "s1"}),
        *(click("s1", None), click("gone"), click("gone"), click("s1", "z")),
    )
    report = analyze(saved(tmp_path, text + 'oops\n{"type": "cli', "log.jsonl"))
    examples = {each.reason: each.example for each in report.skipped}
    assert sum(skipped(report).values()) == 13
    assert examples["the last line was cut off"].endswith('{"type": "cli')
    assert examples["the line is not a whole JSON record"].endswith("line 15: oops")
    assert "soon" in examples["the time cannot be read"]
    assert (report.searches, report.pairs[0].wins, report.pairs[0].losses) == (2, 1, 0)


@pytest.mark.parametrize("end", [None, -8], ids=["whole gzip", "broken gzip"])
def test_a_packed_table_that_was_cut_off_is_read_up_to_the_cut(tmp_path, clean, end):
    packed = gzip.compress((FLAT * 3 + "s999,2027-01-04T00:00:00Z,u1,1,p1,lt").encode())
    report = analyze(saved(tmp_path, packed[:end], "log.csv.gz"))
    assert gist(report) == gist(clean)
    assert skipped(report)["the last line was cut off"] == 1


@pytest.mark.parametrize("cut", ['"s999","2027', 's999,,u1,1,p,ltr,"1', 's999,,"u\n1",1,p'])
def test_a_table_may_be_cut_off_at_a_quoted_cell(tmp_path, clean, cut):
    report = analyze(saved(tmp_path, FLAT + cut))
    assert gist(report) == gist(clean)
    assert skipped(report) == {"the last line was cut off": 1}


def test_names_that_differ_by_a_sign_are_two_rankers(tmp_path):
    report = analyze(saved(tmp_path, FLAT.replace(",ltr,", ",bm25*,")))
    assert (report.pairs[0].a, report.pairs[0].b) == ("bm25", "bm25*")


def test_files_cut_off_by_a_crash_are_read_up_to_the_cut(tmp_path):
    report = analyze(saved(tmp_path, FLAT + "Total,,,,,,170\ns999,2027-01-0"))
    assert report.searches == 150
    assert skipped(report) == {"the last line was cut off": 1, "the row has no search or no doc": 1}
    packed = (LOGS / "events.jsonl.gz").read_bytes()
    report = analyze(saved(tmp_path, packed[: len(packed) // 2], "log.jsonl.gz"))
    assert 1300 < report.searches < 1600
    assert any("ends early" in reason for reason in skipped(report))


@pytest.mark.parametrize(
    ("kind", "key", "best", "rest"), [("rating", "score", 4, 2), ("reward", "value", 1, 0)]
)
def test_another_systems_one_ranker_pages_reach_a_verdict(tmp_path, kind, key, best, rest):
    rng, events = random.Random(0), []
    for number in range(1500):
        [(ranker, chance)] = rng.choices([("a", 0.8), ("b", 0.2)], [0.8, 0.2])
        events.append(search(number, rankers=[ranker], teams=None, chance=chance))
        pleased = rng.random() < (0.6 if ranker == "b" else 0.3)
        events.append({"type": kind, "search": number, key: best if pleased else rest})
    assert analyze(saved(tmp_path, lines(*events), "log.jsonl")).verdict.winners == ["b"]
    unknown = analyze(pd.DataFrame(events).drop(columns="chance"))
    assert ("chances" in [check.check for check in unknown.health]) == (kind == "reward")


def test_filters_and_flags_choose_what_counts(tmp_path):
    day = {"time": "2027-01-01T12:00:00Z", "experiment": "x"}
    path = saved(
        tmp_path,
        lines(
            *(search("old", **day), search("s1", **day, run=2, segment="app"), click("s1")),
            search("s2", time="2027-01-03T00:00:00+01:00", experiment="x", run=2),
            click("s2", "y", action="purchase", time="2027-01-05T00:00:00Z"),
            *(search("other", experiment="y"), click("other", run=2)),
        ),
        "log.jsonl",
    )

    def counts(**options):
        report = analyze(path, experiment="x", **options)
        assert report.events["orphans"] == 0
        return report.searches, report.pairs[0].wins, report.pairs[0].losses

    assert counts() == (2, 1, 0)
    assert counts(run=1) == counts(since="2027-01-02") == (1, 0, 0)
    assert counts(segment="app") == counts(until="2027-01-02T23:00Z") == (1, 1, 0)
    assert counts(goal="purchase", attribution_hours=72) == (2, 0, 0)
    assert counts(goal="purchase", attribution_hours=72, as_of="2027-01-06") == (2, 0, 1)


def test_the_living_labs_outcomes_recompute():
    path = shared_data("living_labs/outcomes.csv")
    table = pd.read_csv(path)
    for row in table.itertuples():
        report = analyze(wins=row.wins, losses=row.losses, ties=row.ties)
        assert report.pairs[0].preference == pytest.approx(row.outcome, abs=5.1e-5)
        assert not report.health[0].ok  # totals cannot show the imbalance of the first round
    report = analyze(path, columns={"a": "system"})
    assert report.searches == table["impressions"].sum()


def test_a_table_of_totals_may_name_its_pair_either_way(tmp_path):
    table = "A;B;Wins;Losses;Ties\nx;y;1.200;9,000E+02;\ny;x;100;50;7\nTotal;;1.300;950;7\n"
    [pair] = analyze(saved(tmp_path, table)).pairs
    assert (pair.wins, pair.losses, pair.ties) == (1250, 1000, 7)
    with pytest.raises(InputError, match=r"whole numbers, not '1\.2E"):
        analyze(saved(tmp_path, table.replace("1.200", "1.2E+03")))


def test_the_command_saves_a_page_and_a_table_without_formulas(tmp_path):
    log = saved(tmp_path, FLAT.replace("bm25", "=cmd()"))
    outputs = "--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv"
    done = call_command("analyze", log, "--json", "--alpha", "0.01", *outputs)
    assert json.loads(done.stdout)["alpha"] == 0.01
    assert (tmp_path / "r.csv").read_text().splitlines()[1].startswith("'=cmd(),ltr,150,")
    assert "ltr" in (tmp_path / "r.html").read_text()
