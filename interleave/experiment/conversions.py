"""Checks conversions and identities, and logs them in each experiment that they are for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct

from interleave.errors import InputError
from interleave.evidence.events import MAX_VALUE, PURCHASE, Conversion, Identity, known_id
from interleave.experiment.requests import as_plain, as_text, convert_text
from interleave.experiment.runs import STORE_TIMEOUT, Runs
from interleave.statistics.calendar import microseconds, to_time
from interleave.statistics.rules import Action
from interleave.statistics.tallies import RATING
from interleave.stores.admission import Convert, Identify
from interleave.stores.budget import with_conversions
from interleave.stores.writer import Writer

_AT_ONCE = 1000  # in one commit, so that searches pass between them
_SKEW = timedelta(minutes=1)  # by which the shop's clock may be ahead

Name = Annotated[str, Meta(max_length=256)] | int


class ConversionBody(Struct, forbid_unknown_fields=True, gc=False):
    """What a user did with one product. The same `id` again replaces it, and a value of 0 then
    refunds it. Without a `time` it happened now, or when the one that it replaces did."""

    user: Name
    doc: Annotated[str, Meta(min_length=1, max_length=2048)] | int
    action: Action = PURCHASE
    value: float | None = None
    id: Name | None = None
    time: Annotated[datetime, Meta(tz=True)] | None = None

    def check(self, now: datetime) -> None:
        _known(self.user, "user")
        if self.id is not None and known_id(str(self.id)) is None:
            raise InputError(f"id: {self.id!r} is no order's id; leave it out")
        if self.action in ("click", RATING):
            raise InputError(f"action: a {self.action} is sent with its search, as feedback")
        if self.value is not None and not 0 <= self.value <= MAX_VALUE:
            raise InputError(
                f"value: give a number from 0 to {MAX_VALUE:.0e}, not {self.value}; "
                "to refund, send the same id with the value that is left"
            )
        if self.time and self.time > now + _SKEW:
            raise InputError(f"time: {self.time.isoformat()} is in the future; check its zone")
        if self.time and microseconds(self.time) < 0:
            raise InputError(f"time: {self.time.isoformat()} is before 1970")

    def event(self) -> Conversion:
        return Conversion(
            user=str(self.user),
            doc=str(self.doc),
            action=self.action,
            value=self.value,
            id=as_text(self.id),
            happened=self.time and to_time(microseconds(self.time)),
        )


class IdentityBody(Struct, forbid_unknown_fields=True):
    """A visitor's id, and the id of the customer that they turned out to be."""

    anonymous: Name
    user: Name


class Intake:
    """Logs them in one experiment."""

    def __init__(
        self, writer: Writer, runs: Runs, clock: Callable[[], datetime], notice: Callable[[], None]
    ) -> None:
        self._writer = writer
        self._runs = runs
        self._clock = clock
        self._notice = notice

    def check_conversions(self, bodies: Sequence[ConversionBody]) -> None:
        now = self._clock()
        for place, body in enumerate(bodies):
            try:
                body.check(now)
            except InputError as error:
                raise InputError(f"[{place}].{error}" if len(bodies) > 1 else str(error)) from None
        state = self._runs.as_if_joined(self._runs.state())
        with_conversions(state, {each.action for each in bodies})

    def log_conversions(self, bodies: Sequence[ConversionBody]) -> None:
        self._begin()
        for at in range(0, len(bodies), _AT_ONCE):
            job = Convert([each.event() for each in bodies[at : at + _AT_ONCE]])
            self._writer.submit(job, STORE_TIMEOUT)
        self._notice()

    def check_identity(self, body: IdentityBody) -> None:
        self._writer.submit(Identify(_identity(body), only_checks=True), STORE_TIMEOUT)

    def log_identity(self, body: IdentityBody) -> None:
        self._begin()
        self._writer.submit(Identify(_identity(body)), STORE_TIMEOUT)
        self._notice()

    def _begin(self) -> None:
        """A log opens with a setup. Later, an import with other settings must change nothing."""
        if not (self._writer.state.setup or self._runs.state().setup):
            self._runs.steer(lambda _: [])


def convert_in(intakes: Sequence[Intake], bodies: Sequence[ConversionBody]) -> int:
    """Bad input changes none of them."""
    for intake in intakes:
        intake.check_conversions(bodies)
    for intake in intakes if bodies else ():
        intake.log_conversions(bodies)
    return len(bodies)


def identify_in(intakes: Sequence[Intake], body: IdentityBody) -> None:
    """The first checks as it logs, which spares a lone experiment one commit."""
    for intake in intakes[1:]:
        intake.check_identity(body)
    for intake in intakes:
        intake.log_identity(body)


def read_conversions(given: Iterable[Mapping[str, Any]]) -> list[ConversionBody]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError("conversions: give a list of dicts, each with a user and a doc")
    bodies = []
    for place, fields in enumerate(given):
        try:
            bodies.append(read_body(fields, ConversionBody))
        except InputError as error:
            raise InputError(f"[{place}].{error}") from None
    return bodies


def read_body(fields: Mapping[str, Any], kind: Any) -> Any:
    """Ids are spelt as a search spells them, so a UUID or a numpy integer will do."""
    if not isinstance(fields, Mapping):
        raise InputError(f"conversion: give a dict, not {fields!r:.60}")
    plain = {
        key: as_text(value) if key in ("user", "doc", "id", "anonymous") else as_plain(value)
        for key, value in fields.items()
    }
    return convert_text(plain, kind)


def _identity(body: IdentityBody) -> Identity:
    return Identity(anonymous=_known(body.anonymous, "anonymous"), user=_known(body.user, "user"))


def _known(given: str | int, key: str) -> str:
    if (name := known_id(str(given))) is None:
        raise InputError(f"{key}: {given!r} is nobody's id")
    return name
