"""Keeps a person in one arm of an A/B test, under all the ids that `identify` has joined."""

from collections.abc import Collection

from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.outcomes import first_exposure
from interleave.evidence.events import Identity, Search, user_digest
from interleave.stores.customers import Customers
from interleave.stores.repository import Period, Repository
from interleave.stores.statements import NO_LIMIT


class Split:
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
