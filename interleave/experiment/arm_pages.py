"""The pages of an A/B test. Every search makes both arms' pages, and shows one of them.

So whether they differ is decided alike in both arms. If either ranker fails, both pages come from
the other's list: a failure exposes nobody, and the lift is that of the ranker with its fallback.
"""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from interleave.evidence.ab_test import ABTest
from interleave.evidence.arms import first_exposure
from interleave.evidence.events import Arm, Assignment, NextPage, Search, SearchEvent
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker
from interleave.experiment.requests import SearchRequest
from interleave.merging.page import Page

Served = TypeVar("Served", Search, NextPage)


def first_page(
    test: ABTest,
    ranker: str | None,
    pages: PageMaker,
    search: str,
    request: SearchRequest,
    lists: Lists,
) -> tuple[Page, Search]:
    """`ranker` is the user's, where the store knows better than their id."""
    arm = Arm(test.number, ranker or test.arm_of(str(request.user)))
    both = {n: pages.first(search, request, lists, Assignment(rankers=[n])) for n in test.rankers}
    page, event = _own(both, arm)
    failed = [name for name in test.rankers if name not in lists.fetched.rankings]
    return page, replace(
        event, rankers=test.rankers, degraded=failed, arm=arm, method="", milliseconds={}
    )


def later_page(
    arm: Arm,
    pages: PageMaker,
    earlier: Search,
    shown: dict[int, str],
    request: SearchRequest,
    lists: Lists,
) -> tuple[Page, NextPage]:
    both = {name: pages.later(earlier, shown, request, lists, [name]) for name in earlier.rankers}
    return _own(both, arm)


def first_differs(page: NextPage, events: Sequence[SearchEvent]) -> bool:
    """Such a page is logged even where it shows nothing new, or only one arm would be exposed."""
    return page.differs and not first_exposure(events)


def _own(both: dict[str, tuple[Page, Served]], arm: Arm) -> tuple[Page, Served]:
    page, event = both[arm.ranker]
    differs = any(other.docs != event.docs for _, other in both.values())
    return page, replace(event, differs=differs, rankings={})
