"""Saves and loads a bandit in the layout of a Jubatus model file."""

import os
import struct
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgpack
import msgspec

from interleave.disk import flush
from interleave.errors import InputError
from interleave.policies.plain.bandit import Bandit
from interleave.policies.plain.config import Config, read_config
from interleave.policies.plain.players import MAX_ARMS, Players, check_name
from interleave.validation import convert

JUBATUS_VERSION = (1, 1, 1)  # the release whose behaviour this follows
# Old peers know neither str8 nor bin, and their strings may hold any bytes.
PACKING: dict[str, Any] = {"use_bin_type": False, "unicode_errors": "surrogateescape"}
UNPACKING: dict[str, Any] = {"unicode_errors": "surrogateescape", "use_list": False}

_MAGIC = b"jubatus\0"
_FORMAT = 1  # of the file, and of each of its two parts
_HEADER = struct.Struct(">8sQ4I2Q")  # magic, format, version, checksum, the sizes of the parts
_CHECKSUM = slice(28, 32)

_Trials = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Weight = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]  # not NaN
_DAMAGE = (msgpack.UnpackException, ValueError, TypeError)


class _System(NamedTuple):
    version: int
    time: int
    server_type: str
    model_id: str
    config: str


class _Statistics(msgspec.Struct, array_like=True):
    total: int
    history: dict[str, tuple[_Trials, _Weight]]


def save_model(path: Path, model_id: str, config_text: str, players: Players) -> None:
    """Replaces the file in one step, so that a crash leaves the earlier model whole."""
    system = msgpack.packb([_FORMAT, int(time.time()), "bandit", model_id, config_text], **PACKING)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
            draft = Path(folder, "model")
            with draft.open("w+b") as file:
                _write(file, system, players)
            draft.replace(path)
        flush(path.parent)
    except OSError as error:
        raise InputError(f"cannot write output file: {error.strerror}") from None


def load_model(path: Path, expected_config: str | None = None) -> tuple[str, Bandit]:
    """The config text and the bandit that a file holds."""
    try:
        with path.open("rb") as file:
            config_text = _read_config_text(file)
            config = read_config(config_text)
            if expected_config is not None and config != read_config(expected_config):
                raise InputError(
                    f"server config mismatched: {config_text}, expected {expected_config}"
                )
            return config_text, _read_bandit(file, config)
    except OSError:
        raise InputError("cannot open input file") from None


def _write(file: BinaryIO, system: bytes, players: Players) -> None:
    file.write(bytes(_HEADER.size) + system)
    file.writelines(_pack_players(players))
    user_size = file.tell() - _HEADER.size - len(system)
    file.seek(0)
    file.write(_HEADER.pack(_MAGIC, _FORMAT, *JUBATUS_VERSION, 0, len(system), user_size))
    checksum = _checksum(file)
    file.seek(_CHECKSUM.start)
    file.write(checksum.to_bytes(4, "big"))
    file.flush()
    os.fsync(file.fileno())


def _pack_players(players: Players) -> Iterator[bytes]:
    packer = msgpack.Packer(**PACKING)
    yield packer.pack_array_header(2) + packer.pack(_FORMAT)
    # A cluster keeps what it has shared in the first table; a lone server has only the second.
    yield packer.pack_array_header(3) + packer.pack(players.arms) + packer.pack({})
    yield packer.pack_map_header(len(players))
    for name, history in players.histories():
        total = sum([trials for trials, _ in history.values()])
        yield packer.pack(name) + packer.pack((total, history))


def _read_config_text(file: BinaryIO) -> str:
    """Checks the header and the system part, and leaves the file at the user part."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise InputError("invalid file format")
    _, version, major, _, _, checksum, system_size, user_size = _HEADER.unpack(header)
    if version != _FORMAT:
        raise InputError(f"invalid format version: {version}, expected {_FORMAT}")
    if major != JUBATUS_VERSION[0]:
        raise InputError(f"cannot load a model file of Jubatus {major}.x")
    if (size := file.seek(0, os.SEEK_END)) != (whole := _HEADER.size + system_size + user_size):
        raise InputError(f"cannot read input file: it has {size} bytes, expected {whole}")
    if (actual := _checksum(file)) != checksum:
        raise InputError(f"invalid crc32 checksum: {actual:x}, expected {checksum:x}")
    file.seek(_HEADER.size)
    try:
        system = convert(msgpack.unpackb(file.read(system_size), **UNPACKING), _System)
    except _DAMAGE:
        raise InputError("system data is broken") from None
    if system.version != _FORMAT:
        raise InputError(f"invalid system data version: {system.version}, expected {_FORMAT}")
    if system.server_type != "bandit":
        raise InputError(f"server type mismatched: {system.server_type}, expected bandit")
    return system.config


def _read_bandit(file: BinaryIO, config: Config) -> Bandit:
    """Reads one player at a time: all at once would take ten times the file's size."""
    reader = msgpack.Unpacker(file, max_array_len=MAX_ARMS, **UNPACKING)
    bandit = Bandit(config)
    try:
        outline = reader.read_array_header(), reader.unpack(), reader.read_array_header()
        if outline != (2, _FORMAT, 3):
            raise ValueError("it is not a bandit of a known version")
        for arm in convert(reader.unpack(), list[str], "arms"):
            bandit.register_arm(arm)
        for _table in range(2):
            for _player in range(reader.read_map_header()):
                check_name("player", name := reader.unpack())
                bandit.players.remember(name, convert(reader.unpack(), _Statistics, name).history)
    except _DAMAGE as error:
        raise InputError(f"user data is broken: {error}") from None
    return bandit


def _checksum(file: BinaryIO) -> int:
    """Of the whole file, less the place of the checksum itself."""
    file.seek(0)
    checksum = zlib.crc32(file.read(_CHECKSUM.start))
    file.seek(_CHECKSUM.stop)
    while piece := file.read(1 << 20):
        checksum = zlib.crc32(piece, checksum)
    return checksum
