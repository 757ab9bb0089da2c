"""Fits a server's setup into the log: which run it serves, and when that is put on record.

Opening an experiment changes nothing. Its setup is logged with its first search or control.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from interleave.evidence.events import Event, Setup
from interleave.stores.admission import Steer
from interleave.stores.state import State
from interleave.stores.writer import Writer


class Runs:
    def __init__(self, writer: Writer, configured: Setup) -> None:
        self._writer = writer
        self._configured = configured
        self._joined: Setup | None = None

    @property
    def has_joined(self) -> bool:
        return self._joined is not None

    def setup(self, state: State) -> Setup:
        """This server's setup, as the log has it or is about to."""
        if self._joined is None:
            return replace(self._configured, run=state.run)
        if self._joined.run != state.run:
            self._joined = replace(self._joined, run=state.run)
        return self._joined

    def unlogged(self, state: State) -> list[Event]:
        """What joining would add to the log."""
        setup = self.setup(state)
        is_logged = state.setup and replace(state.setup, time=None, experiment="") == setup
        return [] if self._joined or is_logged else [replace(setup)]

    def steer(self, events: Callable[[State], Iterable[Event]], timeout: float) -> State:
        """Logs the events that the latest state calls for, after this server's setup."""

        def after_joining(state: State) -> list[Event]:
            joining = self.unlogged(state)
            return [*joining, *events(state.after(joining[0]) if joining else state)]

        state = self._writer.submit(Steer(after_joining), timeout)
        self._joined = self.setup(state)
        return state
