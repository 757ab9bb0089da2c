"""Changes between starts that keep votes from being added up."""

import os
import uuid

import pytest

from interleave.experiment import runs
from interleave.experiment.opening import open_experiment, open_experiments
from testbed.engine_servers import call, opensearch_index, serving
from testbed.visitors import prefers
from tests.support import unavailable
from tests.verdicts.reading import assert_gives_the_live_report, exported, verdict


@pytest.mark.parametrize(
    ("key", "value"), [("goal", "purchase"), ("voter", "user-day"), ("method", "team-draft")]
)
def test_a_changed_rule_begins_a_run_and_says_why(open_site, store, tmp_path, key, value):
    site = open_site(store=store)
    site.receive(prefers(1), 10, 1)
    site.reopen(**{key: value})
    assert site.experiment.report().searches == 0
    site.visitors = 0  # the same users come again
    site.receive(prefers(1), 4, 1)
    site.reopen(**{key: value})
    site.wait(1)
    report = site.experiment.report()
    assert (report.run, report.searches, report.pairs[0].voters) == (2, 4, 4)
    assert f"`{key}` changed from" in " ".join(str(report).split())


def test_a_report_under_other_rules_changes_nothing(open_site, store):
    site = open_site(store=store)
    site.receive(prefers(1), 10, 1)
    with site.open(goal="purchase") as mistyped:
        assert mistyped.report().searches == 0
    assert (site.experiment.state().run, site.experiment.report().searches) == (1, 10)


def test_a_new_run_ends_a_verdict_and_its_promotion(open_site, store, tmp_path):
    site = open_site(store=store, min_days=1, on_verdict="promote")
    site.receive(prefers(1), 60, 0.5)
    site.wait(2)
    site.reopen(min_days=0)
    site.search("q", "next")
    assert verdict(site) == ("winner", ["new"], True)
    assert (site.experiment.state().run, site.experiment.state().promoted) == (1, "new")
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)
    site.reopen(voter="search")
    assert site.experiment.state().promoted is None
    assert len(site.search("q", "last").rankers) == 2
    assert verdict(site) == ("undecided", [], False)


def voters_after(config, searches):
    """The voters that the service has after it starts and serves so many; `report` agrees."""
    with open_experiments(config) as experiments:
        for _ in range(searches):
            page = experiments["home"].search("dead", uuid.uuid4().hex)
            assert page.outcome == "counted"
        voters = experiments["home"].report().pairs[0].voters
    with open_experiment(config, "home") as without_engine:
        assert without_engine.report().pairs[0].voters == voters
    return voters


def test_an_http_ranker_on_another_host_starts_afresh(tmp_path):
    config = tmp_path / "experiments.toml"

    def served_by(server, searches):
        config.write_text(
            f'[engines.own]\nkind = "http"\nurl = "{server.url}/find"\ntimeout_ms = 60000\n'
            '[experiments.home]\nengine = "own"\nrankers = { a = {}, b = {} }\n'
        )
        return voters_after(config, searches)

    def respond(request):
        return request.reply(["x", "y"])

    with serving(respond) as first, serving(respond) as second:
        assert [served_by(first, 3), served_by(first, 1), served_by(second, 2)] == [3, 4, 2]


@pytest.fixture(scope="module")
def engine():
    url = os.environ.get("INTERLEAVE_TEST_OPENSEARCH") or unavailable("needs OpenSearch")
    with opensearch_index(url, {"1": {"title": "dead", "cast": "dead"}}) as index:
        yield url, index


def test_a_changed_stored_template_starts_afresh(engine, tmp_path, monkeypatch):
    (url, index), name = engine, f"test-{uuid.uuid4().hex}"
    config = tmp_path / "experiments.toml"
    config.write_text(
        f'[engines.shop]\nkind = "opensearch"\nurl = "{url}"\nindex = "{index}"\n'
        'timeout_ms = 60000\n[experiments.home]\nengine = "shop"\n'
        'rankers.a.query.match.title = "{{query}}"\n'
        f'rankers.b = {{ template = "{name}", params.q = "{{{{query}}}}" }}\n'
    )

    def store(field):
        source = '{"query": {"match": {"FIELD": "{{q}}"} } }'.replace("FIELD", field)
        call("PUT", f"{url}/_scripts/{name}", {"script": {"lang": "mustache", "source": source}})

    store("title")
    try:
        assert [voters_after(config, 3), voters_after(config, 1)] == [3, 4]
        store("cast")
        assert voters_after(config, 2) == 2
        monkeypatch.setattr(runs, "_SOURCE_SECONDS", 0)
        with open_experiments(config) as experiments:
            home = experiments["home"]
            home.search("dead", "before")
            store("plot")

            def voters_after_one_more(user):
                home.search("dead", user)
                return home.report().pairs[0].voters

            # The running service looks in the background, so a search or two may come first.
            assert any(voters_after_one_more(f"u{number}") == 1 for number in range(100))
    finally:
        call("DELETE", f"{url}/_scripts/{name}")
