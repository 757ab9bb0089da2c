import pytest

from interleave.cli.arguments import named_numbers, named_texts
from interleave.errors import InputError


def test_a_value_may_be_empty_or_hold_an_equals_sign():
    assert named_texts("--param", [" a =b=c", "d="]) == {"a": "b=c", "d": ""}


def test_numbers_are_read_as_in_a_table():
    given = ["a=0,5", "b= 1e-3", "c=20%"]
    assert named_numbers("--parameter", given) == {"a": 0.5, "b": 0.001, "c": 0.2}


@pytest.mark.parametrize(
    ("given", "message"), [("a", "NAME=VALUE"), ("=1", "NAME=VALUE"), ("a=nan", "a takes a number")]
)
def test_a_bad_setting_names_its_flag(given, message):
    with pytest.raises(InputError, match=f"--parameter .*{message}"):
        named_numbers("--parameter", [given])
