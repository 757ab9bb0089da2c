"""Under any mix of orders, refunds and identities, every way of counting gives one report."""

from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest

from interleave import InputError
from tests.stores.traffic import analysis_of

DOCS = [f"d{n}" for n in range(9)]
USERS = [f"{kind}{n}" for kind in "uc" for n in range(5)]


class Traffic:
    """The same muddle for each experiment. Nothing is later than `reach` days."""

    def __init__(self, seed, now, reach=9.0):
        self.random, self.now, self.reach = Random(seed), now, timedelta(reach)
        self.pages, self.orders = [], []

    def run(self, experiments, steps, acts):
        for _ in range(steps):
            self.now[0] += timedelta(minutes=self.random.choice([0, 1, 30, 200]))
            getattr(self, self.random.choice(acts))(experiments, self.random)

    def search(self, experiments, rng):
        lists = {name: rng.sample(DOCS, rng.choice([2, 8, 8])) for name in experiments[0].rankers}
        query, user, segment = f"q{rng.randrange(4)}", rng.choice([*USERS, None]), rng.choice("xy")
        pages = [e.interleave(query, lists, user, k=4, segment=segment) for e in experiments]
        self.pages.append(pages)
        if rng.random() < 0.2:
            for each, page in zip(experiments, pages, strict=True):
                each.interleave(query, lists, user, k=3, offset=4, search=page.id)
        self.click(experiments, rng)

    def click(self, experiments, rng):
        pages, place = rng.choice(self.pages[-3:]), rng.randrange(2)
        kind = rng.choice(["click", "click", "purchase", "shown", None])
        for each, page in zip(experiments, pages, strict=True):
            if kind == "shown":
                each.record({"type": "shown", "search": page.id, "docs": page.docs[place::2]})
            elif kind:
                each.click(page.id, page.docs[place], kind)

    def convert(self, experiments, rng):
        order = {
            "user": rng.choice(USERS),
            "doc": rng.choice(DOCS),
            "action": rng.choice(["purchase", "purchase", "add_to_cart"]),
            "value": rng.choice([None, 0, 0.1, 19.99, 250, 3e9]),
            "id": rng.choice([None, f"order-{len(self.orders)}", f"order-{len(self.orders)}"]),
            "time": rng.choice([None, self.now[0], self.now[0] - rng.random() * self.reach / 6]),
        }
        self.orders.append((self.now[0], order))
        for each in experiments:
            each.convert(**order)

    def replace(self, experiments, rng):
        recent = [order for time, order in self.orders if self.now[0] - time < self.reach]
        changes = [{}, {"value": 0, "time": None}, {"value": 7}, {"doc": "d0"}, {"user": "u0"}]
        changes += [{"value": 7, "time": self.now[0]}]
        if recent:
            order = rng.choice(recent) | rng.choice(changes)
            for each in experiments:
                each.convert(**order)

    def identify(self, experiments, rng):
        visitor, customer = rng.choice(USERS[5:]), rng.choice(USERS[:3])
        for each in experiments:
            with suppress(InputError):
                each.identify(visitor, customer)

    def rare(self, experiments, rng):
        user, call = rng.choice(USERS), rng.choice(["exclude", "forget", "restart", *[""] * 5])
        for each in experiments:
            if call:
                getattr(each, call)(*{"exclude": [[user]], "forget": [user], "restart": []}[call])


USUAL = ["search"] * 6 + ["convert"] * 5 + ["click", "replace", "replace"]
SETTINGS = [
    {"goal": "purchase", "weigh_by": "value"},
    {"goal": "purchase", "method": "team-draft", "voter": "user-day"},
    {"goal": "purchase", "rankers_per_page": 3, "attribution_hours": 6},
    {"goal": "purchase", "feedback": "reward", "policy": None},
]
RANKERS = dict.fromkeys("abc", ())


def muddle(experiments, seed, now):
    traffic = Traffic(seed, now)
    traffic.run(experiments, 1, ["search"])
    traffic.run(experiments, 130, [*USUAL, "identify", "rare"])
    traffic.run(experiments, 40, USUAL)


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_a_rebuild_and_an_export_give_the_live_report(make, now, tmp_path, seed):
    experiment = make(RANKERS, **SETTINGS[seed])
    muddle([experiment], seed, now)
    live = experiment.report().to_dict()
    assert sum(row["clicked"] + row["shown"] for row in live["conversions"])
    offline = analysis_of(experiment, tmp_path)
    assert not [each for each in offline.pop("skipped") if "feedback" not in each["reason"]]
    assert offline == live
    assert experiment.rebuild()
    assert experiment.report().to_dict() == live


def test_postgresql_gives_the_same_report(make, now, postgres_url):
    both = [make(RANKERS, store=store, **SETTINGS[0]) for store in (None, postgres_url)]
    muddle(both, 0, now)
    assert both[1].report() == both[0].report()
    assert both[1].rebuild()


def test_retention_changes_no_report(make, now):
    settings = SETTINGS[0]
    both = whole, trimmed = make(RANKERS, **settings), make(RANKERS, retention_days=3, **settings)
    traffic = Traffic(0, now, reach=1)
    traffic.run(both, 1, ["search"])
    traffic.run(both, 20, [*USUAL, *["identify"] * 4])
    traffic.run(both, 200, USUAL)
    assert b"".join(trimmed.export()).count(b'"conversion"') < len(traffic.orders)
    assert trimmed.report().to_dict() == whole.report().to_dict()
    assert trimmed.rebuild()
    assert trimmed.report().to_dict() == whole.report().to_dict()

    # What comes too late for the dropped searches must still count the same in a rebuild.
    traffic.reach *= 20
    traffic.run(both, 100, [*USUAL, "identify", "rare"])
    live = trimmed.report().to_dict()
    assert trimmed.rebuild()
    assert trimmed.report().to_dict() == live
