import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest

from interleave.jubatus.command import main
from interleave.jubatus.rpc import MAX_MESSAGE
from testbed.commands import free_port
from tests.jubatus.servers import COMMAND, jubabandit, write_config
from tests.support import unavailable


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jubabandit")
    with jubabandit("-f", write_config(folder), "-d", folder, "-t", 0) as port:
        yield port


@pytest.fixture
def client(port, connect):
    client = connect(port)
    client.call("clear")
    return client


@pytest.mark.parametrize("assume_unrewarded", [False, True])
def test_the_real_client(assume_unrewarded, tmp_path):
    python = os.environ.get("JUBATUS_CLIENT_PYTHON")
    if not python:
        unavailable("run `.ci/jubatus-client DIR`, and set JUBATUS_CLIENT_PYTHON=DIR/bin/python")
    config = write_config(tmp_path, assume_unrewarded=assume_unrewarded)
    with jubabandit("-f", config, "-d", tmp_path) as port:
        script = Path(__file__).with_name("real_client.py")
        command = [python, "-I", script, str(port), str(assume_unrewarded), config]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "every method works\n", result.stderr


def test_replies_byte_for_byte_to_requests_that_come_a_byte_at_a_time(client):
    for request, reply in [
        (b"\x00\xacregister_arm\x92\xa4test\xa1a", "940100c0c3"),
        (b"\x01\xaaselect_arm\x92\xa4test\xa1p", "940101c0a161"),
        (b"\x02\xafregister_reward\x94\xa4test\xa1p\xa1a\xcb?\xf0" + bytes(6), "940102c0c3"),
        (b"\x03\xacget_arm_info\x92\xa4test\xa1p", "940103c081a1619201cb3ff0000000000000"),
        (b"\x07\xa6do_mix\x91\xa4test", "94010701a6646f5f6d6978"),
    ]:
        for byte in b"\x94\x00" + request:
            client.socket.send(bytes([byte]))
        assert client.socket.recv(100).hex() == reply


def test_strings_keep_their_bytes_in_the_old_encoding(client):
    name = b"\xff" * 40
    client.call("register_arm", name.decode(errors="surrogateescape"))
    client.call("register_reward", "\udcfe", name.decode(errors="surrogateescape"), 1)
    assert client.call("save", "bytes")[0] is None
    assert client.call("load", "bytes") == (None, True)
    client.socket.sendall(msgpack.packb([0, 1, "select_arm", ["", "p"]]))
    assert client.socket.recv(100) == b"\x94\x01\x01\xc0\xda\x00\x28" + name


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (["select_arm"], 2),
        (["select_arm", 5], 2),
        (["register_reward", "p", "a", "1"], 2),
        (["register_reward", "p", "a", True], 2),
        (["register_reward", "p", "a", float("nan")], "reward must be a finite number, not nan"),
        (["note_file", "last_saved", "x"], 1),
        (["save", ""], "empty id is not allowed"),
        (["save", "a/b"], "model ID contains invalid character"),
        (["load", "é"], "model ID contains invalid character"),
        (["save", "x" * 300], "cannot write output file: File name too long"),
        (["load", "absent"], "cannot open input file"),
    ],
)
def test_a_failed_call_changes_nothing_and_keeps_the_connection(client, call, error):
    client.call("register_arm", "a")
    assert client.call(*call)[0] == error
    assert client.call("get_arm_info", "p") == (None, {"a": [0, 0.0]})


@pytest.mark.parametrize(
    "message",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\xc1",
        msgpack.packb([0, 1, 2, []]),
        msgpack.packb([0, "id", "clear", [""]]),
        b"\x81\x80\x00",
        b"\x91" * 5000,
        b"\xdd\x7f\xff\xff\xff",
        msgpack.packb([0, 1, "register_arm", ["", "x" * MAX_MESSAGE]]),
        msgpack.packb([0, 1, "register_arm", ["", "x" * 3 * MAX_MESSAGE]]),
        msgpack.packb([0, 1, "clear", ["", [[["x" * 9] * 64] * 64] * 64]]),
    ],
    ids=range(10),
)
def test_a_bad_message_ends_only_its_own_connection(client, port, connect, message):
    client.call("register_arm", "a")
    other = connect(port)
    other.socket.sendall(message + msgpack.packb([0, 2, "clear", [""]]))
    assert other.read()[2].startswith("bad message: ")
    assert other.read() is None
    assert client.call("get_arm_info", "p") == (None, {"a": [0, 0.0]})


def test_a_client_that_reads_late_holds_nobody_up_and_loses_nothing(client, port, connect):
    client.call("register_arm", "x" * 100_000)
    slow = connect(port)
    slow.socket.sendall(
        b"".join(msgpack.packb([0, i, "select_arm", ["", "p"]]) for i in range(300))
    )
    slow.socket.shutdown(socket.SHUT_WR)
    assert client.call("reset", "p") == (None, False)
    assert [slow.read()[1] for _ in range(300)] == list(range(300))


def test_a_notification_is_carried_out_without_a_reply(client):
    client.socket.sendall(msgpack.packb([2, "register_arm", ["", "a"]]))
    assert client.call("select_arm", "p") == (None, "a")


def test_status_counts_the_calls_that_may_write(client, port):
    before = client.call("get_status")[1][f"127.0.0.1_{port}"]
    client.call("select_arm", "p")
    client.call("get_arm_info", "p")
    after = client.call("get_status")[1][f"127.0.0.1_{port}"]
    assert int(after["update_count"]) == int(before["update_count"]) + 1
    assert " ".join(after) == (
        "clock_time start_time uptime VIRT RSS SHR timeout threadnum datadir is_standalone VERSION "
        "PROGNAME type logdir log_config configpath pid user update_count last_saved "
        "last_saved_path last_loaded last_loaded_path"
    )


def test_a_damaged_model_leaves_the_state_alone(client):
    client.call("register_arm", "a")
    (path,) = map(Path, client.call("save", "damaged")[1].values())
    client.call("register_reward", "p", "a", 1.0)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    assert client.call("load", "damaged")[0].startswith("invalid crc32 checksum:")
    assert client.call("get_arm_info", "p") == (None, {"a": [1, 1.0]})


def test_models_go_to_a_private_folder_and_can_start_a_server(tmp_path, connect):
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_DATA_HOME": ""}
    config = write_config(tmp_path, "exp3", gamma=0.5)
    with jubabandit("-f", config, "-n", "old-cluster", env=environment) as port:
        client = connect(port)
        client.call("register_arm", "a")
        client.call("register_reward", "p", "a", 1.0)
        (path,) = map(Path, client.call("save", "x")[1].values())
    assert path.parent == tmp_path.resolve() / ".local/share/jubabandit"
    assert path.parent.stat().st_mode & 0o077 == 0
    flags = ["-m", path, "-f", write_config(tmp_path), "-t", 1, "-B", "lo"]
    with jubabandit(*flags, env=environment) as port:
        client = connect(port)
        assert "exp3" in client.call("get_config")[1]
        assert client.call("get_arm_info", "p") == (None, {"a": [1, 0.5]})
        assert client.read() is None  # idle for a second


def test_by_default_a_client_may_pause_between_calls_but_not_within_one(tmp_path, connect):
    hasty = "from interleave.jubatus import command; command._STALLED = 1; command.main()"
    with jubabandit("-f", write_config(tmp_path), command=[sys.executable, "-c", hasty]) as port:
        pausing = connect(port)
        pausing.call("register_arm", "a")
        stalled = connect(port)
        stalled.socket.sendall(b"\x94\x00")
        assert stalled.read() is None
        assert pausing.call("select_arm", "p") == (None, "a")


def test_a_daemon_is_listening_when_the_command_returns(tmp_path, connect):
    port = free_port()
    command = [*COMMAND, "-f", write_config(tmp_path), "-d", ".", "-p", str(port), "-D"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    try:
        (path,) = connect(port).call("save", "x")[1].values()
        assert Path(path).parent == tmp_path.resolve()
    finally:
        os.kill(int(result.stderr.split()[-1]), signal.SIGTERM)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give a config with -f"),
        (["-f", "absent.json"], "absent.json: No such file"),
        (["-f", "broken.json"], "broken.json: syntax error"),
        (["-m", "broken.json"], "broken.json: invalid file format"),
        (["-f", "config.json", "-d", "absent"], "not a directory that you can write to"),
        (["-f", "config.json", "-z", "localhost:2181"], "on a PostgreSQL store"),
        (["-f", "config.json", "-B", "absent0"], "--listen_if absent0"),
        (["-f", "config.json", "-p", "{port}"], "cannot listen on 127.0.0.1"),
    ],
)
def test_a_bad_start_names_its_cause(flags, message, port, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path)
    Path("broken.json").write_text('{"method": ')
    with pytest.raises(SystemExit, match="2"):
        main([flag.format(port=port) for flag in flags])
    assert message in caplog.text


def test_config_test_and_version_only_print(tmp_path, caplog, capsys):
    main(["-T", "-f", str(write_config(tmp_path)), "--mixer", "linear_mixer"])
    assert "ignoring --mixer" in caplog.text
    assert "PostgreSQL" in caplog.text
    assert "the config is valid" in caplog.text
    with pytest.raises(SystemExit, match="0"):
        main(["-v"])
    assert capsys.readouterr().out == "jubatus-1.1.1 (jubabandit)\n"
