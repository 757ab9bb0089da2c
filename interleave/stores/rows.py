"""How an event is kept as a row of the log, and the keys that it is found by."""

import threading
import zlib
from functools import lru_cache
from typing import NamedTuple

import msgspec
import zstandard

from interleave.evidence.events import Control, Event, FollowUp, Search
from interleave.evidence.fold import user_digest
from interleave.evidence.registry import LogEvent
from interleave.statistics.calendar import microseconds

# Rows are compressed against this text. It is part of format 2: never change a byte of it.
_USUAL_TEXT = (
    b'{"type":"assignment","time":"{"type":"page","time":"{"type":"shown","time":"'
    b'{"type":"rating","time":"","score":{"type":"reward","time":"","value":"run":2,'
    b'"segment":"","offset":10,"chances":{"baseline":0."degraded":["short":["fingerprints":{"'
    b'"credit":[[0,0],["knobs":{"milliseconds":{"method":"competitive-blocks"team-draft"'
    b'{"type":"click","time":"2027-01-01T","experiment":"","search":"","doc":"","action":"purchase"}'
    b'{"type":"search","time":"2027-10-10T","experiment":"","id":"","version":2,"user":"","query":"'
    b'","method":"competitive-pairs","rankers":["","docs":["","teams":[null,null,"],'
    b'"weights":[0.0,0.0,0.35,0.35,],"rankings":{"]},"chance":1.0,"baseline":0.0,"seed":'
    b',"rules":{"feedback":"clicks","goal":"click","alpha":0.05,"min_effect":0.03,"voter":"user",'
    b'"attribution_hours":24.0,"scale":[1,2,3,4,5],"reward_range":[0.0,1.0],"min_days":7.0}}'
)
_DICTIONARY = zstandard.ZstdCompressionDict(_USUAL_TEXT, zstandard.DICT_TYPE_RAWCONTENT)
_CHECK_BITS = 19
REQUEST_BYTES = 6  # of the digest of a query and its params

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(LogEvent).decode


class _Codec(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(1, _DICTIONARY).compress
        self.decompress = zstandard.ZstdDecompressor(_DICTIONARY).decompress


_codec = _Codec()


class Row(NamedTuple):
    position: int  # in its experiment's log, from 1; only dropped events leave gaps
    time: int  # in microseconds since 1970
    type: str
    search: int | None  # the `search_key`; none for a control or a setup
    request: bytes | None  # a digest of the user, then of what they asked
    body: bytes


def to_row(position: int, event: Event, request: bytes | None = None) -> Row:
    search = None
    if isinstance(event, Search):
        search = search_key(event.id)
    elif isinstance(event, FollowUp):
        search = search_key(event.search)
    elif isinstance(event, Control) and event.user:
        request = user_digest(event.user)
    tag = str(event.__struct_config__.tag)
    return Row(position, microseconds(event.time), tag, search, request, pack(event))


def pack(event: Event) -> bytes:
    return _codec.compress(_encode(event))


def unpack(body: bytes) -> Event:
    event: Event = _decode(_codec.decompress(body))
    return event


def as_line(body: bytes) -> bytes:
    return _codec.decompress(body) + b"\n"


@lru_cache(maxsize=4096)
def search_key(search: str) -> int:
    """A short key that few ids share. Ours begin with the time, which keeps new rows together."""
    check = zlib.crc32(search.encode())
    try:
        return abs(int(search[:11], 16)) << _CHECK_BITS | check % (1 << _CHECK_BITS)
    except ValueError:
        return check
