"""`interleave init` and `interleave check`."""

import json
import re

import pytest

from interleave.cli.main import main
from interleave.experiment.opening import open_experiments
from testbed.commands import free_port
from testbed.engine_servers import serving
from tests.engines import configs
from tests.support import ROOT

SHOP = "id,url,name,about\n" + "".join(
    f"{colour}-{thing},https://shop.example/{colour}/{thing},{colour} {thing},Goes with {other}\n"
    for colour in ("crimson", "emerald", "golden")
    for thing, other in (("shoes", "trousers"), ("trousers", "golden belts"), ("belts", "shoes"))
)
ENGINE = (
    '[engines.shop]\nkind = "embedded"\npath = "shop.csv"\n[experiments.home]\nengine = "shop"\n'
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.csv").write_text(SHOP)

    def ran(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        return ended.value.code, *capsys.readouterr()

    return ran


def checked(run, *options):
    status, out, _ = run("check", "experiments.toml", "--json", *options)
    result = json.loads(out)
    assert result["ok"] == (status == 0)
    return result["experiments"]["home"]


def test_the_plain_starter_passes_its_check_and_is_never_overwritten(run, tmp_path):
    assert run("init")[0] == 0
    assert checked(run)["ok"]
    (tmp_path / "experiments.toml").write_text("mine")
    status, _, error = run("init")
    assert (status, (tmp_path / "experiments.toml").read_text()) == (2, "mine")
    assert "already exists" in error


def test_init_finds_the_text_of_a_catalogue_from_another_folder(run, tmp_path):
    (tmp_path / "site").mkdir()
    _, out, _ = run("init", "site", "--catalogue", "shop.csv", "--json")
    assert json.loads(out)["fields"] == ["name", "about"]
    status, out, _ = run("check", "site/experiments.toml")
    assert (status, "candidate and current" in out) == (0, True)
    assert [path.name for path in (tmp_path / "site").iterdir()] == ["experiments.toml"]


@pytest.mark.parametrize("kind", ["elasticsearch", "opensearch", "solr"])
def test_from_a_cluster_to_two_rankers_that_differ(run, request, tmp_path, kind):
    engine = request.getfixturevalue(kind)
    _, out, _ = run("init", "--url", engine["url"], "--index", engine["index"], "--json")
    assert json.loads(out)["kind"] == kind
    assert json.loads(out)["fields"][0] == "title"
    config = tmp_path / "experiments.toml"
    config.write_text(config.read_text().replace("timeout_ms = 1000", "timeout_ms = 60000"))
    trial = checked(run)
    assert (trial["ok"], trial["warnings"]) == (True, [])
    assert 0 < trial["pairs"][0]["overlap"] < 1


def test_init_writes_nothing_if_the_cluster_cannot_be_read(run, tmp_path):
    status, _, error = run("init", "--url", f"http://127.0.0.1:{free_port()}", "--index", "a")
    assert (status, error.count("cannot connect")) == (1, 1)
    assert not (tmp_path / "experiments.toml").exists()


def test_init_gives_only_the_reason_of_the_kind_that_answered(run, opensearch_server):
    status, _, error = run("init", "--url", opensearch_server["url"], "--index", "prodcuts")
    assert (status, "no such index" in error, "set kind" in error) == (1, True, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--url", "http://127.0.0.1:1"], "give --url and --index"),
        (["--url", "127.0.0.1:1", "--index", "a"], "--url must be an address"),
        (
            ["--url", "http://127.0.0.1:1", "--index", "a", "--api-key-env", "UNSET"],
            "--api-key-env: ",
        ),
        (["--kind", "solar"], "did you mean 'solr'"),
        (["--catalogue", "absent.csv"], "cannot read"),
    ],
)
def test_init_refuses_bad_options(run, options, message):
    status, _, error = run("init", *options)
    assert (status, message in error) == (2, True)


def test_check_measures_how_much_rankers_differ(run, tmp_path):
    rankers = "rankers = { a.fields = ['name'], b.fields = ['name'], c.fields = ['name', 'about'] }"
    (tmp_path / "experiments.toml").write_text(ENGINE + rankers)
    (tmp_path / "queries.txt").write_text("shoes\n\n crimson\r\nnothing\nshoes\n")
    trial = checked(run, "--queries", "queries.txt")
    same, differing, _ = trial["pairs"]
    assert trial["queries"] == ["shoes", "crimson", "nothing"]
    assert [ranker["empty"] for ranker in trial["rankers"]] == [1, 1, 1]
    assert (same["identical"], same["overlap"]) == (1, 1)
    assert (differing["queries"], differing["identical"], differing["overlap"]) == (2, 0.5, 0.75)
    assert [warning[:26] for warning in trial["warnings"]] == ["a and b give the same list"]


def test_check_passes_params_and_warns_of_a_ranker_that_finds_nothing(run, tmp_path):
    text = "rankers = { a.fields = ['name'], b.fields = ['about'] }\n"
    (tmp_path / "experiments.toml").write_text(ENGINE + text + "filter.term.name = '{{params.n}}'")
    warnings = checked(run, "--query", "shoes", "--param", "n=golden shoes")["warnings"]
    assert [warning[:15] for warning in warnings] == ["b found nothing"]


def test_the_configs_in_the_manual_are_valid(tmp_path, monkeypatch):
    blocks = re.findall(r"```toml\n(\[engines.*?)```", (ROOT / "docs/engines.md").read_text(), re.S)
    assert len(blocks) == 4
    monkeypatch.setenv("SHOP_API_KEY", "key")
    (tmp_path / "ltr.json").write_text("{}")
    (tmp_path / "data").symlink_to(ROOT / "data")
    for block in blocks:
        (tmp_path / "experiments.toml").write_text(block)
        with open_experiments(tmp_path / "experiments.toml", ":memory:") as experiments:
            assert all(experiment.has_engine for experiment in experiments.values())


def test_check_warns_of_a_field_that_no_result_has(run, tmp_path):
    with serving(lambda request: request.reply([{"id": 1, "title": "hat"}])) as server:
        engine = {"kind": "http", "url": server.url, "fields": ["id", "title", "pirce"]}
        head = configs.head(engine | {"timeout_ms": 60_000})
        (tmp_path / "experiments.toml").write_text(head + "rankers.a = {}")
        warnings = checked(run, "--query", "hat")["warnings"]
    assert warnings == ["no result has 'pirce', which the engine's `fields` names"]


def test_check_fails_with_the_rankers_reason(run):
    run("init", "--kind", "http", "--url", f"http://127.0.0.1:{free_port()}/search")
    status, out, _ = run("check", "experiments.toml")
    assert (status, "current failed: cannot connect" in out) == (1, True)
    assert not checked(run)["ok"]


def test_results_are_read_without_the_engine(run, tmp_path):
    rankers = 'rankers.a.fields = ["name"]\nrankers.b.fields = ["about"]\n'
    remote = '[engines.own]\nkind = "http"\nurl = "http://127.0.0.1:1"\napi_key_env = "NOT_SET"\n'
    config = tmp_path / "experiments.toml"
    config.write_text(ENGINE + rankers)
    with open_experiments(config) as experiments:
        home = experiments["home"]
        page = home.search("shoes")
        home.click(page.id, page.docs[0])
        live = home.report().to_dict()
    (tmp_path / "shop.csv").unlink()
    config.write_text(remote + ENGINE + rankers)
    status, out, _ = run("report", "experiments.toml", "home", "--json")
    assert (status, json.loads(out)) == (0, live)
    assert live["pairs"][0]["voters"] == 1
    for command in ("plan", "rebuild"):
        assert run(command, "experiments.toml", "home")[0] == 0


def test_check_tries_page_two_a_sort_and_a_filter(run, tmp_path, opensearch):
    text = configs.head(opensearch)
    text += configs.experiment("opensearch")
    (tmp_path / "experiments.toml").write_text(text)
    trial = checked(run, "--query", "king", "--query", "night")
    assert (trial["ok"], trial["warnings"]) == (True, [])
    assert {each["name"]: each["tried"] for each in trial["refinements"]} == {
        "page 2": "results 11 to 20",
        "sort": "year desc",
        "filter": "genre, before, from",
    }
    status, out, _ = run("check", "experiments.toml", "--query", "king", "--sort", "title")
    assert (status, "title failed (sort): the engine rejected" in out) == (1, True)

    (tmp_path / "experiments.toml").write_text(text.replace("term.genres", "term.title"))
    warnings = checked(run, "--query", "king")["warnings"]
    assert [each.rpartition(": ")[2] for each in warnings] == [
        "is title indexed as an exact value?"
    ] * 2


def test_check_says_what_would_break_after_the_first_page(run, tmp_path):
    def respond(request):
        asked = json.loads(request.body)
        ranker, k = asked["ranker"], asked["k"]
        if (ranker == "shallow" and k > 10) or (ranker == "unsortable" and asked["sort"]):
            return request.reply({}, 500)
        prices = list(range(10 if ranker == "short" else k))
        if (asked["sort"] and ranker != "deaf") or (ranker == "fickle" and k > 10):
            prices.reverse()
        results = [{"id": f"{ranker}{price}", "price": price} for price in prices]
        return request.reply({"results": results, "total": 99})

    names = ["sound", "shallow", "short", "fickle", "unsortable", "deaf"]
    with serving(respond) as server:
        text = f'[engines.own]\nkind = "http"\nurl = "{server.url}"\nfields = ["price"]\n'
        text += 'timeout_ms = 60000\n[experiments.home]\nengine = "own"\n'
        text += "".join(f"rankers.{name} = {{}}\n" for name in names)
        (tmp_path / "experiments.toml").write_text(text)
        trial = checked(run, "--query", "shoes")
        _, out, _ = run("check", "experiments.toml", "--query", "shoes")
    assert not trial["ok"]
    assert [(each["tried"], each["failures"]) for each in trial["refinements"]] == [
        ("results 11 to 20", {"shallow": "HTTP 500"}),
        ("price desc", {"unsortable": "HTTP 500"}),
        (None, {}),
    ]
    assert [" ".join(each.split()[:4]) for each in trial["warnings"]] == [
        "fickle changes its top",
        "short has no page",
        "deaf ignores the sort",
    ]
    assert "shallow failed (page 2): HTTP 500" in out
    assert "nothing: give --param" in out


def test_check_refuses_a_hybrid_query_without_a_pipeline(run, tmp_path, opensearch):
    text = configs.head(opensearch)
    text += 'rankers.mixed.query.hybrid.queries = [{ match.title = "{{query}}" }]'
    (tmp_path / "experiments.toml").write_text(text)
    status, out, _ = run("check", "experiments.toml", "--query", "king")
    assert (status, "mixed failed: a `hybrid` query needs a search pipeline" in out) == (1, True)
