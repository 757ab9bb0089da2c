"""The sequences of code that runs both live, on lists, and compiled, on arrays."""

from typing import Any

Row = Any  # a list or an array
Table = Any  # rows of them, indexed as table[i][j]
