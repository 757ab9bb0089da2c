"""The film search page, and the one route of its own that it calls."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from flask import Blueprint, render_template, request

from interleave import Experiment
from interleave.errors import unknown
from interleave.validation import convert
from webdemo.searchers import KINDS, TUNING_KINDS
from webdemo.simulation import Simulation


class Mode(NamedTuple):
    """How the page presents one experiment."""

    feedback: str
    label: str
    about: str
    verb: str
    vote: str


RENTALS, TUNING = "simulated-rentals", "film-tuning"
MODES = {
    "films": Mode(
        "clicks",
        "Interleaved clicks",
        "Each page secretly mixes the results of two rankers. Your clicks are the votes.",
        "Click",
        "Open the films that you like. Each click is a vote for the ranker that picked the film.",
    ),
    "film-ratings": Mode(
        "ratings",
        "Star ratings",
        "Each page comes from one secret ranker. Your stars are the votes.",
        "Rate",
        "Give the page one to five stars. They go to the ranker that made it.",
    ),
    "film-bandit": Mode(
        "reward",
        "Plain bandit",
        "Each page comes from one secret ranker. Those that earn clicks are shown more often.",
        "Click",
        "Open a film that you like. A page with a click earns its ranker a reward.",
    ),
    RENTALS: Mode(
        "clicks",
        "Simulated rentals",
        "Programs search and rent films at made-up prices. No money is real, and time is sped up.",
        "",
        "",
    ),
    TUNING: Mode(
        "clicks",
        "Tuning",
        "Programs search, and their clicks tune four weights of one ranker. Time is sped up.",
        "",
        "",
    ),
}
RANKERS = {
    "all-fields": "Looks in title, cast, director and genre",
    "typo-tolerant": "Like all-fields, and forgives misspellings",
    "popular": "Like all-fields, with well-known films first",
    "award-winners": "Like all-fields, with Oscar winners first",
    "acclaimed": "Like all-fields, with critics' favourites first",
    "reweighted": "Like all-fields, with the weights that the clicks chose",
}
EXAMPLES = ("love", "war", "meryl streep", "hitchcock", "brad pitt", "star wras")


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    kind: str | None


def blueprint(experiments: Mapping[str, Experiment], address: str) -> Blueprint:
    """`address` is where this server can reach itself."""
    site = Blueprint(
        "demo", __name__, url_prefix="/demo", static_folder="static", template_folder="templates"
    )
    api = f"{address}/v1/experiments"
    simulations = {name: Simulation(f"{api}/{name}", KINDS) for name in MODES}
    simulations[TUNING] = Simulation(f"{api}/{TUNING}", TUNING_KINDS)
    simulations[RENTALS] = Simulation(
        f"{api}/{RENTALS}", KINDS, experiments[RENTALS].record_conversions
    )

    @site.get("/")
    def films() -> str:
        name = _known(request.args.get("experiment", "films"))
        return render_template(
            "demo/films.html",
            experiment=name,
            mode=MODES[name],
            modes=MODES,
            rents=name == RENTALS,
            tunes=name == TUNING,
            rankers={ranker: RANKERS.get(ranker, "") for ranker in experiments[name].rankers},
            kinds=simulations[name].kinds,
            examples=EXAMPLES,
        )

    @site.route("/simulation/<name>", methods=["GET", "POST"])
    def simulation(name: str) -> dict[str, Any]:
        crowd = simulations[_known(name)]
        if request.method == "POST":
            kind = convert(request.get_json(), _Order).kind
            if kind is not None and kind not in crowd.kinds:
                raise unknown("kind", kind, crowd.kinds)
            crowd.send(kind)
        return crowd.progress()

    return site


def _known(name: str) -> str:
    if name not in MODES:
        raise unknown("experiment", name, MODES)
    return name
