"""Whom an experiment serves, as its log has it."""

from msgspec import Struct


class Serving(Struct, frozen=True):
    paused: bool
    promoted: str | None  # a pause outranks it
    automatic: bool  # whether a final verdict made the promotion, so that some pages still compare
    traffic: float  # the share of users who are enrolled

    @property
    def is_stopped(self) -> bool:
        """Whether no new search can take part."""
        return self.paused or not self.traffic or bool(self.promoted and not self.automatic)
