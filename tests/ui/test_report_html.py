from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec import structs

import interleave
from interleave.reporting.charts import Line, chart_format, line_chart
from interleave.reporting.html import render_fragment, render_page
from interleave.reporting.report import build_report
from interleave.reporting.trends import preference_line, traffic_lines
from interleave.reporting.view import MATRIX_SIZE, arrange
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
from testbed.shop import browse, shop


def test_labels_stay_text_in_a_chart():
    labels = ["$x^$ and $5", "_hidden", "<b>&amp;", "日本語", "two\nlines\x00"]
    picture = line_chart([Line(label, [1, 2], [0, 1]) for label in labels], x_label="$steps$")
    texts = set(ElementTree.fromstring(picture).itertext())
    assert texts >= {*labels[:4], "two lines ", "$steps$"}


def test_long_labels_that_differ_at_their_ends_stay_apart():
    lines = [Line(f"{'learning-to-rank-' * 3}v{n}", [1, 2], [0, 1]) for n in (1, 2)]
    texts = ElementTree.fromstring(line_chart(lines, x_label="")).itertext()
    assert [text[-2:] for text in texts if "…" in text] == ["v1", "v2"]


def test_a_charts_format_comes_from_its_name():
    lines = [Line("a", [1, 2], [0, 1])]
    assert line_chart(lines, x_label="", file_format=chart_format(Path("a.PNG")))[1:4] == b"PNG"
    with pytest.raises(interleave.InputError, match=r"\.svg"):
        chart_format(Path("plot.txt"))


@pytest.mark.parametrize("best", ["a", "z"])
def test_every_pair_is_shown_from_the_leaders_side(best):
    view = arrange(shop(rankers=(best, "m"), searches=150).report())
    (pair,) = view["rivals"]
    assert (pair["a"], pair["state"]) == (best, "won")
    assert pair["wins"] > pair["losses"]
    assert 0.5 < pair["low"] < pair["preference"] <= pair["high"]
    assert view["goals"][0]["pairs"] == [pair]
    assert view["matrix"][0] == [None, pair]
    assert view["matrix"][1][0]["state"] == "lost"


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_the_preference_line_passes_through_what_the_report_said(feedback):
    experiment = shop(rankers=("z", "m"), feedback=feedback)
    said = {}
    for searches in range(10, 90, 10):
        browse(experiment, 9)
        experiment.search("unanswered")
        (pair,) = experiment.report().pairs
        said[searches] = 1 - pair.preference, 1 - pair.high, 1 - pair.low
    past = [snapshot.tallies for snapshot in experiment.history()[:-1]]
    line = preference_line(experiment.report(), past)
    assert line.label == "z"
    assert line.x == list(said)
    for searches, *point in zip(line.x, line.y, line.low, line.high, strict=True):
        assert point == pytest.approx(said[searches])


def test_traffic_shares_add_up_and_follow_the_winner():
    experiment = shop(rankers=[f"r{place}" for place in range(8)], searches=800)
    past = [snapshot.tallies for snapshot in experiment.history()]
    lines = traffic_lines(experiment.report(), past)
    assert [lines[0].label, lines[-1].label] == ["r0", "the other 3, together"]
    for shares in zip(*(line.y for line in lines), strict=True):
        assert sum(shares) == pytest.approx(1)
    assert lines[0].y[0] <= 0.5
    assert lines[0].y[-1] == pytest.approx(0.5)  # it is on every page, beside a rival


@pytest.mark.parametrize("count", [0, 1, MATRIX_SIZE + 1])
def test_any_number_of_rankers_renders(count):
    names = tuple(f"r{place:02}" for place in range(count))
    report = build_report("log", Tallies(names, {("searches", "", "", "", ""): count}), Rules())
    page = render_page(report)
    assert report.verdict.text.partition(": ")[0] in page
    assert (f"the top {MATRIX_SIZE} of" in page) == (count > MATRIX_SIZE)


@pytest.mark.parametrize("status", ["equivalent", "cycle", "invalid"])
def test_each_kind_of_verdict_has_its_words(status):
    report = shop(searches=150).report()
    verdict = structs.replace(
        report.verdict, status=status, winners=[] if status == "invalid" else ["new", "old"]
    )
    fragment = render_fragment(structs.replace(report, verdict=verdict))
    assert "Undecided" not in fragment
    assert ">winner<" not in fragment
    assert ("joint best" in fragment) == (status == "equivalent")


def test_the_report_on_a_log_lists_the_rows_left_out(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(b"".join(shop(searches=200).export()) + b"<b class=odd>\n")
    fragment = render_fragment(interleave.analyze(log))
    assert "Rows left out" in fragment
    assert "<b class=odd>" not in fragment
