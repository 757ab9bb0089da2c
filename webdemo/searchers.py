"""Simulated searchers. They make up queries from the catalogue, and see only what a person sees."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain
from random import Random
from typing import Any, NamedTuple

Film = Mapping[str, Any]
Event = dict[str, Any]

_ATTENTION = 0.65  # the chance of reading on, from one result to the next
_WELL_KNOWN = 10  # the films that a name or word must be in before anyone searches for it
_IDLE_APPEAL = 0.02  # of a film that has nothing to do with the query


class Kind(NamedTuple):
    label: str
    about: str
    taste: Callable[[Film], float]  # from 0 to 1, for a film that fits the query
    typos: float = 0.0  # the share of queries with one
    careless: bool = False
    field: str = ""  # the only one that they search by, with one word of it


def _fame(film: Film) -> float:
    return min(1.0, 0.02 + ((film["reviews"] or 0) / 220) ** 2)


KINDS = {
    "fans": Kind("Film fans", "They like well-known films.", _fame, typos=0.02),
    "typists": Kind(
        "Hasty typists", "They misspell most of their queries.", lambda _: 0.6, typos=0.8
    ),
    "buffs": Kind(
        "Award buffs", "They look for Oscar winners.", lambda film: 0.9 if film["oscars"] else 0.02
    ),
    "random": Kind(
        "Random clickers",
        "They ignore what the results say, so no ranker should win.",
        lambda _: 0.3,
        careless=True,
    ),
}
# Their one word may be in any field, so the fields' weights decide what they get.
TUNING_KINDS = {
    "cast": Kind("Star gazers", "They type an actor's surname.", lambda _: 0.6, field="cast"),
    "directors": Kind(
        "Film students", "They type a director's surname.", lambda _: 0.6, field="directors"
    ),
    "random": KINDS["random"],
}


class Wish(NamedTuple):
    """What one searcher is after: films with `wanted` in `field`."""

    query: str
    field: str
    wanted: str


class Searchers:
    def __init__(self, kind: Kind, films: Sequence[Film], random: Random) -> None:
        self._kind, self._random = kind, random
        topics = [[t for t in _topics(film) if kind.field in ("", t[0])] for film in films]
        uses = Counter(chain.from_iterable(topics))
        self._topics = [[topic for topic in own if uses[topic] >= _WELL_KNOWN] for own in topics]
        self._odds = list(
            accumulate(
                kind.taste(film) if own else 0
                for film, own in zip(films, self._topics, strict=True)
            )
        )

    def wish(self) -> Wish:
        """Someone remembers a film that they liked, and searches by a known name or word of it."""
        random = self._random
        (topics,) = random.choices(self._topics, cum_weights=self._odds)
        field, wanted = random.choice(topics)
        words = wanted.lower().split()[-1 if self._kind.field else 0 :]
        if random.random() < self._kind.typos:
            words[-1] = self._misspell(words[-1])
        return Wish(" ".join(words), field, wanted)

    def react(self, wish: Wish, results: Sequence[Film], feedback: str) -> list[Event]:
        """Clicks on the results that appeal or, where ratings are asked for, stars for the page."""
        chance = self._random.random
        appeals = [self._appeal(wish, film) for film in results]
        if feedback == "ratings":
            pleasure = sum(appeal * _ATTENTION**place for place, appeal in enumerate(appeals))
            stars = 1 + 2.2 * pleasure + self._random.gauss(0, 0.7)
            if self._kind.careless:
                stars = self._random.randint(1, 5)
            return [{"type": "rating", "score": max(1, min(5, round(stars)))}]
        events = []
        for film, appeal in zip(results, appeals, strict=True):
            if chance() < appeal:
                events.append({"type": "click", "doc": film["id"]})
                if chance() < appeal / 2:
                    events.append({"type": "click", "doc": film["id"], "action": "watch"})
            if chance() > _ATTENTION:
                break
        return events

    def _appeal(self, wish: Wish, film: Film) -> float:
        fits = self._kind.careless or wish.wanted in film[wish.field]
        return self._kind.taste(film) if fits else _IDLE_APPEAL

    def _misspell(self, word: str) -> str:
        """Swaps two neighbouring letters."""
        if len(word) < 4:
            return word
        at = self._random.randrange(1, len(word) - 1)
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def as_rentals(
    reactions: Sequence[Event], results: Sequence[Film]
) -> tuple[list[Event], list[Event]]:
    """The clicks, and a rental for each film that was watched. Prices are made up from the year."""
    years = {film["id"]: film["year"] or 0 for film in results}
    rentals = [
        {
            "doc": event["doc"],
            "action": "simulated_rental",
            "value": 4.99 if years[event["doc"]] >= 2005 else 2.99,
        }
        for event in reactions
        if "action" in event
    ]
    return [event for event in reactions if "action" not in event], rentals


def _topics(film: Film) -> list[tuple[str, str]]:
    """What a film may be remembered by, each with its field."""
    words = [("title", word) for word in film["title"].split() if len(word) > 4]
    return words + [(field, name) for field in ("cast", "directors") for name in film[field]]
