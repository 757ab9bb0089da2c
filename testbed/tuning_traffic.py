"""A ranker with knobs over made-up documents, and searchers who click what they like."""

from functools import cache
from random import Random

from interleave import Experiment

KNOBS = {
    "good": {"start": 0.2, "low": 0, "high": 2},
    "bad": {"start": 1, "low": 0.05, "high": 4, "scale": "log"},
    "idle": {"start": 1, "low": 0, "high": 2},
}
STARTS = {name: knob["start"] for name, knob in KNOBS.items()}
QUERIES = 50


def tune(searches, **more):
    return {"ranker": "tuned", "searches": searches, "knobs": KNOBS, **more}


@cache
def documents(query):
    """By id: how much searchers like it, and two features that they do not care for."""
    draw = Random(query)
    return {f"{query}-{n}": (draw.random(), draw.random(), draw.random()) for n in range(30)}


def ranked(query, knobs):
    good, bad = knobs["good"], knobs["bad"]
    scores = {doc: good * a + bad * b + 0.3 * c for doc, (a, b, c) in documents(query).items()}
    return sorted(scores, key=scores.__getitem__, reverse=True)


RANKERS = {
    "plain": lambda request: ranked(request.query, STARTS)[: request.k],
    "tuned": lambda request: ranked(request.query, request.knobs)[: request.k],
}


def liked(query, docs, draw):
    likes = documents(query)
    return [doc for at, doc in enumerate(docs) if draw.random() < likes[doc][0] ** 3 * 0.8**at]


def at_random(query, docs, draw):
    return [doc for at, doc in enumerate(docs) if draw.random() < 0.4 * 0.7**at]


def visit(experiment, users, seed=0, clicks=liked):
    """Each of `users` searches once. Gives their pages."""
    draw, pages = Random(seed), []
    for user in users:
        query = f"q{draw.randrange(QUERIES)}"
        pages.append(page := experiment.search(query, user))
        docs = clicks(query, page.docs, draw)
        experiment.record([{"type": "click", "search": page.id, "doc": doc} for doc in docs])
    return pages


def _noisy(request):
    """As good as the control whatever its knobs, but another list for each setting and query."""
    draw = Random(f"{request.query}/{request.user}/{request.knobs}")
    return draw.sample(sorted(documents(request.query)), request.k)


# Where the tuned ranker is no better than the control: its rankers, and how users click.
NO_GAIN = {
    "users click at random": (RANKERS, at_random),
    "the knobs do nothing": ({"plain": _noisy, "tuned": _noisy}, liked),
}


def is_ever_named(case, seed, tuning, looks, between):
    """Whether any of so many looks after the freeze names the tuned ranker as the winner."""
    rankers, clicks = NO_GAIN[case]
    with Experiment("home", rankers, tune=tune(tuning), seed=seed) as experiment:
        visit(experiment, (f"{seed}/{n}" for n in range(tuning)), seed, clicks)
        for look in range(looks):
            users = (f"{seed}/{look}/{n}" for n in range(between))
            visit(experiment, users, f"{seed}/{look}", clicks)
            report = experiment.report()
            assert report.tuning.done
            if (report.verdict.status, report.verdict.winners) == ("winner", ["tuned"]):
                return True
    return False
