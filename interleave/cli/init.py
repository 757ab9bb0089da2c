"""`interleave init`: writes a first config, from a look at the index if one is named."""

import os
import re
import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from interleave.cli.output import JsonFlag, print_json
from interleave.engines.base import UnreadableIndexError
from interleave.engines.onboarding.sampling import SAMPLE_SIZE, text_fields
from interleave.engines.onboarding.starter import WITHOUT_ENGINE, starter_config
from interleave.engines.registry import KINDS, open_engine
from interleave.errors import InputError, UnavailableError, unknown

_TIMEOUT_MS = 10_000
_KEY = re.compile(r"engines\.main(?:\.(\w+)|: )")
_USUAL_FIELDS = ["title", "description"]


def command(
    config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("experiments.toml"),
    url: Annotated[str | None, Option(help="Your cluster or endpoint.")] = None,
    index: Annotated[str | None, Option(help="The index, alias or collection.")] = None,
    kind: Annotated[
        str | None, Option(help=f"One of {', '.join(KINDS)}; found by trying if left out.")
    ] = None,
    catalogue: Annotated[
        Path | None, Option(help="A CSV or JSON Lines file, searched with no server.")
    ] = None,
    id_field: Annotated[str | None, Option(help="The field that identifies a document.")] = None,
    api_key_env: Annotated[str | None, Option(help="The variable holding an API key.")] = None,
    username: Annotated[str | None, Option(help="For basic authentication.")] = None,
    password_env: Annotated[str | None, Option(help="The variable holding its password.")] = None,
    ca_file: Annotated[Path | None, Option(help="The certificates to trust.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a starter config, with two rankers made from your own index."""
    config = config / "experiments.toml" if config.is_dir() else config
    if config.exists():
        raise InputError(f"{config} already exists; remove it, or name another file")
    folder = config.resolve().parent
    given = {
        "url": url,
        "index": index,
        "path": catalogue and os.path.relpath(catalogue.resolve(), folder),
        "id_field": id_field,
        "api_key_env": api_key_env,
        "username": username,
        "password_env": password_env,
        "ca_file": ca_file and os.path.relpath(ca_file.resolve(), folder),
    }
    settings = {key: value for key, value in given.items() if value}
    text, fields = WITHOUT_ENGINE, list[str]()
    if settings or kind:
        kind, fields = _look(_kinds(kind, settings), settings, folder)
        text = starter_config({"kind": kind, **settings}, fields or _USUAL_FIELDS)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    if as_json:
        return print_json({"config": str(config), "kind": kind, "fields": fields})
    print(f"Wrote {config}" + (f" for {kind}." if kind else ", with no engine."))
    if fields:
        print(f"Its two rankers search {', '.join(fields)}. Make them your own, then:")
    else:
        print("Put your own rankers in it, then:")
    name = shlex.quote(str(config))
    return print(f"  interleave check {name}\n  interleave serve {name}")


def _kinds(kind: str | None, settings: dict[str, str]) -> list[str]:
    if kind is not None and kind not in KINDS:
        raise unknown("--kind", kind, KINDS)
    if "path" in settings or kind == "embedded":
        if "path" not in settings or "url" in settings or kind not in (None, "embedded"):
            raise InputError("the embedded engine takes --catalogue, and no --url")
        return ["embedded"]
    if "url" not in settings or ("index" not in settings and kind != "http"):
        raise InputError("give --url and --index; or --url and --kind http; or --catalogue")
    if kind is None:
        return ["solr"] if "/solr" in settings["url"] else ["elasticsearch", "opensearch", "solr"]
    return [kind]


def _look(kinds: list[str], settings: dict[str, str], folder: Path) -> tuple[str, list[str]]:
    """The first of `kinds` that answers, and its text fields."""
    reasons: dict[str, Exception] = {}
    for kind in kinds:
        table: dict[str, Any] = {"kind": kind, **settings}
        if "url" in table:
            table["timeout_ms"] = _TIMEOUT_MS
        try:
            with closing(open_engine(table, "engines.main", folder)) as engine:
                return kind, text_fields(engine.sample(SAMPLE_SIZE))
        except UnreadableIndexError as error:
            reasons = {kind: error}
            break
        except (UnavailableError, InputError) as error:
            reasons[kind] = error
    if all(isinstance(error, InputError) for error in reasons.values()):
        raise InputError(_KEY.sub(_as_option, str(reasons[kinds[0]])))
    if len(distinct := set(map(str, reasons.values()))) == 1:
        raise UnavailableError(f"cannot read the index, so nothing was written: {distinct.pop()}")
    lines = "".join(f"\n  as {kind}: {error}" for kind, error in reasons.items())
    raise UnavailableError(f"cannot read the index, so nothing was written:{lines}")


def _as_option(key: re.Match[str]) -> str:
    """The config that an error would point into is not written yet."""
    return f"--{key[1].replace('_', '-')}" if key[1] else ""
