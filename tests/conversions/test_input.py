"""What `convert` and `identify` take, and that bad input changes nothing."""

from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

from interleave import InputError
from interleave.service.app import create_app
from tests.verdicts.reading import logged

BEARER = {"Authorization": "Bearer s3cret"}
ORDER = {"user": "u", "doc": "a0", "value": 5}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"value": -1}, "value: .* to refund"),
        ({"value": float("nan")}, "value: .* not nan"),
        ({"value": float("inf")}, "value: .* not inf"),
        ({"value": "12,50"}, "value: Expected"),
        ({"value": True}, "value: Expected"),
        ({"time": "2027-01-04T13:00:00Z"}, "time: .* in the future"),
        ({"time": datetime(2027, 1, 4, 11)}, "time: .* timezone"),
        ({"time": "0001-01-01T00:00:00+05:00"}, "time: .* before 1970"),
        ({"user": None}, "user: Expected"),
        ({"user": "undefined"}, "user: .* nobody's id"),
        ({"user": "\ud800"}, "user: not valid Unicode"),
        ({"doc": ""}, "doc: "),
        ({"id": float("nan")}, "id: .* no order's id"),
        ({"action": "click"}, "action: .* with its search"),
        ({"action": "two words"}, "action: "),
    ],
)
def test_one_bad_conversion_is_named_and_keeps_its_whole_batch_out(make, fields, named):
    experiment = make()
    with pytest.raises(InputError, match=f"^{named}"):
        experiment.convert(**ORDER | fields)
    with pytest.raises(InputError, match=rf"^\[1200\]\.{named}"):
        experiment.record_conversions([ORDER] * 1200 + [ORDER | fields])
    assert list(experiment.export()) == []


def test_too_many_actions_keep_the_whole_batch_out(make):
    experiment = make()
    odd = [ORDER | {"action": f"step{n}"} for n in range(21)]
    with pytest.raises(InputError, match="one too many"):
        experiment.record_conversions([ORDER] * 1000 + odd)
    assert logged(experiment, "conversion") == []


def test_ids_values_and_times_may_be_of_the_types_that_a_shop_has(make, now):
    experiment = make()
    experiment.convert(UUID(int=7), np.int64(9), value=Decimal("79.90"), id=17, time=now[0])
    experiment.convert(7, "a0", "signup", np.float32(2), time="2027-01-04T13:00:00+02:00")
    keys = "user", "doc", "value", "id", "happened"
    assert [tuple(map(each.get, keys)) for each in logged(experiment, "conversion")] == [
        (str(UUID(int=7)), "9", 79.9, "17", "2027-01-04T12:00:00Z"),
        ("7", "a0", 2, None, "2027-01-04T11:00:00Z"),
    ]


def test_an_identity_never_joins_two_customers(make):
    experiment = make()
    for visitor, customer in ("c1", "u1"), ("c2", "c1"), ("c3", "u2"), ("u1", "c1"), ("c1", "u1"):
        experiment.identify(visitor, customer)
    for visitor, customer in ("c2", "u2"), ("u1", "u2"), ("u2", "c1"), ("u1", "new"):
        with pytest.raises(InputError, match="two customers cannot be joined"):
            experiment.identify(visitor, customer)
    with pytest.raises(InputError, match="nobody's id"):
        experiment.identify("null", "u1")
    joined = [(each["anonymous"], each["user"]) for each in logged(experiment, "identity")]
    assert joined == [("c1", "u1"), ("c2", "u1"), ("c3", "u2")]


def test_an_import_with_other_settings_begins_no_run(make, tmp_path):
    make(store=tmp_path / "s.db", goal="purchase").search("q", "u")
    importer = make(store=tmp_path / "s.db")
    importer.convert("u", "a0")
    assert make(store=tmp_path / "s.db", goal="purchase").state().run == 1


def test_over_http_they_need_the_token_and_serve_every_experiment(make, now):
    experiments = {name: make(name=name) for name in ("home", "deals")}
    client = create_app(experiments, "s3cret").test_client()

    def post(path, body, headers=BEARER):
        reply = client.post(f"/v1/{path}", json=body, headers=headers)
        return reply.status_code, reply.json.get("accepted", reply.json.get("error"))

    experiments["deals"].identify("c", "other")
    future = {"time": (now[0] + timedelta(hours=1)).isoformat()}
    assert post("conversions", ORDER, {})[0] == post("identify", {}, {})[0] == 401
    assert post("conversions", [ORDER, ORDER | future])[1].startswith("[1].time")
    assert "did you mean 'value'" in post("conversions", ORDER | {"valu": 1})[1]
    assert post("identify", {"anonymous": "c", "user": "u"})[0] == 400
    assert list(experiments["home"].export()) == []

    assert post("conversions", ORDER) == post("identify", {"anonymous": 5, "user": "u"}) == (200, 1)
    assert post("conversions", [ORDER] * 2500) == (200, 2500)
    for experiment in experiments.values():
        assert len(logged(experiment, "conversion")) == 2501
        assert logged(experiment, "identity")[-1]["anonymous"] == "5"
