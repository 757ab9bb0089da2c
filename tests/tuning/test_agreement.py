"""Every way of counting gives one report, while a ranker is tuned and afterwards."""

import pandas as pd
import pytest

from interleave import analyze
from testbed.tuning_traffic import RANKERS, liked, tune, visit
from tests.verdicts.reading import assert_gives_the_live_report, exported


def uneven(request):
    if request.query == "q1" and request.knobs["idle"] > 1:
        raise ValueError
    is_empty = request.query in ("q1", "q2") and request.knobs["good"] > 0.2
    return [] if is_empty else RANKERS["tuned"](request)[: 7 if request.query == "q3" else None]


def muddle(experiment, advance, days):
    """Returning and unknown users, later pages, pins, orders, identities and late clicks."""
    for day in days:
        visit(experiment, [*range(8), None], day, liked)
        for query in ("q1", "q2", "q3"):
            page = experiment.search(query, f"cookie{day}", pinned={1: "ad"})
            more = experiment.search(query, f"cookie{day}", offset=10)
            for doc in (*page.docs[:1], *more.docs[:1]):
                experiment.click(page.id, doc)
            experiment.convert(f"cookie{day}", page.docs[0], value=3)
        experiment.identify(f"cookie{day}", day % 2)
        advance(days=1, minutes=1)
        experiment.click(page.id, page.docs[2])


@pytest.mark.parametrize(
    ("goal", "width", "server"),
    [("click", 4, None), ("purchase", 2, None), ("click", 4, "postgres")],
)
def test_a_rebuild_and_an_export_give_the_live_report(
    make, advance, tmp_path, request, goal, width, server
):
    rankers, store = (
        {**RANKERS, "tuned": uneven},
        server and request.getfixturevalue("postgres_url"),
    )
    experiment = make(rankers, goal=goal, tune=tune(45, settings_per_page=width), store=store)
    for days, is_done in ((range(3), False), (range(3, 6), True)):
        muddle(experiment, advance, days)
        experiment.exclude([days[-1]])
        live = experiment.report()
        assert (live.tuning.done, live.tuning.answered > 0) == (is_done, True)
        log = exported(experiment, tmp_path)
        offline = analyze(log).to_dict()
        del offline["skipped"]
        assert offline == live.to_dict()
        assert (experiment.rebuild(), experiment.report()) == (True, live)


def test_an_export_as_a_data_frame(make, tmp_path):
    experiment = make(RANKERS, tune=tune(20))
    visit(experiment, range(30))
    log = exported(experiment, tmp_path)
    assert_gives_the_live_report(pd.read_json(log, lines=True, precise_float=True), experiment)


def untimed(experiment):
    """The report without the rankers' times, which differ between two experiments."""
    report = experiment.report().to_dict()
    return report | {"rankers": [row | {"median_ms": 0, "p95_ms": 0} for row in report["rankers"]]}


def test_retention_changes_no_report(make, advance):
    both = whole, trimmed = [make(RANKERS, tune=tune(70), retention_days=d) for d in (None, 2)]
    for day in range(9):
        for each in both:
            visit(each, range(10), day)
        advance(days=1)
    assert b"".join(trimmed.export()).count(b'"trial"') < 60
    assert untimed(trimmed) == untimed(whole)
    assert (trimmed.rebuild(), untimed(trimmed)) == (True, untimed(whole))
    for each in both:
        each.exclude([1, 2])
    assert trimmed.report().tuning.findings == whole.report().tuning.findings
