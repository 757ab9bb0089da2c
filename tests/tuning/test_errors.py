"""Tuning earns no verdict by itself. benchmarks/accuracy/tuning_errors.py has the rates."""

import pytest

from testbed.tuning_traffic import NO_GAIN, is_ever_named


@pytest.mark.parametrize("case", NO_GAIN)
def test_a_ranker_that_is_no_better_is_not_named(case):
    assert not any(is_ever_named(case, seed, tuning=60, looks=3, between=40) for seed in range(3))
