import json
import os

import pytest

from interleave import InputError
from interleave.experiment.config import read_config
from interleave.experiment.opening import open_experiments
from testbed.commands import run_command

GOOD = '[experiments.home]\nrankers = ["a", "b"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stor = 'x.db'\n" + GOOD, "unknown key 'stor'; did you mean 'store'"),
        (GOOD + "polcy = 'auto'", "experiments.home: unknown key 'polcy'; did you mean 'policy'"),
        (GOOD + "policy = 'rucbb'", "experiments.home: .* did you mean 'rucb'"),
        (GOOD + "allowed_origins = []", "experiments.home: .* it belongs at the top of the file"),
        ("[engines.shop]\nstore = 'x.db'\n" + GOOD, "engines.shop: .* at the top of the file"),
        ("min_days = 0\n" + GOOD, "'min_days' here; it belongs in experiments.NAME"),
        (GOOD + "policy = 'ts'", "policy for clicks feedback"),
        (GOOD + "method = 'balanced'", "method for live traffic"),
        (GOOD + "alpha = 5", "experiments.home.alpha"),
        (GOOD + "traffic = nan", "experiments.home.traffic"),
        (GOOD + "feedback = 'click'", "experiments.home: unknown feedback"),
        (GOOD + "control = 'c'", "control 'c'"),
        (GOOD + "scale = [1, 1]", "scale"),
        (GOOD + "goal = 'add to cart'", "goal"),
        (GOOD + "engine = 'shop'", "unknown engine 'shop'"),
        (GOOD + "filter = []", "engine is missing"),
        (GOOD + "[experiments.two]\nrankers = []", "experiments.two: rankers"),
        (GOOD + "[experiments.two]\nrankers = ['a', 'a', 'b']", "twice"),
        ("allowed_origins = ['shop.example']\n" + GOOD, "allowed_origins"),
        ("allowed_origins = ['https://*.shop.example']\n" + GOOD, "one whole host"),
        pytest.param("store = " + "[" * 2000, "nested too deeply", id="deep"),
        ("store = 'mysql://u:secret@h/db'\n" + GOOD, "store must be"),
        ("store = 'no/such/folder.db'\n" + GOOD, "cannot open the store"),
        ("[experiments.home]", "rankers is missing"),
        ("[experiments.home", "not valid TOML"),
        ("", "no .experiments.NAME. table"),
    ],
)
def test_a_bad_config_is_named_and_creates_nothing(tmp_path, text, message):
    config = tmp_path / "experiments.toml"
    config.write_text(text)
    with pytest.raises(InputError, match=message), open_experiments(config):
        pass
    assert list(tmp_path.iterdir()) == [config]


def test_origins_are_spelled_as_a_browser_sends_them(tmp_path):
    config = tmp_path / "experiments.toml"
    typed = ["HTTPS://Shop.example:443/", "http://a.example:80", "http://[::1]:8080", "*"]
    config.write_text(f"allowed_origins = {typed}\n{GOOD}")
    sent = ["https://shop.example", "http://a.example", "http://[::1]:8080", "*"]
    assert read_config(config).allowed_origins == sent


def test_the_commands_read_the_store_beside_the_config(tmp_path):
    config = tmp_path / "experiments.toml"
    config.write_bytes(b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode())
    with open_experiments(config) as experiments:
        home = experiments["home"]
        home.click(home.interleave("q", {"a": ["x"], "b": ["y"]}).id, "y")
        live = home.report().to_dict()
    assert (tmp_path / "interleave.db").exists()
    saved = tmp_path / "report.html"
    assert (
        json.loads(run_command("report", config, "home", "--json", "--html", saved).stdout) == live
    )
    assert "home" in saved.read_text()
    lines = run_command("export", config, "home").stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["setup", "search", "click"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "experiments.toml", "hom"], "did you mean 'home'"),
        (["export", "missing.toml", "home"], "missing.toml"),
        (["serve", "experiments.toml", "--host", "0.0.0.0"], "INTERLEAVE_TOKEN"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(tmp_path, monkeypatch, arguments, message):
    monkeypatch.delenv("INTERLEAVE_TOKEN", raising=False)
    (tmp_path / "experiments.toml").write_text(GOOD)
    result = run_command(*arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert message in line


def test_names_print_in_an_ascii_locale(tmp_path):
    config = tmp_path / "experiments.toml"
    config.write_text('[experiments.home]\nrankers = ["a", "é"]', encoding="utf-8")
    options = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}, "encoding": "utf-8"}
    with open_experiments(config):
        pass
    assert run_command("report", config, "home", **options).returncode == 0
    report = json.loads(run_command("report", config, "home", "--json", **options).stdout)
    assert report["pairs"][0]["b"] == "é"
