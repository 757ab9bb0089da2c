"""Takes people out of the tallies, when the fold comes to the control that excludes them."""

from collections.abc import Collection, Iterable

from interleave.evidence.ab_tests.outcomes import count_arm_votes
from interleave.evidence.events import Event, Identity, user_digest
from interleave.evidence.fold import count_stored_votes
from interleave.statistics.tallies import Totals, add_counts
from interleave.stores import checkpoints
from interleave.stores.people import People
from interleave.stores.recounting import Remover, count_afresh
from interleave.stores.repository import Repository
from interleave.stores.state import read_state


def joined_to_excluded(events: Iterable[Event], excluded: Collection[bytes]) -> list[str]:
    """The ids that these identities would make one person with someone who is excluded."""
    found: list[str] = []
    for event in events if excluded else ():
        if isinstance(event, Identity):
            left = [n for n in (event.anonymous, event.user) if user_digest(n) not in excluded]
            found += left if len(left) == 1 else ()
    return found


def exclude(repository: Repository, named: Collection[str], cursor: int, until: int) -> None:
    """Takes out these users under all their ids, and moves the cursor on to `until`."""
    excluded, people = repository.excluded(), People(repository)
    people.load(named)
    names = {name for name in map(people.name_of, named) if user_digest(name) not in excluded}
    users = {user_digest(user) for name in names for user in people.ids_of(name)}
    searches = map(people.as_counted, people.searches_of(names, cursor))
    runs, base = checkpoints.load_all(repository), repository.base
    base_runs = checkpoints.load_all(base)
    so_far, closed = count_afresh(people, names, searches, runs)
    votes = {key: vote for user in users for key, vote in base.votes_by(user).items()}
    tests = read_state(repository.head().state).tests
    for run, checkpoint in runs.items():
        for fold, series in ((so_far, checkpoint.so_far), (closed, checkpoint.closed)):
            gone = fold.totals[run]
            if run in base_runs:
                kept = base_runs[run].closed if fold is closed else base_runs[run].so_far
                counts = count_stored_votes(votes, run, kept.totals.searched, fold is closed)
                for test in (each for each in tests if each.run == run):
                    add_counts(counts, count_arm_votes(test, votes, fold is closed))
                kept.remove(Totals(counts))
                add_counts(gone.counts, counts)
            Remover(people, excluded | users, run, cursor).remove(series, gone)

    with repository.saving():
        repository.query_sums.add({key: (-n, -by) for key, (n, by) in so_far.queries.items()})
        for user in users:
            repository.take_votes(user)
            base.take_votes(user)
        repository.put_excluded(users)
        if votes:
            checkpoints.save(base, checkpoints.load_cursor(base) or 0, base_runs.values())
        checkpoints.save(repository, until, runs.values())
