"""What feedback may add to the log. A stranger's can only use up what their own search has."""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from interleave.errors import InputError
from interleave.evidence.events import FollowUp, NextPage, Search, SearchEvent, search_of
from interleave.stores.state import State

MAX_FOLLOW_UPS = 500  # per search
MAX_ORPHANS = 100_000  # per run
MAX_ACTIONS = 20

# Without the token:
PUBLIC_FOLLOW_UPS = 100  # per search
PUBLIC_STRAYS = 10  # per search, of events on results that it did not have
PUBLIC_ORPHANS = 10_000  # per run, and a few per id; they only feed a health warning
PUBLIC_NEW_ACTIONS = 2  # per search
PUBLIC_ACTIONS = 200  # per run; they use up none of MAX_ACTIONS
OTHER_ACTION = "other"

_USUAL_ACTIONS = ("click", "add_to_cart", "purchase", OTHER_ACTION)
_ORPHANS_PER_ID = 3
_ORPHAN_TEXT = 64


def rows_allowed(searches: int) -> int:
    """The logged events that a request without the token may make the writer read."""
    return 3 * PUBLIC_FOLLOW_UPS + 5 * searches


def has_room(event: FollowUp, known: Sequence[SearchEvent], state: State, trusted: bool) -> bool:
    """`known` holds the logged events with the same search id."""
    if search_of(known) is None:
        most, per_id = (
            (MAX_ORPHANS, MAX_FOLLOW_UPS) if trusted else (PUBLIC_ORPHANS, _ORPHANS_PER_ID)
        )
        return state.orphans < most and len(known) < per_id
    if trusted:
        return len(known) <= MAX_FOLLOW_UPS
    docs = {
        None,
        *(doc for page in known if isinstance(page, Search | NextPage) for doc in page.docs),
    }
    if event.result() not in docs:
        strays = [
            each for each in known if isinstance(each, FollowUp) and each.result() not in docs
        ]
        if len(strays) >= PUBLIC_STRAYS:
            return False
    return len(known) <= PUBLIC_FOLLOW_UPS


def shortened(orphan: FollowUp) -> FollowUp:
    """Its result is of no use but to a reader of the log."""
    doc = orphan.result()
    return orphan if doc is None else replace(orphan, doc=doc[:_ORPHAN_TEXT])


def with_actions(state: State, searches: Sequence[tuple[FollowUp, Search]]) -> State:
    """The state once the team's own servers have sent these events. Each action has tallies."""
    actions = {action for event, search in searches if (action := _unusual(event, search))}
    return _with_actions(state, actions)


def with_conversions(state: State, actions: Set[str]) -> State:
    """The same, for conversions with these actions."""
    return _with_actions(state, actions - {state.setup.rules.goal} if state.setup else actions)


def _with_actions(state: State, named: Set[str]) -> State:
    actions = set(named).difference(state.actions, _USUAL_ACTIONS)
    if len(state.actions) + len(actions) > MAX_ACTIONS:
        raise InputError(
            f"action: {min(actions)!r} is one too many; an experiment counts at most "
            f"{MAX_ACTIONS} actions besides its goal, click, add_to_cart and purchase"
        )
    return replace(state, actions=(*state.actions, *sorted(actions))) if actions else state


def with_public_action(
    state: State, event: FollowUp, known: Sequence[SearchEvent]
) -> tuple[State, FollowUp]:
    """Never refuses, or a stranger could. An action past the limits is counted as `other`."""
    search = search_of(known)
    action = _unusual(event, search) if search else None
    if search is None or action is None or action in (*state.actions, *state.public_actions):
        return state, event
    own = {_unusual(each, search) for each in known if isinstance(each, FollowUp)} - {None}
    if len(own) >= PUBLIC_NEW_ACTIONS or len(state.public_actions) >= PUBLIC_ACTIONS:
        return state, replace(event, action=OTHER_ACTION)
    return replace(state, public_actions=(*state.public_actions, action)), event


def _unusual(event: FollowUp, search: Search) -> str | None:
    action: str | None = getattr(event, "action", None)
    return None if action == search.rules.goal or action in _USUAL_ACTIONS else action
