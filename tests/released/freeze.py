"""Wrote the files in `format_1`. It runs only on the code of commit 3ec444b:

    PYTHONPATH=OLD_CHECKOUT python freeze.py OLD_CHECKOUT POSTGRESQL_URL PG_DUMP

All traffic is generated. The database must be empty.
"""

import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import msgpack

import interleave

FOLDER = Path(__file__).with_name("format_1")
DOCS = [f"d{n}" for n in range(14)]

# The plain ones have whole lists, no repeats, and users who search only a few times.
EXPERIMENTS = {
    "clicks": {"rankers": "abc", "versions": {"c": "2"}},
    "multileave": {
        "rankers": "abc",
        "method": "team-draft-multileave",
        "voter": "user-day",
        "goal": "purchase",
        "attribution_hours": 2,
    },
    "ratings": {"rankers": "abc", "feedback": "ratings", "scale": ["bad", "fair", "good"]},
    "reward": {"rankers": "abc", "feedback": "reward"},
    "plain-clicks": {"rankers": "ab", "policy": "uniform"},
    "plain-ratings": {"rankers": "ab", "feedback": "ratings"},
    "plain-reward": {"rankers": "ab", "feedback": "reward", "reward_range": [0, 50]},
}


def ranker(name, plain):
    def rank(request):
        number = int(request.query[1:])
        if not plain and name == "b" and number % 23 == 0:
            raise TimeoutError("too slow")
        docs = random.Random(f"{number}{name}").sample(DOCS, len(DOCS))
        if name == "a":
            docs.sort(key=lambda doc: int(doc[1:]) > 4)
        return docs[: number % 4] if not plain and name == "c" and number % 3 == 0 else docs

    return rank


def opened(name, store, **changes):
    settings = EXPERIMENTS[name] | changes
    rankers = {each: ranker(each, "plain" in name) for each in settings.pop("rankers")}
    return interleave.Experiment(name, rankers, store=store, seed=0, **settings)


def give_feedback(experiment, page, rng):
    rules = experiment.rules
    liked = [doc for doc in page.docs if rng.random() < (0.25 if int(doc[1:]) < 5 else 0.05)]
    if rules.feedback == "ratings":
        if rng.random() < 0.7:
            experiment.rate(page.id, rules.scale[min(len(liked), len(rules.scale) - 1)])
    elif rules.feedback == "reward" and (rules.reward_range[1] > 1 or rng.random() < 0.5):
        if liked:
            experiment.reward(page.id, round(rng.random() * rules.reward_range[1], 2))
    else:
        for doc in liked:
            experiment.click(page.id, doc)
            if rng.random() < 0.4:
                experiment.click(page.id, doc, action="purchase")


def play(experiment, searches, rng, clock):
    plain, earlier = "plain" in experiment.name, []
    for number in range(searches):
        clock[0] += timedelta(minutes=rng.uniform(0, 20))
        user = f"u{number if experiment.name == 'plain-ratings' else number // 3}"
        query, segment = f"q{number}", rng.choice(["app", "web"])
        if not plain:
            user = rng.choice([None, "regular", *(f"u{rng.randrange(40)}" for _ in range(6))])
            query = f"q{rng.randrange(60)}"
        page = experiment.search(query, user, k=6, segment=segment)
        give_feedback(experiment, page, rng)
        if plain:
            continue
        earlier.append(page)
        match number % 12:
            case 0:
                give_feedback(experiment, experiment.search(query, user, k=6, segment=segment), rng)
            case 1:
                more = experiment.search(query, user, k=6, offset=6, search=page.id)
                give_feedback(experiment, more, rng)
            case 2:
                give_feedback(experiment, rng.choice(earlier), rng)
            case 3:
                experiment.record({"type": "shown", "search": page.id, "docs": page.docs[1:]})
            case 4:
                experiment.click(rng.choice([page.id, f"lost{number}"]), "no-such-doc")


def fill(store):
    """Gives each experiment's export, report and state."""
    frozen = {}
    for name in EXPERIMENTS:
        rng, clock = random.Random(name), [datetime(2026, 12, 1, tzinfo=UTC)]
        with patch.object(
            import_module("interleave.experiment.batch"), "now", lambda c=clock: c[0]
        ):
            if "plain" not in name:
                with opened(name, store, versions={}) as experiment:
                    play(experiment, 30, rng, clock)
                    experiment.restart()
                    play(experiment, 30, rng, clock)
            with opened(name, store) as experiment:
                play(experiment, 240, rng, clock)
                if name == "clicks":
                    experiment.forget("u7")
                    experiment.promote("a")
                if name == "reward":
                    experiment.set_traffic(0.5)
                    experiment.pause()
                state = experiment.state()
                frozen[name] = {
                    "settings": EXPERIMENTS[name] | {"rankers": list(EXPERIMENTS[name]["rankers"])},
                    "state": {key: getattr(state, key) for key in state.__struct_fields__},
                    "report": experiment.report().to_dict(),
                    "export": b"".join(experiment.export()).decode(),
                }
    return json.dumps(frozen).encode()


def saved_model(folder):
    """Saves through the real server, and gives the file."""
    servers = import_module("tests.plain.servers")
    config = servers.write_config(folder, "softmax", tau=0.05)
    with servers.jubabandit("-f", config, "-d", folder) as port:
        client, rng = servers.Client(port), random.Random(0)
        for arm in "abc":
            client.call("register_arm", arm)
        for _ in range(60):
            player = rng.choice(["phone", "日本"])
            client.call("register_reward", player, rng.choice("abc"), rng.randrange(5) / 4)
        client.call("save", "frozen")
        arms = {player: client.call("get_arm_info", player)[1] for player in ("phone", "日本")}
    (FOLDER / "jubabandit.json").write_text(json.dumps(arms) + "\n")
    model = next(folder.glob("*.jubatus")).read_bytes()
    assert msgpack.packb("frozen") in model
    return model


def examples(checkout):
    """The Python of each page of the docs, and their commands that need no server."""
    found = {"python": {}, "commands": []}
    for page in [checkout / "README.md", *sorted((checkout / "docs").glob("*.md"))]:
        blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.DOTALL | re.M)
        if code := [text for language, text in blocks if language == "python"]:
            found["python"][page.name] = "\n".join(code)
        shell = "".join(text for language, text in blocks if language == "sh").replace("\\\n", " ")
        found["commands"] += re.findall(r"^interleave (?:an|rep|comp|plan|sim).*", shell, re.M)
    return json.dumps(found, indent=1) + "\n"


def main(checkout, postgres, pg_dump):
    def keep(name, content):
        (FOLDER / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        keep("sqlite.json", fill(folder / "store.db"))
        keep("sqlite.db", (folder / "store.db").read_bytes())
        (FOLDER / "model.jubatus").write_bytes(saved_model(folder))
    keep("postgres.json", fill(postgres))
    dump = subprocess.check_output([pg_dump, "--no-owner", "--rows-per-insert=500", postgres])
    keep("postgres.sql", re.sub(rb"(?m)^(\\|SET |--).*\n", b"", dump))
    (FOLDER / "examples.json").write_text(examples(Path(checkout)))


if __name__ == "__main__":
    main(*sys.argv[1:])
