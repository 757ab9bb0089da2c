"""How an event is kept as a row of the log, and the keys that it is found by."""

import base64
import threading
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import zstandard

from interleave.evidence.events import Control, Event, FollowUp, Search, user_digest
from interleave.evidence.registry import LogEvent
from interleave.statistics.calendar import microseconds

# Rows are compressed against a dictionary of these two parts. It belongs to format 2: never change
# a byte of it. The code tables are those that zstd trained on generated searches and clicks; a
# row that uses them need not carry or compute its own.
_CODE_TABLES = base64.b64decode(
    "N6Qw7E75WwYmENCSpAP//////wNPYT/H/sT3UkoJ+E8B7JCUpEwppURbGun/KgKDAwAoHIZD4+TCAwAABOBBi4+RCpSL"
    "DAiQw+KgOBAOA8VgMSgQBgIAwGAADC4vKAEDaMAAAAAAFPRxYRAOjEKiEISBMBImAYBGsQBSFQAAAQAAAAQAAAAIAAAA"
)
_USUAL_TEXT = (
    b'{"type":"assignment","time":"{"type":"page","time":"{"type":"shown","time":"'
    b'{"type":"rating","time":"","score":{"type":"reward","time":"","value":"run":2,'
    b'"segment":"","offset":10,"chances":{"baseline":0."degraded":["short":["fingerprints":{"'
    b'"credit":[[0,0],["knobs":{"milliseconds":{"method":"competitive-pairs"team-draft"'
    b'{"type":"conversion","time":"","user":"","doc":"","action":"purchase","value":"id":"order-'
    b'{"type":"click","time":"2027-01-01T1Z","experiment":"","search":"1a","doc":"'
    b'{"type":"search","time":"2027-10-10T","experiment":"","id":"","version":2,"user":"","query":"'
    b'","method":"competitive-blocks","rankers":["","docs":["","teams":[null,null,"],"weights":['
    b'0.0,0.0,0.7,0.7,0.409,0.409,0.382,0.382,0.239,0.238,0.075,0.074],"coins":[-1],"rankings":{"'
    b'"]},"chance":1.0,"baseline":0.0,"seed":'
    b',"rules":{"feedback":"clicks","goal":"click","alpha":0.05,"min_effect":0.03,"voter":"user",'
    b'"attribution_hours":24.0,"scale":[1,2,3,4,5],"reward_range":[0.0,1.0],"min_days":7.0,'
    b'"weigh_by":"count"}}'
)
_DICTIONARY = zstandard.ZstdCompressionDict(_CODE_TABLES + _USUAL_TEXT)
_BARE = zstandard.FORMAT_ZSTD1_MAGICLESS
_PACKING = zstandard.ZstdCompressionParameters.from_level(
    1, source_size=1500, dict_size=len(_DICTIONARY), format=_BARE, write_dict_id=0, min_match=6
)
_CHECK_BITS = 19
REQUEST_BYTES = 6  # of the digest of a query and its params

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(LogEvent).decode


class _Codec(threading.local):
    def __init__(self) -> None:
        packer = zstandard.ZstdCompressor(dict_data=_DICTIONARY, compression_params=_PACKING)
        self.compress, self.compress_all = packer.compress, packer.multi_compress_to_buffer
        self.decompress = zstandard.ZstdDecompressor(_DICTIONARY, format=_BARE).decompress


_codec = _Codec()


class Row(NamedTuple):
    position: int  # in its experiment's log, from 1; only dropped events leave gaps
    time: int  # in microseconds since 1970
    type: str
    search: int | None  # the `search_key`; none for a control or a setup
    request: bytes | None  # a digest of the user, then of what they asked
    body: bytes


Entry = tuple[int, Event, bytes | None]  # a position, its event, and the request that it answered


def to_row(position: int, event: Event, request: bytes | None = None) -> Row:
    return _row(position, event, request, _codec.compress(_encode(event)))


def to_rows(entries: Sequence[Entry]) -> list[Row]:
    """Each call to zstd hands the GIL to another thread, so many rows share one."""
    if len(entries) < 3:
        return [to_row(*entry) for entry in entries]
    bodies = _codec.compress_all([_encode(event) for _, event, _ in entries])
    return [_row(*entry, bodies[at].tobytes()) for at, entry in enumerate(entries)]


def _row(position: int, event: Event, request: bytes | None, body: bytes) -> Row:
    search = None
    if isinstance(event, Search):
        search = search_key(event.id)
    elif isinstance(event, FollowUp):
        search = search_key(event.search)
    elif isinstance(event, Control) and event.user:
        request = user_digest(event.user)
    tag = str(event.__struct_config__.tag)
    return Row(position, microseconds(event.time), tag, search, request, body)


def unpack(body: bytes) -> Event:
    event: Event = _decode(_codec.decompress(body))
    return event


def as_lines(bodies: Iterable[tuple[bytes]]) -> list[bytes]:
    decompress = _codec.decompress
    return [decompress(body) + b"\n" for (body,) in bodies]


@lru_cache(maxsize=4096)
def search_key(search: str) -> int:
    """A short key that few ids share. Ours begin with the time, which keeps new rows together."""
    check = zlib.crc32(search.encode())
    try:
        return abs(int(search[:11], 16)) << _CHECK_BITS | check % (1 << _CHECK_BITS)
    except ValueError:
        return check
