"""Opens an interleaved log of any format."""

from interleave.errors import InputError
from interleave.offline.readers.event_log import EventLog
from interleave.offline.readers.flat_log import FlatLog
from interleave.offline.readers.flat_rows import load_flat
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.sources import LogInput, Reading
from interleave.offline.readers.ubi import load_ubi
from interleave.offline.sql.tally import BulkTally


def open_tally(source: LogInput, reading: Reading, scope: Scope) -> BulkTally:
    form = source.format(reading)
    if form == "events":
        return BulkTally(source.db, EventLog(source, scope, reading.no_team), scope, source.skips)
    if scope.experiment is not None or scope.run is not None:
        raise InputError("--experiment and --run are for logs of events, which name them")
    if form == "yandex":
        raise InputError("this layout has no teams; `interleave compare` reads plain click logs")
    if form == "flat":
        present = load_flat(source, reading, ("search", "doc", "ranker"))
    elif reading.team_field is None:
        raise InputError(
            "say where this UBI log keeps each result's team, as in --team-field "
            "event_attributes.object.search_config; `interleave compare` reads a log without teams"
        )
    else:
        present = load_ubi(source, reading.team_field)
    return BulkTally(source.db, FlatLog(source, reading, present), scope, source.skips)
