"""A shop that sends its orders in batches, and whose buyers are slower with `new` than `old`."""

from collections.abc import Iterator
from datetime import timedelta

from testbed.sites import LiveSite

SLOW = timedelta(hours=23)


class BatchShop(LiveSite):
    """The rankers sell the same. `new` makes its sales late in the window, and `old` at once."""

    def __init__(self, seed: int = 0, is_test: bool = False, **settings: object) -> None:
        super().__init__(seed=seed, **{"goal": "purchase", "control": "old"} | settings)
        self.unsent: list[dict] = []
        self._is_test = is_test
        if is_test:
            self.experiment.confirm("new")

    def buy(self, _: object, user: str) -> None:
        page = self.search("q", user)
        doc = page.docs[0] if self._is_test else self.random.choice(("new0", "old0"))
        time = self.now + SLOW * (doc == "new0")
        self.unsent.append({"user": user, "doc": doc, "time": time, "id": user, "value": 10})

    def send_orders(self) -> None:
        """All that have been placed."""
        self.experiment.record_conversions([o for o in self.unsent if o["time"] <= self.now])
        self.unsent = [order for order in self.unsent if order["time"] > self.now]

    def hours(self, days: int, buyers: int, every: int = 24) -> Iterator[None]:
        """Stops after each hour, which has so many buyers. Sends orders `every` so many hours."""
        for hour in range(1, 24 * days + 1):
            self.receive(self.buy, buyers, 1 / 24)
            if hour % every == 0:
                self.send_orders()
            yield
