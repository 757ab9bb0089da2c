"""The `jubabandit` command, with the flags of the original."""

import argparse
import fcntl
import logging
import os
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path

from interleave.errors import InputError
from interleave.jubatus.model_file import load_model
from interleave.jubatus.rpc import Timeout, log, serve
from interleave.jubatus.service import VERSION, Service, Settings
from interleave.policies.plain.bandit import Bandit

_LOOPBACK = "127.0.0.1"
_MAX_CONFIG = 1 << 16  # characters
_STALLED = 10  # seconds
_SIOCGIFADDR = 0x8915  # asks Linux for an interface's IPv4 address
_CLUSTER_FLAGS = {
    "-z": "zookeeper",
    "-n": "name",
    "-x": "mixer",
    "-s": "interval_sec",
    "-i": "interval_count",
    "-Z": "zookeeper_timeout",
    "-I": "interconnect_timeout",
}
_NO_CLUSTER = (
    "jubabandit has no cluster mode. To share a bandit among servers, run an experiment with "
    'feedback = "reward" on a PostgreSQL store: see docs/bandits.md'
)


def main(arguments: list[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    flags = _parser().parse_args(arguments)
    try:
        _run(flags)
    except InputError as error:
        log.error("error: %s", error)
        sys.exit(2)


def _run(flags: argparse.Namespace) -> None:
    if flags.zookeeper:
        # Carrying on would leave each server of the cluster learning on its own.
        raise InputError(f"--zookeeper: {_NO_CLUSTER}")
    if ignored := [f"--{name}" for name in _CLUSTER_FLAGS.values() if getattr(flags, name)]:
        log.warning("ignoring %s: %s", ", ".join(ignored), _NO_CLUSTER)
    if flags.logdir or flags.log_config:
        log.warning("ignoring --logdir and --log_config: the log goes to standard error")
    config_text, bandit = _read_bandit(flags.configpath, flags.model_file)
    datadir = _datadir(flags.datadir)
    if flags.config_test:
        log.info("the config is valid")
        return
    address = flags.listen_addr or (_address_of(flags.listen_if) if flags.listen_if else _LOOPBACK)
    listener = _listen(address, flags.rpc_port)
    # Jubatus's clients never reconnect, so one that merely pauses is dropped only on request.
    timeout = Timeout(_STALLED, False) if flags.timeout is None else Timeout(flags.timeout, True)
    settings = Settings(
        address=address,
        port=flags.rpc_port,
        datadir=datadir,
        timeout=timeout.seconds,
        threads=flags.thread,
        configpath=str(flags.configpath.resolve()) if flags.configpath else "",
        logdir=flags.logdir,
        log_config=flags.log_config,
    )
    service = Service(config_text, bandit, settings)
    if flags.model_file:
        service.note_file("last_loaded", flags.model_file.resolve())
    log.info("listening on %s port %d; models go in %s", address, flags.rpc_port, datadir)
    if flags.daemon:
        _detach()
    serve(listener, service.call, timeout)


def _read_bandit(config_path: Path | None, model_path: Path | None) -> tuple[str, Bandit]:
    try:
        if model_path:
            return load_model(model_path)
        if config_path:
            with config_path.open(encoding="utf-8-sig", newline="") as file:
                text = file.read(_MAX_CONFIG + 1)
            if len(text) > _MAX_CONFIG:
                raise InputError(f"a config has at most {_MAX_CONFIG:,} characters")
            return text, Bandit.from_config(text)
    except UnicodeError:
        raise InputError(f"{config_path}: save the config as UTF-8") from None
    except OSError as error:
        raise InputError(f"{config_path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{model_path or config_path}: {error}") from None
    raise InputError("give a config with -f, or a saved model with -m")


def _datadir(given: Path | None) -> Path:
    """The default is the user's own, and is made by the first save."""
    if given is None:
        home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        return Path(home, "jubabandit").resolve()
    if not (given.is_dir() and os.access(given, os.W_OK | os.X_OK)):
        raise InputError(f"--datadir {given} is not a directory that you can write to")
    return given.resolve()


def _address_of(interface: str) -> str:
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", os.fsencode(interface)))
    except OSError as error:
        raise InputError(f"--listen_if {interface}: {error.strerror}") from None
    return socket.inet_ntoa(answer[20:24])


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {address} port {port}: {error}") from None


def _detach() -> None:
    if child := os.fork():
        log.info("running in the background as process %d", child)
        os._exit(0)
    os.setsid()
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)


def _whole(low: int, high: int = 2**31 - 1) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return integer


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jubabandit", description="A bandit server for Jubatus clients and configs."
    )
    add = parser.add_argument
    add("-f", "--configpath", type=Path, metavar="FILE", help="the config, in JSON")
    add("-m", "--model_file", type=Path, metavar="FILE", help="start from a saved model, not -f")
    add("-p", "--rpc-port", type=_whole(1, 65535), default=9199, metavar="PORT", help="(9199)")
    add("-b", "--listen_addr", metavar="ADDRESS", help=f"where to listen ({_LOOPBACK})")
    add("-B", "--listen_if", metavar="INTERFACE", help="without -b, listen on its IPv4 address")
    add("-d", "--datadir", type=Path, metavar="DIR", help="for models (~/.local/share/jubabandit)")
    add(
        *("-t", "--timeout"),
        type=_whole(0),
        metavar="SECONDS",
        help="close connections that are idle this long; 0 closes not even stalled ones",
    )
    add("-T", "--config_test", action="store_true", help="check the config and exit")
    add("-D", "--daemon", action="store_true", help="detach, and print the process id")
    add("-v", "--version", action="version", version=f"jubatus-{VERSION} (jubabandit)")
    add = parser.add_argument_group("without effect").add_argument
    add("-c", "--thread", type=_whole(1), default=2, metavar="N")
    add("-l", "--logdir", default="", metavar="DIR")
    add("-g", "--log_config", default="", metavar="FILE")
    add = parser.add_argument_group("cluster flags", _NO_CLUSTER).add_argument
    for short, name in _CLUSTER_FLAGS.items():
        add(short, f"--{name}", metavar="VALUE")
    return parser
