"""A made-up catalogue of 100 models in three colours each, for a shop's own engine requests."""

from functools import cache
from random import Random

from testbed import engine_servers

KINDS = ("shoe", "boot", "sandal")
STYLES = ("trail", "road", "winter", "leather", "light")
BRANDS = ("Acme", "Bolt", "Crest", "Dune")
_FILLER = ("soft", "sole", "grip", "laces", "wide", "fit", "warm", "dry", "mesh", "heel")


@cache
def products():
    draw, found = Random(0), {}
    for model in range(100):
        name = f"{draw.choice(STYLES)} {KINDS[model % 5 % 3]} no{model}"
        brand, sales = draw.choice(BRANDS), draw.randrange(1, 1000)
        for colour in ("red", "blue", "green"):
            words = draw.choices([*_FILLER, *STYLES, *KINDS], k=draw.randrange(5, 40))
            found[f"m{model}-{colour}"] = {
                "name": name,
                "description": " ".join([colour, *words]),
                "model": f"m{model}",
                "brand": brand,
                "colour": colour,
                "sales": sales + draw.randrange(50),
                "in_stock": draw.random() < 0.9,
            }
    return found


def in_opensearch(url, documents=None):
    """There, each product also has nested reviews."""
    kinds = dict.fromkeys(("model", "brand", "colour"), "keyword") | {"reviews": "nested"}
    reviewed = {
        key: {**product, "reviews": [{"text": w} for w in product["description"].split()[1:4]]}
        for key, product in (documents or products()).items()
    }
    properties = {name: {"type": kind} for name, kind in kinds.items()}
    return engine_servers.opensearch_index(url, reviewed, properties, shards=2)


def in_solr(url):
    kinds = {"name": "text_general", "description": "text_general", "sales": "pint"}
    kinds |= dict.fromkeys(("model", "brand", "colour"), "string") | {"in_stock": "boolean"}
    fields = {name: {"type": kind, "multiValued": False} for name, kind in kinds.items()}
    return engine_servers.solr_index(url, products(), fields)
