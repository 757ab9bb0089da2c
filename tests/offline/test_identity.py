"""Repeated ids, stand-ins, stray tags and impossible times never change a verdict in silence."""

import json

import pandas as pd
import pytest

from interleave import InputError, analyze, compare, replay
from interleave.evidence.events import STAND_INS, known_id
from tests.offline.foreign import TEAM_FIELD, TEAMS, as_csv, as_events, as_parquet, as_ubi, pages
from tests.support import call_command

every_format = pytest.mark.parametrize("save", [as_csv, as_parquet, as_events, as_ubi])
SPELLINGS = [*sorted(STAND_INS), "NULL", "None", "Undefined", "ANONYMOUS", "\\N", "NaN", " null "]


def report_of(save, log, **options):
    return analyze(log, team_field=TEAM_FIELD if save is as_ubi else None, **options)


def votes(report):
    [pair] = report.pairs
    return pair.voters, pair.wins, pair.losses


def with_tag(rows, tag, searches):
    extra = rows[rows["position"] == 1][:searches]
    return pd.concat([rows, extra.assign(position=3, doc=f"of {tag}", ranker=tag, clicked=0)])


@every_format
def test_users_who_share_a_search_id_are_refused(tmp_path, save):
    log = save(tmp_path, pages(search=lambda n: "s7" if n == 41 else f"s{n}"))
    with pytest.raises(InputError, match=r"share the id 's7'.*'u41' and 'u7'"):
        report_of(save, log)


@every_format
def test_ids_that_restart_in_each_file_are_refused(tmp_path, save):
    days = [save(tmp_path, pages(user=f"{day}{{}}".format), day) for day in ("mon", "tue")]
    with pytest.raises(InputError, match="share the id 's0'"):
        report_of(save, days)


@pytest.mark.parametrize("save", [as_csv, as_parquet])
@pytest.mark.parametrize("lacking", [["user"], ["user", "time", "position"]])
def test_restarted_ids_show_without_users_but_a_cut_search_is_whole(tmp_path, save, lacking):
    days = [save(tmp_path, pages(clicked=team).drop(columns=lacking), team) for team in TEAMS]
    with pytest.raises(InputError, match=r"share the id 's0'.*different files"):
        analyze(days)
    rows = pages().drop(columns=lacking)
    halves = [save(tmp_path, rows[:31], "a"), save(tmp_path, rows[31:], "b")]
    assert votes(analyze(halves)) == (60, 60, 0)


@pytest.mark.parametrize("save", [as_csv, as_events])
def test_one_users_two_pages_under_one_id_are_refused(tmp_path, save):
    rows = pages(search=lambda n: f"s{n // 2}", user=lambda n: f"u{n // 2}")
    with pytest.raises(InputError, match="share the id 's0'"):
        report_of(save, save(tmp_path, rows))


def test_a_ubi_result_with_two_teams_counts_for_neither(tmp_path):
    rows = pages(search=lambda n: f"s{n % 59}", user=lambda n: f"u{n % 59}")
    report = report_of(as_ubi, as_ubi(tmp_path, rows))
    assert votes(report) == (59, 58, 0)
    assert [(each.rows, each.example[:5]) for each in report.skipped] == [
        (2, "d1 in"),
        (1, "query"),
    ]


def test_compare_merges_no_searches_either():
    rows = pages(search=lambda n: f"s{n % 50}").assign(query="lamp")
    with pytest.raises(InputError, match="share the id 's0'"):
        compare(rows, {"mine": {"lamp": ["d1"]}})


@every_format
def test_a_file_given_twice_is_the_same_searches(tmp_path, save):
    copies = [save(tmp_path, pages(), name) for name in "ab"]
    assert votes(report_of(save, copies)) == (60, 60, 0)


@every_format
def test_a_stand_in_for_a_user_is_as_blank(tmp_path, save):
    def report(names):
        rows = pages(2 * len(SPELLINGS), user=lambda n: names[n // 2])
        return report_of(save, save(tmp_path, rows))

    spelled, blank = report(SPELLINGS), report([""] * len(SPELLINGS))
    assert (spelled.pairs, spelled.health) == (blank.pairs, blank.health)
    assert spelled.voters == 2 * len(SPELLINGS)
    assert ["stands in for none" in each.reason for each in spelled.skipped] == [True]
    assert "voters must be known" in spelled.verdict.waiting_for[0]
    assert not any(map(known_id, SPELLINGS))


def test_names_that_only_resemble_a_stand_in_are_users():
    names = ["0", "nancy", "anonymous7", "null-1", "n", "not set"]
    assert analyze(pages(user=lambda n: names[n % 6])).voters == 6
    assert list(map(known_id, names)) == names


@every_format
def test_a_stand_in_for_a_search_id_is_skipped_unless_most_have_it(tmp_path, save):
    few = pages(search=lambda n: "Undefined" if n < 10 else f"s{n}")
    report = report_of(save, save(tmp_path, few))
    assert votes(report) == (50, 50, 0)
    assert any("Undefined" in each.example for each in report.skipped)
    most = pages(search=lambda n: "Undefined" if n < 40 else f"s{n}")
    with pytest.raises(InputError, match=r"no search id.*'Undefined'"):
        report_of(save, save(tmp_path, most))


@pytest.mark.parametrize("version", [1, 2])
def test_our_own_log_counts_its_ids_as_the_store_did(tmp_path, version):
    rows = pages(search=lambda n: f"s{n % 59}" if n != 5 else "null", user=lambda n: "guest")
    report = analyze(as_events(tmp_path, rows, version=version))
    assert (report.searches, report.voters) == (59, 1)


def test_ubi_takes_its_users_from_the_events_if_it_must(tmp_path):
    log = as_ubi(tmp_path, pages(user=lambda n: f"u{n % 7}"), users_on=["event"])
    assert votes(report_of(as_ubi, log)) == (7, 7, 0)
    shared = as_ubi(tmp_path, pages(search=lambda n: f"s{n % 50}"), users_on=["event"])
    with pytest.raises(InputError, match=r"share the id 's0'.*'u0' and 'u50'"):
        report_of(as_ubi, shared)


def test_several_tags_may_mean_nobody(tmp_path):
    nulls = with_tag(pages(), "NULL", 40)[120:].assign(position=4)
    log = as_csv(tmp_path, pd.concat([with_tag(pages(), "both", 60), nulls]))
    with pytest.raises(InputError, match="--no-team NULL --no-team both"):
        analyze(log)
    with pytest.raises(InputError, match="--no-team NULL"):
        analyze(log, no_team="both")
    done = call_command("analyze", log, "--json", "--no-team", "both", "--no-team", "NULL")
    [pair] = json.loads(done.stdout)["pairs"]
    assert (pair["a"], pair["wins"], pair["losses"]) == ("new", 60, 0)


@pytest.mark.parametrize("save", [as_csv, as_ubi])
@pytest.mark.parametrize("searches", [1, 12])
def test_a_stray_tag_is_named(tmp_path, save, searches):
    log = save(tmp_path, with_tag(pages(), "paid slot", searches))
    with pytest.raises(InputError, match="--no-team 'paid slot'"):
        report_of(save, log)
    assert votes(report_of(save, log, no_team="paid slot")) == (60, 60, 0)
    assert len(report_of(save, log, no_team="").rankers) == 3


def test_a_stray_tag_blocks_nothing_where_searches_name_their_rankers(tmp_path):
    report = analyze(as_events(tmp_path, with_tag(pages(), "paid", 1)))
    assert report.verdict.winners == ["new"]
    assert [each.example for each in report.skipped] == ["team paid in search s0"]


def test_a_ranker_that_a_bandit_seldom_showed_is_no_stray():
    rows = pages(200)
    rows.loc[:11, "ranker"] = rows["ranker"][:12].replace("old", "poor")
    assert len(analyze(rows).rankers) == 3


def test_clicks_a_month_before_their_search_are_skipped(tmp_path):
    rows = pages()
    early = "2026-12-04T00:00:00Z"
    clicks = rows.loc[rows["clicked"] == 1, ["search", "doc"]].assign(time=early)
    reports = [analyze(rows.drop(columns="clicked"), clicks=clicks)]
    for save, time in (as_events, "time"), (as_ubi, "timestamp"):
        log = save(tmp_path, rows)
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        moved = (each | {time: early} if "click" in each.values() else each for each in lines)
        log.write_text("\n".join(map(json.dumps, moved)))
        reports.append(report_of(save, log))
    for report in reports:
        assert votes(report) == (60, 0, 0)
        assert [(each.rows, "window" in each.reason) for each in report.skipped] == [(60, True)]


@every_format
def test_a_log_with_every_result_clicked_is_refused(tmp_path, save):
    with pytest.raises(InputError, match="every result was clicked in 60 of the 60"):
        report_of(save, save(tmp_path, pages().assign(clicked=1)))


def test_a_table_of_views_and_clicks_needs_its_action_column():
    rows = pages()
    hits, clicks = rows.drop(columns="clicked"), rows.loc[rows["clicked"] == 1, ["search", "doc"]]
    clicks = clicks.assign(event_name="select")
    assert votes(analyze(hits, clicks=clicks)) == (60, 60, 0)
    events = pd.concat([clicks, hits[["search", "doc"]][::2].assign(event_name="view")])
    with pytest.raises(InputError, match="--column action=event_name"):
        analyze(hits, clicks=events)
    options = {"columns": {"action": "event_name"}, "goal": "select", "as_of": "2027-02-01"}
    report = analyze(hits, clicks=events, **options)
    assert votes(report) == (60, 60, 0)


@every_format
def test_one_impossible_date_moves_neither_the_forecast_nor_the_period(tmp_path, save):
    rows = pages(100)
    rows.loc[(rows.index // 2 % 5).isin([1, 3]), "clicked"] ^= 1
    clean = report_of(save, save(tmp_path, rows))
    assert 0 < clean.forecast.searches / clean.forecast.searches_per_day < 2
    for date in "1970-01-01T00:00:00Z", "2099-01-01T00:00:00Z":
        rows.loc[rows["search"] == "s7", "time"] = date
        report = report_of(save, save(tmp_path, rows))
        pace = pytest.approx(clean.forecast.searches_per_day, rel=0.02)
        assert report.forecast.searches_per_day == pace, date
        assert (report.period, report.verdict) == (clean.period, clean.verdict), date


def rewards(tmp_path, cells, **more):
    rows = {"ranker": ["new", "old"] * 300, "chance": 0.5, "reward": cells * (600 // len(cells))}
    return as_csv(tmp_path, pd.DataFrame(rows | more))


@pytest.mark.parametrize("cell", ["1,200", "1.200"])
def test_a_reward_that_may_be_in_thousands_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match=f"holds '{cell}'.*thousands"):
        replay(rewards(tmp_path, [cell, "950"]), target="new", reward_range=(0, 2000))


@pytest.mark.parametrize("cells", [["1,200", "0,350"], ["1.200", "12.5"], ["1.2", "950"]])
def test_a_decimal_mark_that_the_column_shows_is_read(tmp_path, cells):
    result = replay(rewards(tmp_path, cells), target="new", reward_range=(0, 2000))
    assert result.estimate.ipw == pytest.approx(1.2)


def test_a_reward_tables_stand_ins_are_no_user(tmp_path):
    spelled, blank = (
        replay(rewards(tmp_path, ["1", "0"], user=user), policy="ts") for user in ("NULL", "")
    )
    assert spelled.results[0].verdict == blank.results[0].verdict is not None
    assert [(each.rows, each.example) for each in spelled.skipped] == [(600, "NULL")]
