"""The calls under /v1/experiments/{name}. This one table drives routing and the API description."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from interleave.evidence.events import MAX_RESULTS, FollowUp
from interleave.evidence.registry import SentEvent
from interleave.experiment.archive import Archive
from interleave.experiment.conversions import ConversionBody
from interleave.experiment.experiment import Experiment, Status
from interleave.experiment.requests import (
    MAX_BATCH,
    MAX_QUERY,
    InterleaveBody,
    SearchBody,
    Selection,
)
from interleave.experiment.settings import Share, Split
from interleave.reporting.runs import RunRecord
from interleave.service import bulkheads, metrics

CONVERSIONS, IDENTIFY = "/v1/conversions", "/v1/identify"  # these two serve every experiment

Conversions: Any = ConversionBody | list[ConversionBody]
Events: Any = SentEvent | Annotated[list[SentEvent], Meta(max_length=MAX_BATCH)]


class Results(Struct):
    id: str
    results: list[dict[str, Any]]
    total: int
    aggregations: dict[str, Any]


class Merged(Struct):
    id: str
    docs: list[str | int]


class Accepted(Struct):
    accepted: int


class Promotion(Struct, forbid_unknown_fields=True):
    ranker: str


class Confirming(Promotion):
    share: Split = 0.5


class Traffic(Struct, forbid_unknown_fields=True):
    traffic: Share


class Users(Struct, forbid_unknown_fields=True):
    users: list[Annotated[str, Meta(min_length=1, max_length=256)] | int]


class Excluded(Struct):
    excluded: int


class WhichRun(Struct):
    run: int | None = None


class Runs(Struct):
    runs: list[RunRecord]


class Preview(Struct, forbid_unknown_fields=True):
    query: Annotated[str, Meta(max_length=MAX_QUERY)]
    rankers: Annotated[list[str], Meta(min_length=1)]
    k: Annotated[int, Meta(ge=1, le=MAX_RESULTS)] = 10
    params: dict[str, Any] | None = None
    context: dict[str, Any] | None = None


def search(experiment: Experiment, body: SearchBody) -> Results:
    """Search the engine with the chosen rankers, and merge their results."""
    page = experiment.answer(body.checked())
    metrics.count_page(experiment.name, page)
    return Results(page.id, page.results, page.total, page.aggregations)


def select(experiment: Experiment, body: SearchBody) -> Selection:
    """Name the rankers whose lists to fetch."""
    return experiment.choose(body.checked())


def interleave(experiment: Experiment, body: InterleaveBody) -> Merged:
    """Merge lists that the caller fetched."""
    page = experiment.merge(body.checked(), body.rankings, body.selection)
    metrics.count_page(experiment.name, page)
    return Merged(page.id, page.docs)


def events(experiment: Experiment, sent: list[FollowUp]) -> Accepted:
    """Record feedback. It is on disk before the reply, and a retry is harmless."""
    return Accepted(experiment.record(sent))


def report(experiment: Experiment | Archive, which: WhichRun) -> dict[str, Any]:
    """The verdict, the standings and the health checks."""
    return experiment.report(which.run).to_dict()


def runs(experiment: Experiment | Archive, _: None) -> Runs:
    """Every run with its rules, its decisions and who was promoted when."""
    return Runs(experiment.runs())


def state(experiment: Experiment, _: None) -> Status:
    """Whom the experiment serves."""
    return experiment.state()


def pause(experiment: Experiment, _: None) -> Status:
    """Serve the control to everyone."""
    return experiment.pause()


def resume(experiment: Experiment, _: None) -> Status:
    """End a pause or, without one, a promotion or an A/B test."""
    return experiment.resume()


def restart(experiment: Experiment, _: None) -> Status:
    """Start the count afresh; the log keeps the earlier runs."""
    return experiment.restart()


def promote(experiment: Experiment, promotion: Promotion) -> Status:
    """Serve one ranker to everyone."""
    return experiment.promote(promotion.ranker)


def confirm(experiment: Experiment, body: Confirming) -> Status:
    """Start an A/B test of one ranker against the control."""
    return experiment.confirm(body.ranker, body.share)


def traffic(experiment: Experiment, change: Traffic) -> Status:
    """Enrol this share of users."""
    return experiment.set_traffic(change.traffic)


def exclude(experiment: Experiment, body: Users) -> Excluded:
    """Take these users out of the tallies, now and in future."""
    return Excluded(experiment.exclude(body.users))


def preview(experiment: Experiment, body: Preview) -> Any:
    """Each ranker's own list. Nothing is recorded."""
    return experiment.preview(
        body.query, body.rankers, k=body.k, params=body.params, context=body.context
    )


def searches(experiment: Experiment, search_id: str) -> dict[str, Any]:
    """A logged search with its teams, its feedback and its margins."""
    return experiment.explain(search_id)


def export(experiment: Experiment | Archive, _: None) -> Iterator[bytes]:
    """The event log, as JSON Lines."""
    return experiment.export()


class Call(NamedTuple):
    method: str
    run: Callable[[Any, Any], Any]
    body: Any = None  # its type
    takes_id: bool = False  # as one more part of the path
    bulkhead: bulkheads.Bulkhead | None = bulkheads.STEERING  # searches have all the other threads
    query: Any = None  # the type of what its URL may ask
    reads_archives: bool = False  # whether it serves an experiment that has left the config


CALLS = {
    call.run.__name__: call
    for call in (
        Call("POST", search, SearchBody, bulkhead=None),
        Call("POST", select, SearchBody, bulkhead=None),
        Call("POST", interleave, InterleaveBody, bulkhead=None),
        Call("POST", events, Events, bulkhead=bulkheads.FEEDBACK),
        Call("GET", report, bulkhead=bulkheads.READING, query=WhichRun, reads_archives=True),
        Call("GET", runs, bulkhead=bulkheads.READING, reads_archives=True),
        Call("GET", state),
        Call("POST", pause),
        Call("POST", resume),
        Call("POST", restart),
        Call("POST", promote, Promotion),
        Call("POST", confirm, Confirming),
        Call("POST", traffic, Traffic),
        Call("POST", exclude, Users, bulkhead=bulkheads.MAINTENANCE),
        Call("POST", preview, Preview, bulkhead=bulkheads.READING),
        Call("GET", searches, takes_id=True, bulkhead=bulkheads.READING),
        Call("GET", export, bulkhead=bulkheads.READING, reads_archives=True),
    )
}
