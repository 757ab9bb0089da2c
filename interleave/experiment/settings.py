"""The keys of an experiment, in a config file or as keyword arguments."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from interleave.errors import InputError, unknown
from interleave.evidence.events import LOG_VERSION, Guardrails, Setup, Tune
from interleave.evidence.registry import kind_of
from interleave.evidence.tuning import setting_names
from interleave.experiment.notifying.webhook import Notify
from interleave.merging.methods import DEFAULT_METHOD, METHODS, page_width
from interleave.statistics.knobs import Knob
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import RATING
from interleave.validation import convert

MAX_RANKERS = 200
MAX_NAME = 100
WIDE_POLICIES = "auto", "uniform"  # these fill a page with as many rankers as it takes

Share = Annotated[float, Meta(ge=0, le=1)]
Split = Annotated[float, Meta(gt=0, lt=1)]


class Settings(Rules, frozen=True, kw_only=True):
    control: str | None = None  # by default the first ranker
    method: str | None = None  # by default that of the run under way, or else the best
    rankers_per_page: int | None = None
    policy: str | None = None
    policy_parameters: dict[str, float] = {}
    traffic: Share = 1.0
    on_verdict: Literal["hold", "promote"] = "hold"
    guardrails: Guardrails = Guardrails()
    retention_days: Annotated[float, Meta(gt=0)] | None = None
    notify: Notify | None = None
    tune: Tune | None = None
    versions: dict[str, str | int] = {}  # for rankers whose definition is out of our sight

    @property
    def rules(self) -> Rules:
        return Rules(**{key: getattr(self, key) for key in Rules.__struct_fields__})

    @property
    def all_versions(self) -> Mapping[str, str | int]:
        """A tuned ranker is another once its knobs are."""
        if (tune := self.tune) is None:
            return self.versions
        parts = self.versions.get(tune.ranker, ""), tune.knobs, bool(tune.searches)
        return {**self.versions, tune.ranker: msgspec.json.encode(parts, order="sorted").decode()}

    def check(self, rankers: Sequence[str]) -> None:
        if not 1 <= len(rankers) <= MAX_RANKERS:
            raise InputError(f"rankers: give 1 to {MAX_RANKERS} of them, not {len(rankers)}")
        for name in rankers:
            check_name("rankers", name)
        if self.control is not None and self.control not in rankers:
            raise unknown("control", self.control, rankers)
        if self.retention_days and self.retention_days * 24 <= self.attribution_hours:
            raise InputError("retention_days must be longer than attribution_hours")
        if self.method is not None and self.method not in METHODS:
            raise unknown("method for live traffic:", self.method, METHODS)
        self._check_width()
        for name in self.versions.keys() - set(rankers):
            raise unknown("ranker in versions:", name, rankers)
        if self.tune:
            self._check_tune(self.tune, rankers)

    def _check_tune(self, tune: Tune, rankers: Sequence[str]) -> None:
        if tune.ranker not in rankers:
            raise unknown("ranker in tune:", tune.ranker, rankers)
        if tune.ranker == (self.control or rankers[0]):
            raise InputError(
                f"tune.ranker: {tune.ranker!r} is the control, which the tuned values must then "
                "beat; tune a copy of it under another name"
            )
        if not kind_of(self.feedback).interleaves or self.goal == RATING:
            raise InputError("tune: it learns from clicks or conversions, not ratings or rewards")
        for name in set(rankers).intersection(setting_names(tune.ranker, tune.settings_per_page)):
            raise InputError(f"rankers: {name!r} is the name of a setting of the tuned ranker")

    def _check_width(self) -> None:
        page_width(self.method or DEFAULT_METHOD, MAX_RANKERS, self.rankers_per_page)
        if (self.rankers_per_page or 2) == 2:
            return
        if not kind_of(self.feedback).interleaves:
            raise InputError(f"rankers_per_page: with {self.feedback!r} a page has one ranker")
        if self.policy not in (None, *WIDE_POLICIES):
            raise InputError(
                f"rankers_per_page: {self.policy!r} picks pairs; use the policy 'auto'"
            )

    def setup(self, definitions: Mapping[str, str], control: str) -> Setup:
        return Setup(
            version=LOG_VERSION,
            rules=self.rules,
            method=self.method or "",
            rankers_per_page=self.rankers_per_page,
            fingerprints=self._fingerprints(definitions),
            control=control,
            policy=self.policy or kind_of(self.feedback).default_policy,
            policy_parameters=self.policy_parameters,
            traffic=self.traffic,
            on_verdict=self.on_verdict,
            guardrails=self.guardrails,
            retention_days=self.retention_days,
            tune=self.tune,
        )

    def _fingerprints(self, definitions: Mapping[str, str]) -> dict[str, str]:
        """Per ranker, a digest of all that would make its old votes mean something else."""
        meaning = kind_of(self.feedback).meaning(self.rules)
        parts = {
            name: (definition, str(self.all_versions.get(name, "")), meaning)
            for name, definition in definitions.items()
        }
        return {
            name: blake2b(msgspec.json.encode(part), digest_size=5).hexdigest() if any(part) else ""
            for name, part in parts.items()
        }


def read_settings(given: Mapping[str, Any], where: str = "") -> Settings:
    """Reads each knob by itself first, as the error on a whole table would not name it."""
    match given.get("tune"):
        case {"knobs": Mapping() as knobs}:
            for name, knob in knobs.items():
                convert(knob, Knob, f"{where}.tune.knobs.{name}".lstrip("."))
    return convert(given, Settings, where)


def check_name(key: str, name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"{key}: a name is 1 to {MAX_NAME} printable characters, not {name!r:.60}")
