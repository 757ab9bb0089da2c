"""The arms of a bandit, and what each player has seen of them."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from math import isfinite

from msgspec import msgpack

from interleave.errors import InputError
from interleave.policies.plain.method import EVERY_ARM, BanditMethod

MAX_ARMS = 100_000
_OPEN_CELLS = 1_500_000  # arms times players that are held as lists: about 150 MB

History = Mapping[str, tuple[int, float]]  # arm -> trials and weight, for the arms that have any


class Player:
    __slots__ = ("scores", "total", "trials", "weights")

    def __init__(self, trials: list[int], weights: list[float], scores: list[float]) -> None:
        self.trials = trials
        self.weights = weights
        self.scores = scores
        self.total = sum(trials)


class Players:
    """Recent players are open, as lists. The rest are packed, with only the arms they tried.

    A packed player knows each arm by a serial number that is never used again, so adding or
    deleting an arm leaves them alone.
    """

    def __init__(self, method: BanditMethod, parameter: float) -> None:
        self.arms: list[str] = []
        self.places: dict[str, int] = {}  # of the arms in that list
        self.open: OrderedDict[str, Player] = OrderedDict()
        self._method = method
        self._parameter = parameter
        self._packed: dict[str, bytes] = {}
        self._serials: list[int] = []
        self._serial_places: dict[int, int] = {}
        self._arms_ever = 0
        self._newcomer: Player | None = None

    def __len__(self) -> int:
        return len(self.open) + len(self._packed)

    def add_arm(self, arm: str) -> None:
        if len(self.arms) >= MAX_ARMS:
            raise InputError(f"a bandit holds at most {MAX_ARMS:,} arms; delete some first")
        self._close_all()
        self.places[arm] = self._serial_places[self._arms_ever] = len(self.arms)
        self.arms.append(arm)
        self._serials.append(self._arms_ever)
        self._arms_ever += 1

    def drop_arm(self, arm: str) -> None:
        self._close_all()
        place = self.places.pop(arm)
        del self.arms[place], self._serial_places[self._serials.pop(place)]
        for later in range(place, len(self.arms)):
            self.places[self.arms[later]] = self._serial_places[self._serials[later]] = later

    def find(self, name: str, create: bool) -> Player:
        """The player. Unless `create`, an unknown one is not stored and must not be changed."""
        player = self.open.get(name)
        if player is not None:
            return player
        if name in self._packed:
            player = self._unpack(msgpack.decode(self._packed.pop(name)))
        else:
            check_name("player", name)
            player = self._newcomer = self._newcomer or self._unpack(())
            if not create:
                return player
            player = Player(player.trials[:], player.weights[:], player.scores[:])
        if len(self.open) * (len(self.arms) + 5) > _OPEN_CELLS:
            self._close_oldest()
        self.open[name] = player
        return player

    def forget(self, name: str) -> bool:
        return (self.open.pop(name, None) or self._packed.pop(name, None)) is not None

    def histories(self) -> Iterator[tuple[str, History]]:
        places, arms = self._serial_places, self.arms
        for name, rows in chain(
            ((name, msgpack.decode(packed)) for name, packed in self._packed.items()),
            ((name, self._rows(player)) for name, player in self.open.items()),
        ):
            yield name, {arms[places[arm]]: (n, w) for arm, n, w in rows if arm in places}

    def remember(self, name: str, history: History) -> None:
        """Adds to a player's statistics, leaving out the arms that are not registered."""
        places = self.places
        rows = [(self._serials[places[arm]], *history[arm]) for arm in history if arm in places]
        if name in self._packed or name in self.open:
            player = self._unpack(rows + self._rows(self.find(name, create=True)))
            if not all(map(isfinite, player.weights)):
                raise InputError(f"a weight of {name} overflows")
            rows = self._rows(player)
            self.forget(name)
        self._packed[name] = msgpack.encode(rows)

    def _rows(self, player: Player) -> list[tuple[int, int, float]]:
        rows = zip(self._serials, player.trials, player.weights, strict=True)
        return [row for row in rows if row[1] or row[2]]

    def _unpack(self, rows: Iterable[tuple[int, int, float]]) -> Player:
        count = len(self.arms)
        trials, weights, scores = [0] * count, [0.0] * count, [0.0] * count
        for serial, tried, weight in rows:
            if (place := self._serial_places.get(serial)) is not None:
                trials[place] += tried
                weights[place] += weight
        if count:
            self._method.rescore(trials, weights, scores, EVERY_ARM, self._parameter)
        return Player(trials, weights, scores)

    def _close_oldest(self) -> None:
        name, player = self.open.popitem(last=False)
        self._packed[name] = msgpack.encode(self._rows(player))

    def _close_all(self) -> None:
        self._newcomer = None
        while self.open:
            self._close_oldest()


def check_name(kind: str, name: object) -> None:
    if not isinstance(name, str):
        raise InputError(f"{kind} must be a string, not {type(name).__name__}")
