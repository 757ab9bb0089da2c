import pytest
from msgspec import Struct

from interleave.errors import InputError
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
