"""Helpers that many tests share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def shared_data(relative):
    """The path of public data kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        unavailable(f"needs the public data at ../shared/data/{relative}")
    return path


def unavailable(reason):
    """A missing server, program or data set fails in CI and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
