"""What serving must know of identities at once: who a visitor is, and their arm in an A/B test."""

from collections.abc import Collection, Iterable

from interleave.errors import InputError
from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.outcomes import first_exposure
from interleave.evidence.events import Identity, Search, user_digest
from interleave.stores.log import Period
from interleave.stores.repository import Repository
from interleave.stores.statements import NO_LIMIT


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


class Arms:
    """A customer's id gives the arm of all their ids, unless one of those was exposed before."""

    def __init__(self, repository: Repository, test: ABTest) -> None:
        self._repository = repository
        self._customers = Customers(repository)
        self._test = test

    def arms_of(self, users: Collection[str]) -> dict[str, str]:
        """Of those users who have been identified; the others' own id gives theirs."""
        customers = self._customers.of(users)
        kept = self._customers.kept.votes(set(map(self._key, customers.values())))
        return {
            user: kept.get(self._key(customer), b"").decode() or self._test.arm_of(customer)
            for user, customer in customers.items()
        }

    def place_of(self, user: str) -> tuple[str, str | None]:
        """The user's customer, and their arm if they were exposed before their ids were joined."""
        key = self._key(customer := self._customers.of([user]).get(user, user))
        return customer, self._customers.kept.votes([key]).get(key, b"").decode() or None

    def join(self, identity: Identity) -> None:
        key, test = self._key(identity.user), self._test
        if self._customers.kept.votes([key]):
            return
        periods = dict.fromkeys((identity.anonymous, identity.user), Period(test.spans[0][0]))
        exposures = [
            (time, search.arm.ranker)
            for searches in self._repository.searches_by(periods, NO_LIMIT).values()
            for search, *later in searches
            if isinstance(search, Search) and search.arm and test.served(search)
            if (time := first_exposure([search, *later]))
        ]
        if exposures:
            self._customers.kept.put_votes({key: min(exposures)[1].encode()})

    def _key(self, customer: str) -> bytes:
        return user_digest(customer) + b"arm%d/%d" % (self._test.run, self._test.number)
