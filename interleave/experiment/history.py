"""Replays the log's setups, controls and decisions into a record of every run."""

from collections.abc import Iterable, Iterator, Sequence

from interleave.evidence.events import Control, Decision, Event, Setup
from interleave.reporting.decisions import decision_row, iso
from interleave.reporting.runs import (
    Entry,
    PromotionRow,
    RunRecord,
    end_of,
    word_control,
    word_decision,
    word_setup,
)
from interleave.stores.state import State


def state_of(run: int, steering: Iterable[Event]) -> State:
    """The last state that the run had."""
    state = State()
    for event in steering:
        if event.run > run:
            break
        state = state.after(event)
    return state


def record_runs(steering: Sequence[Event]) -> list[RunRecord]:
    """From the first run to the last, without what only their tallies can tell."""
    records, state = [RunRecord(run=1)], State()
    promotion: PromotionRow | None = None
    for event in steering:
        before, state = state, state.after(event)
        lasts = _promoted(before) == _promoted(state)
        while len(records) < state.run:
            records[-1].ended = end_of(len(records), [event])
            carried = [promotion] if promotion and lasts else []
            records.append(RunRecord(run=len(records) + 1, promotions=carried))
        record, time = records[-1], iso(event.time)
        record.started = record.started or time
        if text := " ".join(filter(None, _words(event, before, state))):
            kind = event.action if isinstance(event, Control) else event.__struct_config__.tag
            record.timeline.append(Entry(time, str(kind), text))
        if not lasts:
            if promotion:
                promotion.until, promotion = time, None
            if ranker := _promoted(state)[0]:
                promotion = PromotionRow(ranker, time, None, automatic=not state.promoted)
                record.promotions.append(promotion)
        if isinstance(event, Decision) and not event.test:
            record.decisions.append(decision_row(event))
        if isinstance(event, Setup):
            record.reason, record.rules, record.method = event.reason, event.rules, event.method
            record.rankers, record.control = sorted(event.fingerprints), event.control
    return records


def _promoted(state: State) -> tuple[str | None, bool]:
    """The ranker that serves in the experiment's place, and whether a person chose it."""
    ranker, setup = state.promoted or state.winner, state.setup
    has_left = setup and setup.version > 1 and ranker not in setup.fingerprints
    return (None, False) if state.paused or has_left else (ranker, bool(state.promoted))


def _words(event: Event, before: State, after: State) -> Iterator[str]:
    match event:
        case Setup():
            yield word_setup(event, before.setup)
            stood = before.setup and before.standing(before.setup.fingerprints)
            if (
                stood
                and stood.winners
                and after.decisions
                and not after.standing(event.fingerprints)
            ):
                yield "The final verdict lapsed."
        case Decision():
            yield word_decision(event)
        case Control():
            yield word_control(event)
    if (test := before.testing) and after.tests[len(before.tests) - 1].ended:
        yield f"That ended the A/B test of {test.ranker}."
    (old, _), (new, by_hand) = _promoted(before), _promoted(after)
    if old and old != new:
        yield f"That ended the promotion of {old}."
    if new and new != old and not by_hand:
        yield f"{new} was promoted by its final verdict."
