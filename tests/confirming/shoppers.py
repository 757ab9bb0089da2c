"""Visitors of a site that tests `new` against the control `old`."""

from testbed.sites import LISTS

SAME = {"new": LISTS["old"], "old": LISTS["old"]}


def confirming(open_site, share=0.5, **settings):
    site = open_site(control="old", **settings)
    site.experiment.confirm("new", share)
    return site


def arm(page):
    return page.docs[0][:3]


def user_in(site, ranker, name="u"):
    """An id that the test under way gives this ranker."""
    test = site.experiment._state().testing
    return next(f"{name}{n}" for n in range(999) if test.arm_of(f"{name}{n}") == ranker)


def buys(rates, value=10.0):
    """A visitor who searches once, and buys the first result at their arm's rate."""

    def visit(site, user):
        page = site.search("q", user)
        if site.random.random() < rates[arm(page)]:
            site.experiment.click(page.id, page.docs[0])
            site.experiment.convert(user, page.docs[0], value=value)

    return visit


def result(site):
    return site.experiment.report().confirmation
