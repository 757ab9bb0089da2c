"""The webhook, against a receiver of our own that verifies with the reference library."""

import base64
import json
import logging
import os
import threading
import time
from types import SimpleNamespace

import pytest
import standardwebhooks

from interleave import Experiment, InputError
from interleave.cli.main import main
from interleave.experiment.notifying import notifier
from interleave.experiment.notifying.webhook import Notify, Webhook
from interleave.experiment.opening import open_experiments
from interleave.statistics.calendar import DAY
from interleave.stores import outbox
from interleave.stores.outbox import Notice, Outbox, revise_outbox
from testbed.engine_servers import serving
from testbed.sites import LISTS
from testbed.visitors import prefers
from tests.confirming.shoppers import arm, buys, confirming

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PATH = "/hook/private-path?key=private-key"
QUICK = {"min_days": 0, "attribution_hours": 1}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setattr(notifier, "TICK", 0.02)
    monkeypatch.setattr(notifier, "REST", 0)
    monkeypatch.setattr(notifier, "_CLOSE_SECONDS", 60)
    monkeypatch.setattr(outbox, "FIRST_WAIT", 0.01)


@pytest.fixture
def receiver():
    """`statuses` are its next replies; the last of them stays."""

    def respond(request):
        own.may_answer.wait(60)
        status = own.statuses.pop(0) if own.statuses[1:] else own.statuses[0]
        request.reply(b"", status, location="/elsewhere", **{"retry-after": own.retry_after})

    def received():
        verify = standardwebhooks.Webhook(SECRET).verify
        assert {path for path, _, _ in server.seen} <= {PATH}
        return [
            verify(body, dict(headers)) | {"id": headers["webhook-id"]}
            for _, headers, body in server.seen
        ]

    def wait_for(count):
        deadline = time.monotonic() + 60
        while len(server.seen) < count:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    with serving(respond) as server:
        own = SimpleNamespace(statuses=[204], retry_after="", may_answer=threading.Event())
        own.notify = {"url": server.url + PATH, "secret_env": "HOOK_SECRET"}
        own.received, own.wait_for = received, wait_for
        own.may_answer.set()
        yield own


def decide(site):
    """Nobody looks at the report: the verdict becomes final as the windows close."""
    site.receive(prefers(1), 40, 0.01)
    site.wait(1)


def test_a_decision_goes_out_once_from_several_servers_and_across_restarts(
    receiver, open_site, shared_store
):
    site = open_site(store=shared_store, notify=receiver.notify, **QUICK)
    with site.open(), site.open():
        decide(site)
        receiver.wait_for(1)
    site.reopen()
    assert site.experiment.rebuild()
    [decided] = site.experiment.report().decisions
    site.experiment.close()
    [notice] = receiver.received()
    assert (notice["type"], notice["timestamp"]) == ("decision.made", decided.time[:-6] + "Z")
    assert notice["data"] == {
        "experiment": "home",
        "run": 1,
        "status": "winner",
        "winners": ["new"],
        "text": "The verdict became final: new won.",
    }


def test_it_is_retried_under_one_id_also_after_a_restart_and_gives_no_secret_away(
    receiver, open_site, store, caplog
):
    caplog.set_level(logging.DEBUG)
    receiver.statuses = [307, 500]
    site = open_site(store=store, notify=receiver.notify, **QUICK)
    decide(site)
    receiver.wait_for(2)
    site.experiment.close()
    failed, receiver.statuses = len(receiver.received()), [200]
    site.reopen()
    receiver.wait_for(failed + 1)
    site.reopen()
    site.experiment.close()
    first, *others = receiver.received()
    assert others == [first] * failed
    assert "failed with HTTP 307; it will be tried again" in caplog.text
    kept = [path.read_bytes().decode("latin-1") for path in store.parent.iterdir()]
    shown = b"".join(site.experiment.export()).decode(), str(site.experiment.report().to_dict())
    for text in (caplog.text, *shown, *kept):
        assert not any(part in text for part in ("private", "127.0.0.1", SECRET[6:]))


def test_searches_and_reports_go_on_while_the_receiver_hangs(receiver, open_site, store):
    receiver.may_answer.clear()
    site = open_site(store=store, notify=receiver.notify, **QUICK)
    decide(site)
    receiver.wait_for(1)
    site.receive(prefers(1), 5, 0.01)
    assert site.experiment.report().searches == 45
    assert revise_outbox(site.experiment._store, lambda box: box.waiting[0].attempts) == 1
    receiver.may_answer.set()


def test_a_suspension_and_a_failed_check_each_go_out_once(receiver, open_site):
    site = open_site(["old", "new", "broken"], notify=receiver.notify, policy="uniform")
    rankers = {
        "old": lambda _: LISTS["old"],
        "new": lambda _: LISTS["new"],
        "broken": lambda _: 1 / 0,
    }
    site.reopen(rankers=rankers)
    for user in range(400):  # who never click
        site.experiment.search("q", user)
        site.wait(0.001)
    site.experiment.close()
    told = [(each["type"], each["data"].get("check")) for each in receiver.received()]
    # Failures are a warning before they suspend, which the thread may or may not get to see.
    assert sorted(each for each in told if each[1] != "failures") == [
        *(("health.failed", "feedback"), ("ranker.suspended", None))
    ]
    assert len(set(told)) == len(told)
    [data] = [each["data"] for each in receiver.received() if "ranker" in each["data"]]
    assert (data["ranker"], data["guardrail"], data["value"]) == ("broken", "failure_rate", 1)


def test_the_result_of_an_ab_test_goes_out_once(receiver, open_site):
    site = confirming(open_site, notify=receiver.notify, **QUICK)
    site.receive(buys({"new": 1, "old": 0.1}), 150, 0.01)
    site.wait(1)
    receiver.wait_for(1)
    site.experiment.promote("new")
    site.experiment.close()
    [notice] = receiver.received()
    assert (notice["type"], notice["data"]["status"]) == ("confirmation.final", "better")
    assert notice["data"]["metrics"]["purchase_value"]["lift"] > 0


def test_a_withdrawn_result_of_an_ab_test_is_announced(receiver, open_site):
    site = confirming(open_site, notify=receiver.notify, goal="purchase", **QUICK)
    site.receive(buys({"new": 1, "old": 0.1}), 150, 0.01)
    site.wait(1)
    receiver.wait_for(1)
    site.experiment.record_conversions(
        {"user": f"u{n}", "doc": "x", "action": "rent", "value": 1 if arm(page) == "new" else 99}
        for n, page in enumerate(site.pages)
    )
    assert not site.experiment.report().confirmation.final
    site.experiment.close()
    told = [(each["type"], each["data"]["status"]) for each in receiver.received()]
    assert told == [("confirmation.final", "better"), ("confirmation.withdrawn", "undecided")]


def test_a_withdrawn_verdict_is_announced(receiver, open_site):
    site = open_site(notify=receiver.notify, **QUICK)
    decide(site)
    receiver.wait_for(1)
    for n in range(40, 500):
        site.search("q", f"u{n}")
    site.experiment.record_conversions(
        {"user": f"u{n}", "doc": "old0", "value": 10} for n in range(40, 500)
    )
    site.wait(1)
    made, withdrawn = site.experiment.report().decisions
    site.experiment.close()
    told = [each for each in receiver.received() if each["type"].startswith("decision")]
    assert [(each["type"], each["timestamp"]) for each in told] == [
        ("decision.made", made.time[:-6] + "Z"),
        ("decision.withdrawn", withdrawn.time[:-6] + "Z"),
    ]
    assert (told[1]["data"]["status"], told[1]["data"]["winners"]) == ("undecided", [])


def test_commands_that_read_need_no_secret_and_send_nothing(
    receiver, open_site, store, monkeypatch, capsys
):
    site = open_site(store=store, **QUICK)
    site.now = site.now.replace(year=2020)
    decide(site)
    (config := store.with_name("experiments.toml")).write_text(
        f'store = "{store.name}"\n[experiments.home]\nrankers = ["new", "old"]\nmin_days = 0\n'
        f'attribution_hours = 1\nnotify = {{ url = "{receiver.notify["url"]}", '
        'secret_env = "HOOK_SECRET" }'
    )
    monkeypatch.delenv("HOOK_SECRET")
    for command, *name in (("report", "home"), ("runs", "home"), ("export", "home"), ("check",)):
        with pytest.raises(SystemExit) as ended:
            main([command, str(config), *name])
        assert ended.value.code == 0
    assert "The verdict became final" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"experiments\.home: notify\.secret_env: .* is not set"):
        open_experiments(config).__enter__()
    assert receiver.received() == []

    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with open_experiments(config):  # as the service does, which sends what `report` decided
        pass
    assert [each["type"] for each in receiver.received()] == ["decision.made"]


def test_a_new_webhook_hears_nothing_of_earlier_runs(receiver, open_site, store):
    site = open_site(store=store, **QUICK)
    decide(site)
    assert site.experiment.report().decisions
    site.experiment.restart()
    site.reopen(notify=receiver.notify)
    site.experiment.close()
    assert receiver.received() == []


@pytest.mark.parametrize(("status", "attempts"), [(410, 1), (500, 3)])
def test_it_gives_up_in_the_end(receiver, open_site, monkeypatch, caplog, status, attempts):
    monkeypatch.setattr(notifier, "MOST_ATTEMPTS", 3)
    receiver.statuses = [status]
    site = open_site(notify=receiver.notify, **QUICK)
    decide(site)
    receiver.wait_for(attempts)
    site.experiment.close()
    assert len(receiver.received()) == attempts
    assert f"failed with HTTP {status}; it is dropped" in caplog.text
    assert revise_outbox(site.experiment._store, lambda box: box.waiting) == []


def test_the_receiver_may_ask_for_a_longer_wait(receiver):
    receiver.statuses, receiver.retry_after = [429], "120"
    assert Webhook(Notify(**receiver.notify)).post("msg_1", b"{}") == ("HTTP 429", 120, False)


def test_a_receiver_that_hangs_up_is_a_fault_that_names_no_address():
    with serving(lambda request: request.connection.shutdown(2)) as server:
        outcome = Webhook(Notify(server.url + PATH, "HOOK_SECRET")).post("msg_1", b"{}")
    assert outcome.fault == "RemoteDisconnected"


def test_the_waits_double_for_three_days_and_a_dead_servers_notice_comes_back(monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_WAIT", 1.0)
    box, now, waits = Outbox(waiting=[notice := Notice("msg_1", "health.failed", b"")]), 1.0, []
    for _ in range(outbox.MOST_ATTEMPTS - 1):
        box.put_off(box.take(now), now, 0)
        assert box.take(notice.due - 0.5) is None
        waits.append(notice.due - now)
        now = notice.due
    assert waits[:5] == pytest.approx([1, 2, 4, 8, 16], rel=0.11)
    assert 3 < sum(waits) / 86400 < 3.5
    assert [box.take(now + later) for later in (0, 1, outbox.LEASE)] == [notice, None, notice]


def test_a_check_that_flickers_is_news_again_only_after_a_quiet_day():
    box, fault = Outbox(), {"1/late/warning": Notice("msg_1", "health.failed", b"")}
    for hour in range(1, 100):
        box.add_findings(fault if hour % 2 else {}, hour * DAY // 24)
    assert len(box.waiting) == 1
    box.add_findings({}, 5 * DAY)
    box.add_findings(fault, 6 * DAY)
    assert len(box.waiting) == 2


@pytest.mark.parametrize(
    ("notify", "secret", "message"),
    [
        ({"url": "127.0.0.1/private"}, SECRET, "url must be"),
        ({"url": "ftp://127.0.0.1/private"}, SECRET, "url must be"),
        ({"url": "http://me:private@127.0.0.1/"}, SECRET, "url must be"),
        ({"url": "http://127.0.0.1:private/"}, SECRET, "url must be"),
        ({"url": "http://127.0.0.1/private path"}, SECRET, "url must be"),
        ({"secret": "private"}, SECRET, "did you mean 'secret_env'"),
        ({"secret_env": "whsec_private"}, SECRET, "that it names is not set"),
        ({}, " ", "HOOK_SECRET is not set"),
        ({}, "whsec_privateX", "at least 24 random bytes"),
        ({}, "a private phrase that is long enough, but no base64", "in base64"),
    ],
)
def test_a_bad_setting_is_refused_without_being_quoted(receiver, store, notify, secret, message):
    os.environ["HOOK_SECRET"] = secret  # which `brisk` takes back
    with pytest.raises(InputError, match=message) as refused:
        Experiment("home", ["a", "b"], store=store, notify=receiver.notify | notify)
    assert "private" not in str(refused.value)
    assert not store.exists()


@pytest.mark.parametrize("secret", [f"{SECRET}\n", SECRET.rstrip("="), SECRET[6:]])
def test_a_secret_as_people_paste_it_signs_alike(receiver, monkeypatch, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    Webhook(Notify(**receiver.notify)).post("msg_1", json.dumps({"a": "é"}).encode())
    assert receiver.received() == [{"a": "é", "id": "msg_1"}]
