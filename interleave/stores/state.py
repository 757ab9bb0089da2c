"""The small records that every server of an experiment shares, besides its log."""

from datetime import datetime

from msgspec import Struct

MAX_SEGMENTS = 50
OTHER_SEGMENT = "(other)"


class State(Struct, kw_only=True, omit_defaults=True):
    run: int = 1
    paused: bool = False
    promoted: str | None = None
    traffic: tuple[float, float] | None = None  # the share in force, and the config's it replaced
    revision: int = 0  # goes up with each change to the above

    events: int = 0  # logged in all
    clock: datetime | None = None  # of the latest event
    swept: int = 0  # the assignments of earlier periods are gone

    # Of this run:
    started: datetime | None = None
    latest: datetime | None = None
    searches: int = 0
    next_snapshot: int = 10
    orphans: int = 0
    segments: list[str] = []
    actions: list[str] = []

    def segment_for(self, label: str) -> str:
        """Labels past the limit share one segment, so a site's mistake cannot swell the tallies."""
        if not label or label in self.segments or len(self.segments) < MAX_SEGMENTS:
            return label
        return OTHER_SEGMENT

    def restarted(self) -> "State":
        return State(
            run=self.run + 1,
            paused=self.paused,
            traffic=self.traffic,
            revision=self.revision,
            events=self.events,
            clock=self.clock,
            swept=self.swept,
        )


class Assignment(Struct, array_like=True, omit_defaults=True):
    """The rankers and coins of a page, kept so that a repeat of its query looks the same."""

    rankers: tuple[str, ...]
    seed: int
    chance: float | None = None
    chances: dict[str, float] = {}
    baseline: float = 0.0
    run: int = 0
    expires: float = 0.0
    search: str | None = None  # the latest search that it served
