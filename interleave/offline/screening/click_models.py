"""Two click models, as in Chuklin, Markov and de Rijke, "Click Models for Web Search" (2015).

An item is a query with a document. Each parameter starts from two pseudo-observations.
"""

from typing import Any, NamedTuple

import numpy as np

DEPTH = 10
ROUNDS = 50
_PSEUDO = 2.0
_LEAST_GAIN = 0.01  # of the log loss of ranks alone


class Pages(NamedTuple):
    items: Any  # pages x DEPTH; -1 past the end of a short page
    clicks: Any
    size: int  # the number of items

    def part(self, chosen: Any) -> "Pages":
        return Pages(self.items[chosen], self.clicks[chosen], self.size)


class PositionBased(NamedTuple):
    """A result is clicked if it attracts and its rank is examined, each on its own."""

    attraction: Any
    examination: Any
    typical: float  # the attraction of all results taken together

    @classmethod
    def fit(cls, pages: Pages, prior: float = 0.5, rounds: int = ROUNDS) -> "PositionBased":
        # Expectation-maximisation needs only each item's counts at each rank.
        shown = pages.items >= 0
        keys = (pages.items.astype(np.int64) * DEPTH + np.arange(DEPTH))[shown]
        cells, views = np.unique(keys, return_counts=True)
        item, rank = np.divmod(cells, DEPTH)
        clicks = np.bincount(
            np.searchsorted(cells, keys[pages.clicks[shown]]), minlength=len(cells)
        )
        # Most items of a real log stand at one rank, with one of a few counts: those share a fit.
        alone = np.bincount(item, minlength=pages.size)[item] == 1
        base = views.max(initial=0) + 1
        likeness = np.where(alone, -1 - (views * base + clicks) * DEPTH - rank, cells)
        _, kept, twin, copies = np.unique(
            likeness, return_index=True, return_inverse=True, return_counts=True
        )
        fitted, group = np.unique(item[kept], return_inverse=True)
        rank, views, clicks = rank[kept], views[kept], clicks[kept]
        group_views = np.bincount(group, views) + _PSEUDO
        rank_views = np.bincount(rank, views * copies, DEPTH) + _PSEUDO
        shared, examination = np.full(len(fitted), prior), np.full(DEPTH, 0.5)
        for _ in range(rounds):
            attracts, examined = shared[group], examination[rank]
            both = attracts * examined
            unclicked = (views - clicks) / (1 - both)
            attracted = np.bincount(group, clicks + unclicked * (attracts - both))
            looked = np.bincount(rank, (clicks + unclicked * (examined - both)) * copies, DEPTH)
            shared = (attracted + _PSEUDO * prior) / group_views
            examination = (looked + _PSEUDO / 2) / rank_views
        attraction = np.full(pages.size, prior)
        attraction[item] = shared[group[twin]]
        typical = _rate(float(clicks @ copies), (views * copies) @ examination[rank])
        return cls(attraction, examination, typical)

    def click_chances(self, pages: Pages, given_clicks_above: bool) -> Any:
        return self.attraction[pages.items] * self.examination

    def worth(self, items: Any) -> Any:
        """The expected clicks on each list."""
        return (self.attraction[items] * (items >= 0)) @ self.examination


class SimplifiedDbn(NamedTuple):
    """The user reads from the top, and leaves after a click that satisfies."""

    attraction: Any
    satisfaction: Any
    typical: float

    @classmethod
    def fit(cls, pages: Pages, prior: float = 0.5) -> "SimplifiedDbn":
        last = DEPTH - 1 - pages.clicks[:, ::-1].argmax(axis=1)[:, None]  # the end, with no click
        ranks = np.arange(DEPTH)
        read, clicked, ended = (
            np.bincount(pages.items[where], minlength=pages.size)
            for where in (
                (ranks <= last) & (pages.items >= 0),
                pages.clicks,
                pages.clicks & (ranks == last),
            )
        )
        attraction = (clicked + _PSEUDO * prior) / (read + _PSEUDO)
        satisfaction = (ended + _PSEUDO / 2) / (clicked + _PSEUDO)
        return cls(attraction, satisfaction, _rate(clicked.sum(), read.sum()))

    def click_chances(self, pages: Pages, given_clicks_above: bool) -> Any:
        chances = np.empty(pages.items.shape)
        reading = np.ones(len(chances))
        for rank in range(DEPTH):
            items = pages.items[:, rank]
            attracts, satisfies = self.attraction[items], self.satisfaction[items]
            chances[:, rank] = click = reading * attracts
            if given_clicks_above:
                reading = np.where(
                    pages.clicks[:, rank], 1 - satisfies, (reading - click) / (1 - click)
                )
            else:
                reading = reading - click * satisfies
        return chances

    def worth(self, items: Any) -> Any:
        """The expected reciprocal rank of the result that satisfies."""
        chances = self.click_chances(Pages(items, None, 0), given_clicks_above=False)
        return (chances * self.satisfaction[items] * (items >= 0)) @ (1 / np.arange(1, DEPTH + 1))


class RankRates(NamedTuple):
    """The yardstick: a click rate for each rank, whatever stands there."""

    rates: Any

    @classmethod
    def fit(cls, pages: Pages) -> "RankRates":
        views = (pages.items >= 0).sum(axis=0)
        return cls((pages.clicks.sum(axis=0) + _PSEUDO / 2) / (views + _PSEUDO))

    def click_chances(self, pages: Pages, given_clicks_above: bool) -> Any:
        return self.rates


ClickModel = PositionBased | SimplifiedDbn | RankRates


def held_out_fit(model: ClickModel, pages: Pages) -> tuple[float, float]:
    """The log-likelihood per result, given the clicks above it; and the mean perplexity by rank."""
    views = (pages.items >= 0).sum(axis=0)
    by_rank = _log_chances(model, pages, False).sum(axis=0)[views > 0] / views[views > 0]
    likelihood = _log_chances(model, pages, True).sum() / views.sum()
    return float(likelihood), float(np.exp(-by_rank).mean())


def beats_ranks(model: ClickModel, ranks: RankRates, pages: Pages) -> bool:
    """Whether it predicts held-out clicks better by a clear share, and by two standard errors.

    It is not told the clicks above: to know that users stop after one is to know no result.
    """
    yardstick = _log_chances(ranks, pages, False).sum(axis=1)
    gains = _log_chances(model, pages, False).sum(axis=1) - yardstick
    error = gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else np.inf
    return bool(gains.mean() > max(2 * error, -_LEAST_GAIN * yardstick.mean()))


def _log_chances(model: ClickModel, pages: Pages, given_clicks_above: bool) -> Any:
    chances = model.click_chances(pages, given_clicks_above)
    return np.log(np.where(pages.clicks, chances, 1 - chances)) * (pages.items >= 0)


def _rate(clicks: float, looks: float) -> float:
    return float(min((clicks + 1) / (looks + 2), 0.99))
