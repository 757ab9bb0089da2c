"""Opens the rankers of an experiment whose rankers are patches."""

from collections.abc import Mapping
from typing import Any

from interleave.engines.base import Rankers
from interleave.engines.endpoint.elastic.patches import ElasticPatches
from interleave.engines.endpoint.patches import Patches, Spec, fingerprints
from interleave.engines.endpoint.solr.patches import SolrPatches
from interleave.engines.placeholders import placeholders_in
from interleave.engines.ranker_specs import read_specs
from interleave.engines.registry import EngineConfig, UnopenedRankers
from interleave.engines.remote import RemoteRankers
from interleave.errors import InputError

_KINDS: dict[str, type[Patches]] = {
    "elasticsearch": ElasticPatches,
    "opensearch": ElasticPatches,
    "solr": SolrPatches,
}


class PatchRankers(RemoteRankers):
    def __init__(self, patches: Patches) -> None:
        super().__init__(patches, patches.server)
        self.patches = patches


def patch_rankers(
    engine: Any, table: Mapping[str, Any], where: str, control: str | None
) -> Rankers:
    """`engine` is open, or an EngineConfig."""
    kind = engine.settings.kind
    if kind not in _KINDS:
        raise InputError(f"{where}: a `patch` needs an engine of the kind {', '.join(_KINDS)}")
    for name, spec in table["rankers"].items():
        if not isinstance(spec, dict) or "patch" not in spec:
            raise InputError(
                f"{where}.rankers.{name}: where one ranker is a `patch`, all are; "
                "`patch = {}` is the caller's request as it is"
            )
        for placeholder in placeholders_in(spec["patch"]):
            if placeholder.startswith(("params.", "context.")):
                raise InputError(
                    f"{where}.rankers.{name}.patch: a caller's own request has no {placeholder}"
                )
    specs = read_specs(table, where, control, Spec)
    if specs.filter or specs.aggs:
        raise InputError(f"{where}: with patches, `filter` and `aggs` are the caller's to send")
    if isinstance(engine, EngineConfig):
        return UnopenedRankers(fingerprints(specs, engine.settings.index))
    return PatchRankers(_KINDS[kind](specs, engine.settings, engine.server))
