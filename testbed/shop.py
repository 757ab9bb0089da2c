"""Experiments with known winners, for the tests of the pages."""

from random import Random

from interleave import Experiment
from interleave.engines.base import Fetched
from interleave.engines.breakers import Breakers

# Markup, a formula and broken mathtext.
ODD = '=<img src=x onerror="window.ran=1"><b class=odd>$^$'


class Shop:
    """Rankers over 30 items, of which the lowest numbers are the best. The first ranks best."""

    probe = None

    def __init__(self, names, title="Item"):
        self.breakers = Breakers()
        self.fingerprints = dict.fromkeys(names, "")
        self.title = title

    def sources(self):
        return {}

    def fetch(self, request, names):
        fetched = Fetched(total=30)
        for name in names:
            place = list(self.fingerprints).index(name)
            noise, random = 2 + 12 * place**0.5, Random(f"{place} {request.query}")
            order = sorted(range(30), key=lambda item: item + random.gauss(0, noise))
            fetched.rankings[name] = [f"d{item}" for item in order[: request.k]]
        fetched.fields = {f"d{n}": {"title": f"{self.title} {n}", "price": n} for n in range(30)}
        return fetched


def shop(name="shop", rankers=("new", "old"), searches=0, word="shoes", **settings):
    experiment = Experiment(name, Shop(rankers, word), seed=0, control=rankers[-1], **settings)
    browse(experiment, searches, word)
    return experiment


def browse(experiment, searches, word="shoes"):
    random = Random(experiment.report().searches)
    for _ in range(searches):
        user, segment = random.getrandbits(48), random.choice([word, "phone"])
        page = experiment.search(f"{word} {random.randrange(200)}", user, segment=segment)
        liked = [doc for doc in page.docs[:4] if random.random() < 0.7 ** (1 + int(doc[1:]))]
        if experiment.rules.feedback == "ratings":
            experiment.rate(page.id, experiment.rules.scale[len(liked)])
            continue
        for doc in liked:
            experiment.click(page.id, doc)
            if random.random() < 0.2:
                experiment.click(page.id, doc, "purchase")
