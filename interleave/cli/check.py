"""`interleave check`: tries each ranker of a config, and says how much they differ."""

from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Option

from interleave.cli.arguments import ConfigFile, named_texts
from interleave.cli.output import JsonFlag, print_json
from interleave.engines.clauses import as_list, read_sort
from interleave.engines.endpoint.patches import REQUEST, read_object
from interleave.engines.onboarding.refinements import Refiner
from interleave.engines.onboarding.sampling import SAMPLE_SIZE, likely_queries
from interleave.engines.onboarding.trial import Refinement, Trial, try_rankers
from interleave.engines.placeholders import placeholders_in
from interleave.engines.registry import engine_of, open_engine
from interleave.errors import InputError, UnavailableError
from interleave.reporting.terminal import text_table
from interleave.stores.store import MEMORY
from interleave.tables import open_text

MAX_QUERIES = 10_000
_DRAWN_QUERIES = 30
_OPTIONS = {"sort": "--sort", "filter": "--param"}
_PLAIN = "the patches were tried on a plain search; give one of your requests with --request"
_COMMON_WORDS = ["new", "black", "home", "life", "world"]


def command(
    config: ConfigFile,
    query: Annotated[list[str] | None, Option(help="A query to try; may repeat.")] = None,
    queries: Annotated[Path | None, Option(help="A text file with one query a line.")] = None,
    param: Annotated[list[str] | None, Option(help="NAME=VALUE, for every search.")] = None,
    context: Annotated[list[str] | None, Option(help="The same, for the context.")] = None,
    sort: Annotated[str | None, Option(help='A sort to try, as "price desc".')] = None,
    request: Annotated[
        Path | None, Option(help="A JSON request of your own, for patches to be tried on.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Try each ranker, with page 2, a sort and a filter, and say how much they differ."""
    from interleave.experiment.config import read_config
    from interleave.experiment.opening import open_experiments

    given = _read_queries(query or [], queries)
    params, values = _read_values("--param", param), _read_values("--context", context)
    read_sort(sort)
    own = {REQUEST: _read_request(request)} if request else {}
    tables = read_config(config)
    sample_of = cache(lambda name: _sample(tables.engines[name], name, config.absolute().parent))
    trials: dict[str, Trial] = {}
    asked: dict[str, list[str]] = {}
    with open_experiments(config, MEMORY) as experiments:
        for name, experiment in experiments.items():
            table, patches = tables.experiments[name], experiment.patches
            if (engine := engine_of(table)) is None:
                trials[name], asked[name] = Trial([], [], []), []
                continue
            sample = [] if given else sample_of(engine)
            asked[name] = given or likely_queries(sample, _DRAWN_QUERIES) or _COMMON_WORDS
            preview = partial(experiment.preview, context=values | own if patches else values)
            fetch = partial(preview, params=params)
            trials[name], answered = try_rankers(fetch, experiment.rankers, asked[name])
            refiner = Refiner(trials[name], preview, answered, params, sample)
            refiner.page_two()
            if patches:  # a sort never reaches them, and the filters and fields are the caller's
                trials[name].warnings += patches.warnings + ([] if request else [_PLAIN])
            else:
                refiner.fields(tables.engines[engine].get("fields", []))
                refiner.sort(sort)
                refiner.filter(as_list(table.get("filter", [])))
    ok = all(trial.ok for trial in trials.values())
    if as_json:
        results = {
            name: {"ok": trial.ok, "queries": asked[name], **msgspec.structs.asdict(trial)}
            for name, trial in trials.items()
        }
        print_json({"ok": ok, "experiments": results})
    else:
        for name, trial in trials.items():
            _show(name, trial, len(asked[name]), own_queries=bool(given))
    if not ok:
        raise UnavailableError("a ranker failed")


def _read_queries(queries: list[str], path: Path | None) -> list[str]:
    if path is not None:
        with open_text(path) as file:
            queries = [*queries, *filter(None, map(str.strip, file))]
        if not queries:
            raise InputError(f"{path} holds no queries")
    queries = list(dict.fromkeys(queries))
    if len(queries) > MAX_QUERIES:
        raise InputError(f"--queries: try at most {MAX_QUERIES:,} different queries")
    return queries


def _read_request(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        text = file.read()
    try:
        request = read_object(text)
    except InputError as error:
        raise InputError(f"--request: {path}: {error}") from None
    if "query" not in placeholders_in(request):
        raise InputError(f'--request: {path} must hold "{{{{query}}}}" for the searcher\'s text')
    return request


def _read_values(option: str, given: list[str] | None) -> dict[str, Any]:
    return {name: _json_or_text(text) for name, text in named_texts(option, given).items()}


def _json_or_text(value: str) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(value)
    return value


def _sample(table: dict[str, Any], name: str, folder: Path) -> list[dict[str, Any]]:
    """An engine that fails here fails again in the trial, which says why."""
    with suppress(UnavailableError), closing(open_engine(table, name, folder)) as engine:
        return engine.sample(SAMPLE_SIZE)
    return []


def _show(name: str, trial: Trial, queries: int, *, own_queries: bool) -> None:
    if not trial.rankers:
        print(f"{name}: the config is valid. It has no engine, so there are no rankers to try.\n")
        return
    hint = "" if own_queries else " made up here; pass real ones with --queries"
    print(f"{name}: the top 10 for {queries} {'query' if queries == 1 else 'queries'}{hint}\n")
    _print_table(
        ["ranker", "answered", "failed", "no results", "median ms"],
        [
            [r.name, r.answered, r.failed, r.empty, f"{r.median_ms:.1f}" if r.answered else "-"]
            for r in trial.rankers
        ],
    )
    _print_table(
        ["pair", "same list", "same first result", "results shared"],
        [
            [f"{p.a} and {p.b}", f"{p.identical:.0%}", f"{p.same_first:.0%}", f"{p.overlap:.0%}"]
            for p in trial.pairs
        ],
    )
    if any(ranker.answered for ranker in trial.rankers):
        _print_table(["also tried", "with", "fails for"], list(map(_cells, trial.refinements)))
    notes = [f"{ranker.name} failed: {ranker.error}" for ranker in trial.rankers if ranker.failed]
    for each in trial.refinements:
        notes += [f"{who} failed ({each.name}): {why}" for who, why in each.failures.items()]
    notes += [f"warning: {warning}" for warning in trial.warnings]
    if len(trial.rankers) == 1:
        notes.append("There is only one ranker. It is served, but there is nothing to compare.")
    print("\n".join(notes or ["Every ranker answered, and they differ."]) + "\n")


def _cells(refinement: Refinement) -> list[str]:
    if refinement.tried is None:
        return [refinement.name, f"nothing: give {_OPTIONS[refinement.name]}", "-"]
    return [refinement.name, refinement.tried, ", ".join(refinement.failures) or "none"]


def _print_table(header: list[str], rows: list[list[Any]]) -> None:
    if rows:
        print(*text_table(header, rows), "", sep="\n")
