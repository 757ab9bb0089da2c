"""Admits conversions and identities, and knows which customer each identified visitor is."""

from collections.abc import Iterable, Set

from interleave.errors import InputError
from interleave.evidence.events import Identity, user_digest
from interleave.stores import budget
from interleave.stores.repository import Repository
from interleave.stores.state import State


class Customers:
    """Written in the same commit as each identity, so it never waits for the fold."""

    def __init__(self, repository: Repository) -> None:
        self.kept = repository.apart("customers")  # under keys that start with a user's digest

    def of(self, users: Iterable[str]) -> dict[str, str]:
        """The customer behind each id that an identity has named. A customer is their own."""
        names = {user_digest(user): user for user in users}
        return {names[key]: name.decode() for key, name in self.kept.votes(names).items()}

    def check(self, asked: Identity) -> Identity | None:
        """What to log, or None if the two are one person already."""
        anonymous, user = asked.anonymous, asked.user
        known = self.of([anonymous, user])
        earlier, customer = known.get(anonymous), known.get(user, user)
        if customer in (earlier, anonymous):
            return None
        if earlier:
            who = "a customer" if earlier == anonymous else f"the customer {earlier!r}"
            raise InputError(
                f"anonymous: {anonymous!r} is already {who}, and two customers cannot be joined; "
                "give each visitor a new id when they sign out"
            )
        return Identity(anonymous=anonymous, user=customer)

    def add(self, identity: Identity) -> None:
        names = identity.anonymous, identity.user
        self.kept.put_votes({user_digest(name): identity.user.encode() for name in names})

    def remove(self, users: Iterable[str]) -> None:
        for user in users:
            self.kept.take_votes(user_digest(user))


def with_actions_of(state: State, actions: Set[str]) -> State:
    """The state once conversions with these actions are logged, unless they are too many."""
    goal = state.setup.rules.goal if state.setup else ""
    return budget.with_named_actions(state, actions - {goal})
