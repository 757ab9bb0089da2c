"""Renews what a forked child cannot take over: its parent's threads, calls and connections."""

import os
from typing import Protocol
from weakref import WeakSet


class Renewable(Protocol):
    def renew(self) -> None: ...


_renewables: WeakSet[Renewable] = WeakSet()


def renew_now_and_after_forks(renewable: Renewable) -> None:
    renewable.renew()
    _renewables.add(renewable)


def _renew_all() -> None:
    for renewable in list(_renewables):
        renewable.renew()


if os.name == "posix":
    os.register_at_fork(after_in_child=_renew_all)
