import pytest
from msgspec import Struct

from interleave.errors import InputError
from interleave.evidence.registry import SentEvent
from interleave.statistics.knobs import Knob
from interleave.statistics.rules import Rules
from interleave.validation import convert


class Ranker(Struct, forbid_unknown_fields=True):
    boost: int = 1


class Table(Struct, forbid_unknown_fields=True):
    traffic: float = 1
    rankers: dict[str, Ranker] = {}
    spares: list[Ranker] | None = None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"boost": 2}, "unknown key 'boost' here; it belongs in rankers.NAME or in spares"),
        ({"rankers": {"a": {"traffic": 1}}}, "'traffic' here; it belongs at the top level"),
        ({"spares": [{"bost": 1}]}, "spares[0]: unknown key 'bost'; did you mean 'boost'?"),
        ({"spares": [{"trafic": 1}]}, "unknown key 'trafic'; use one of: boost"),
    ],
)
def test_a_key_is_suggested_only_where_it_is_allowed(table, message):
    with pytest.raises(InputError) as refusal:
        convert(table, Table)
    assert str(refusal.value).endswith(message)


@pytest.mark.parametrize(
    ("table", "kind", "message"),
    [
        ({"weigh_by": "sum"}, Rules, "weigh_by: unknown value 'sum'; use one of: count, value"),
        ({"voter": 1}, Rules, "got `int`; use one of: search, user, user-day"),
        ([{"start": 1, "low": 1, "high": 2, "scale": "ln"}], list[Knob], "one of: linear, log"),
        ({"type": "tap"}, SentEvent, "'tap'; use one of: click, rating, reward, shown"),
        ({"goal": "add to cart"}, Rules, "goal: give a word such as add_to_cart"),
    ],
)
def test_a_wrong_value_is_told_what_is_allowed(table, kind, message):
    with pytest.raises(InputError) as refusal:
        convert(table, kind)
    assert message in str(refusal.value)
