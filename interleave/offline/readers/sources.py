"""Tells a log's format and opens its columns as text, from files or a data frame."""

from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from interleave.errors import InputError, unknown
from interleave.offline.database import PART_BITS, Database, UnreadableError
from interleave.offline.readers.csv_files import load_csv
from interleave.offline.readers.files import (
    container,
    count_broken_lines,
    expand,
    first_records,
    is_gzip,
    plain_copy,
    starts,
)
from interleave.offline.readers.skips import Skips
from interleave.tables import column_key, find_layout

Logs = Any  # a path, a glob, a folder, a list of those, or a data frame
Names = Mapping[str, Sequence[str]]  # each column that a reader knows, and its other names
Places = dict[str, int]  # where each known column stands in a header

FORMATS = ("events", "flat", "ubi", "metarank", "yandex")


@dataclass(frozen=True)
class Reading:
    """How to read a log that another system wrote."""

    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    clicks: Logs = None
    no_team: str | Sequence[str] = ()
    team_field: str | None = None
    dates: str | None = None

    @property
    def nobodies(self) -> list[str]:
        """The tags that mean no team."""
        return [self.no_team] if isinstance(self.no_team, str) else list(self.no_team)

    @property
    def is_for_searches(self) -> bool:
        """Whether it rules out a table of totals or of rewards."""
        return self.team_field is not None or self.clicks is not None

    @classmethod
    def apart_from(cls, options: Mapping[str, Any]) -> tuple["Reading", dict[str, Any]]:
        """The options that are about reading, and the others."""
        given = {name: value for name, value in options.items() if value is not None}
        own = {each.name: given.pop(each.name) for each in fields(cls) if each.name in given}
        return cls(**own), given


class LogInput:
    """The files, or the data frame, of one log."""

    def __init__(self, db: Database, logs: Logs, skips: Skips, name: str = "given") -> None:
        self.db, self.skips, self.name = db, skips, name
        given = [logs] if isinstance(logs, str | PathLike) else logs
        self.files = expand(given) if isinstance(given, list | tuple) else []
        kinds = {container(file): file for file in self.files}
        if len(kinds) > 1:
            raise InputError(f"{' and '.join(kinds.values())} differ in format; give one kind")
        self.container = next(iter(kinds), "frame")
        if self.container == "frame":
            db.read_frame(f"{name}_typed", logs)
        elif self.container == "parquet":
            db.read_parquet(f"{name}_typed", self.files)

    @property
    def title(self) -> str:
        return Path(self.files[0]).name.partition(".")[0] if self.files else "log"

    def header(self, hints: Sequence[str] = ()) -> list[str]:
        """The names of the columns or fields, as far as the top of the files shows them."""
        if self.container == "csv":
            return find_layout(self.files[0], hints).first.cells
        if self.container == "json":
            records = (record for file in self.files[:20] for record in first_records(file))
            return list({key: None for record in records for key in record})
        return list(self.db.columns(f"{self.name}_typed"))

    def format(self, reading: Reading) -> str:
        form = reading.format or self._likely_format()
        if form not in FORMATS:
            raise unknown("format", form, FORMATS)
        for flag, given, meant_for in (
            ("--column", reading.columns, "flat"),
            ("--clicks", reading.clicks is not None, "flat"),
            ("--team-field", reading.team_field, "ubi"),
        ):
            if given and form != meant_for:
                raise InputError(
                    f"{flag} is for the format {meant_for!r}, and this log looks like {form!r}; "
                    "if it is not, give --format"
                )
        return form

    def _likely_format(self) -> str:
        header = self.header()
        if self.container == "csv":
            return "yandex" if header[2:3] in (["Q"], ["C"]) else "flat"
        names = set(header)
        if {"_shards", "hits"} <= names:
            raise InputError(
                "the log is a search engine's whole reply; put each hit on a line of its own, "
                "as `jq -c '.hits.hits[]'` does"
            )
        if {"action_name", "user_query"} & names and not {"type", "doc"} & names:
            return "ubi"
        if "_source" in names and all(name[:1] == "_" for name in names - {"sort", "fields"}):
            return "ubi"  # as the hits of a search in its indexes
        if {"event", "id"} <= names and {"fields", "items"} & names and not {"doc", "docs"} & names:
            return "metarank"
        # Our own controls name a ranker too, but a setup with its fingerprints comes before them.
        is_flat = "fingerprints" not in header and not {"ranker", "clicked"}.isdisjoint(header)
        typed = "type" in header and not is_flat
        return "events" if typed or not header else "flat"

    def load_records(self, name: str, keys: Sequence[str], select: str) -> None:
        """Runs `select` on the relation `records`, which has `keys` as text, nested ones JSON."""
        if self.container == "csv":
            raise InputError(f"{self.files[0]} must be JSON Lines or Parquet in this format")
        if self.container != "json":
            types = self.db.columns(f"{self.name}_typed")
            cells = ", ".join(
                f"{self._as_text(key, types.get(key))} AS {self.db.quoted(key)}" for key in keys
            )
            self.db.view("records", f"SELECT {cells} FROM {self.name}_typed")
            self.db.numbered(name, select)
            return
        files = [
            plain_copy(file, self.db.scratch, self.skips) if starts(file, BOM_UTF8) else file
            for file in self.files
        ]
        try:
            self.db.read_json("records", files, keys)
            self.db.numbered(name, select)
        except UnreadableError:  # as for a gzip file that ends early
            files = [plain_copy(f, self.db.scratch, self.skips) if is_gzip(f) else f for f in files]
            self.db.read_json("records", files, keys)
            self.db.numbered(name, select)

    def count_faults(self, rows: str, example: str) -> None:
        """Skips the `rows` that have a `fault`, which is 'broken' where no field could be read."""
        for fault, count, shown in self.db.rows(
            f"""SELECT fault, count(*), min({example}) FROM {rows}
            WHERE fault IS NOT NULL GROUP BY fault"""
        ):
            if fault == "broken":
                count_broken_lines(self.files, count, self.skips)
            else:
                self.skips.add(fault, count, shown)

    def load_columns(
        self, names: Names, needed: Sequence[str], mapped: Mapping[str, str]
    ) -> set[str]:
        """Opens the relation `self.name` with the columns in `names`, and `seq`.

        They are text, unless a time, position or flag has a type; null if absent.
        Gives those present.
        """
        hints = [
            *names,
            *(other for others in names.values() for other in others),
            *mapped.values(),
        ]
        if self.container == "csv":
            return self._load_csv(names, needed, mapped, hints)
        header = self.header()
        found = _match(header, names, needed, mapped, self.files[0] if self.files else "the frame")
        if self.container == "json":
            return self._load_json(names, {key: header[at] for key, at in found.items()}, mapped)
        types = self.db.columns(f"{self.name}_typed")
        cells = {}
        for key, place in found.items():
            column, kind = header[place], types[header[place]]
            typed = (key, kind) == ("clicked", "boolean") or (key == "position" and "int" in kind)
            typed |= key == "time" and kind.startswith(("timestamp", "date"))
            typed |= kind in ("varchar", "string")  # as it is, Parquet's statistics still apply
            cells[key] = self.db.quoted(column) if typed else self._as_text(column, kind)
        select = f"SELECT {_named(names, cells)}"
        if self.container == "parquet":
            self.db.view(self.name, f"{select}, _seq AS seq FROM {self.name}_typed")
        else:
            self.db.numbered(self.name, f"{select} FROM {self.name}_typed")
        return set(found)

    def _load_json(
        self, names: Names, found: dict[str, str], mapped: Mapping[str, str]
    ) -> set[str]:
        """A field that the first lines leave out, as `user` for visitors, may still come later."""
        taken = set(map(column_key, mapped.values()))
        spellings = {
            key: [found[key]]
            if key in found
            else [name for name in (key, *others) if column_key(name) not in taken]
            for key, others in names.items()
        }
        cells = {
            key: f"nullif(trim(coalesce({', '.join(map(self.db.quoted, own))})), '')"
            for key, own in spellings.items()
            if own
        }
        keys = list(dict.fromkeys(name for own in spellings.values() for name in own))
        self.load_records(self.name, keys, f"SELECT {_named(names, cells)} FROM records")
        return {
            key
            for key in names
            if key in found or self.db.has_rows(f"{self.name} WHERE {_in_sql(key)} > ''")
        }

    def _load_csv(
        self, names: Names, needed: Sequence[str], mapped: Mapping[str, str], hints: Sequence[str]
    ) -> set[str]:
        present: set[str] = set()
        parts = []
        with self.db.through_duckdb(self.name) as db:
            for number, file in enumerate(self.files):
                layout, part = find_layout(file, hints), f"{self.name}_{number}"
                found = _match(layout.first.cells, names, needed, mapped, file)
                present.update(found)
                places = {_in_sql(name): found.get(name) for name in names}
                load_csv(db, part, file, layout, places, self.skips)
                parts.append(f"SELECT * REPLACE (seq + {number << PART_BITS} AS seq) FROM {part}")
            db.view(self.name, " UNION ALL ".join(parts))
        return present

    def _as_text(self, column: str, kind: str | None) -> str:
        if kind is None:
            return "CAST(NULL AS STRING)"
        value = self.db.quoted(column)
        if kind.endswith("]") or kind.startswith(("array", "map", "struct")):
            return f"CAST(to_json({value}) AS STRING)"
        text = f"CAST({value} AS STRING)"
        if kind in ("double", "float"):
            # A data frame turns whole-number ids into floats as soon as one is missing.
            whole = f"try_cast({value} AS BIGINT)"
            text = f"if({whole} = {value}, CAST({whole} AS STRING), nullif({text}, 'NaN'))"
        return f"nullif({text}, '')"


def _match(
    header: Sequence[str], names: Names, needed: Sequence[str], mapped: Mapping[str, str], file: str
) -> Places:
    keys = [column_key(name) for name in header]
    taken = set(map(column_key, mapped.values()))
    found = {}
    for name, others in names.items():
        options = [mapped[name]] if name in mapped else [name, *others]
        for key in map(column_key, options):
            if keys.count(key) > 1:
                raise InputError(f"{file} has two columns called {key!r}")
            if key in keys and (name in mapped or key not in taken):
                found[name] = keys.index(key)
                break
        else:
            if name in needed or name in mapped:
                raise InputError(
                    f"{file} has no column {options[0]!r}, only {list(header)[:30]}; "
                    f"name it with --column {name}=NAME"
                )
    return found


def _named(names: Names, cells: Mapping[str, str]) -> str:
    return ", ".join(
        f"{cells.get(name, 'CAST(NULL AS STRING)')} AS {_in_sql(name)}" for name in names
    )


def _in_sql(name: str) -> str:
    return "who" if name == "user" else name  # `user` is a function in SQL
