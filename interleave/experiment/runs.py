"""Fits a server's setup into the log: which run it serves, and under which fingerprints.

Opening an experiment changes nothing. Its setup is logged with its first search or control.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import blake2b

from msgspec.structs import asdict, replace

from interleave.evidence.events import Control, Event, Setup
from interleave.evidence.registry import kind_of
from interleave.merging.methods import ALL_METHODS, DEFAULT_METHOD
from interleave.stores.admission import Look, Steer
from interleave.stores.state import State
from interleave.stores.writer import Writer

STORE_TIMEOUT = 5.0  # seconds that anything but a search waits for the store

_SOURCE_SECONDS = 60.0  # between looks at what the config does not show of the rankers


class Runs:
    def __init__(
        self, writer: Writer, configured: Setup, sources: Callable[[], Mapping[str, str]]
    ) -> None:
        self._writer = writer
        self._configured = configured
        self._look_at_sources = sources
        self._sources, self._looked = sources(), time.monotonic()
        self._joined: Setup | None = None

    @property
    def has_joined(self) -> bool:
        return self._joined is not None

    def state(self, timeout: float = STORE_TIMEOUT) -> State:
        """The log's latest, whichever server wrote it."""
        return self._writer.submit(Look(), timeout).state

    def setup(self, state: State) -> Setup:
        """This server's setup, as the log has it or is about to."""
        joined = self._joined
        if joined is None:
            return self._fitted(state)
        # A server whose rules another has replaced goes on counting in its own, earlier run.
        logged = state.setup
        if joined.run < state.run and logged and not any(_changes(logged, self._under(logged))):
            joined = replace(joined, run=state.run, reason=logged.reason, method=logged.method)
            self._joined = joined
        return joined

    def is_logged(self, state: State) -> bool:
        """Whether the log's latest setup is this server's."""
        logged = state.setup
        return bool(logged and replace(logged, time=None, experiment="") == self.setup(state))

    def as_if_joined(self, state: State) -> State:
        return state if self._joined or self.is_logged(state) else state.after(self.setup(state))

    def steer(
        self, events: Callable[[State], Iterable[Event]], timeout: float = STORE_TIMEOUT
    ) -> State:
        """Logs the events that the latest state calls for, after this server's setup."""

        def after_joining(state: State) -> list[Event]:
            joined = self.as_if_joined(state)
            return [*([replace(self.setup(state))] * (joined is not state)), *events(joined)]

        state = self._writer.submit(Steer(after_joining), timeout)
        self._joined = self.setup(state)
        return state

    def restarting(self, state: State) -> list[Event]:
        """The events of a restart. The new run has the latest setup, whichever server made that."""
        setup = replace(state.setup or self.setup(state), run=state.run + 1, reason="")
        if not any(_changes(setup, self._under(setup))):
            setup.method = self._under(None).method
        return [Control(action="restart", run=setup.run), setup]

    def look_at_sources(self) -> None:
        """A stored template may change while the service runs. The next search then says so."""
        if self._sources and time.monotonic() > self._looked + _SOURCE_SECONDS:
            self._looked = time.monotonic()
            sources = {**self._sources, **self._look_at_sources()}
            if sources != self._sources:
                self._sources, self._joined = sources, None

    def _under(self, logged: Setup | None) -> Setup:
        """The configured setup. Unless that names a method, a run under way keeps its own."""
        own = self._configured
        kept = logged and logged.method in ALL_METHODS and logged.method
        if kept and (own.rankers_per_page or 2) > ALL_METHODS[kept].widest:
            kept = None
        return replace(own, method=own.method or kept or DEFAULT_METHOD)

    def _fitted(self, state: State) -> Setup:
        logged, run, reason = state.setup, state.run, ""
        own = self._under(logged)
        if logged and (changes := list(_changes(logged, own))):
            own, run, reason = self._under(None), state.run + 1, " and ".join(changes)
        elif logged and logged.run == run:
            reason = logged.reason
        fingerprints, sources = {}, {}
        for name, defined in own.fingerprints.items():
            fingerprints[name], source = _fingerprint(name, defined, self._sources, logged)
            if source:
                sources[name] = defined, source
        return replace(own, run=run, reason=reason, fingerprints=fingerprints, sources=sources)


def _changes(old: Setup, new: Setup) -> Iterator[str]:
    """The differences that keep the votes of the two from being added up."""
    before, after = asdict(old.rules), asdict(new.rules)
    if kind_of(new.rules.feedback).interleaves:
        before["method"], after["method"] = old.method, new.method
    for key, value in after.items():
        if key != "min_days" and value != before[key]:
            yield f"`{key}` changed from {before[key]!r} to {value!r}"


def _fingerprint(
    name: str, defined: str, sources: Mapping[str, str], logged: Setup | None
) -> tuple[str, str]:
    """The logged one, unless the ranker is known to have changed; and its source."""
    source = sources.get(name, "")
    if logged and name in logged.fingerprints:
        was_defined, was_from = logged.sources.get(name, (logged.fingerprints[name], ""))
        if was_defined == defined and (source == was_from or not (source and was_from)):
            return logged.fingerprints[name], source or was_from
    digest = blake2b(f"{defined}/{source}".encode(), digest_size=5).hexdigest()
    return digest if source else defined, source
