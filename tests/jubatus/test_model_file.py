import math
import os
import struct
import zlib

import msgpack
import pytest

from interleave import Bandit, InputError
from interleave.jubatus.model_file import load_model, save_model

CONFIG = '{"method": "ucb1", "parameter": {"assume_unrewarded": false}}'
SYSTEM = [1, 0, "bandit", "id", CONFIG]
USER = [1, [["b", "a"], {}, {"p": [2, {"a": [2, 1.5]}]}]]


def model(system=SYSTEM, user=USER, version=1, major=1):
    parts = [msgpack.packb(part, use_bin_type=False) for part in (system, user)]
    head = b"jubatus\0" + struct.pack(">QIII", version, major, 1, 1)
    tail = struct.pack(">QQ", *map(len, parts)) + b"".join(parts)
    return head + struct.pack(">I", zlib.crc32(head + tail)) + tail


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.jubatus"


@pytest.fixture
def bandit():
    bandit = Bandit.from_config(CONFIG)
    for arm in ("b", "gone", "a"):
        bandit.register_arm(arm)
    for arm, reward in (("a", 1.0), ("gone", 1.0), ("a", 0.5)):
        bandit.register_reward("p", arm, reward)
    bandit.delete_arm("gone")
    return bandit


def test_a_saved_file_has_the_layout_of_jubatus(path, bandit, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 0)
    save_model(path, "id", CONFIG, bandit.players)
    assert path.read_bytes() == model()


def test_a_player_is_the_sum_of_both_tables(path):
    mixed = {"p": [3, {"a": [1, 1.0], "b": [2, 0]}], "q": [0, {}]}
    path.write_bytes(model(user=[1, [["b", "a"], mixed, USER[1][2]]]))
    text, bandit = load_model(path, CONFIG.replace(" ", ""))
    assert text == CONFIG
    assert bandit.get_arm_info("p") == {"a": (3, 2.5), "b": (2, 0.0)}
    assert bandit.select_arm("q") == "b"
    assert bandit.reset("q")


def test_a_failed_save_keeps_the_earlier_file(path, bandit, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match="No space left"):
        save_model(path, "id", CONFIG, bandit.players)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"earlier"]


def with_arm(statistics, mixed=None):
    return model(
        user=[1, [["a"], {"p": [1, {"a": mixed}]} if mixed else {}, {"p": [1, {"a": statistics}]}]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "invalid file format"),
        (model(version=2), "invalid format version"),
        (model(major=0), "Jubatus 0.x"),
        (model()[:-3], "cannot read input file"),
        (model(system=[1, 0, "classifier", "id", CONFIG]), "server type mismatched:"),
        (model(system=[*SYSTEM[:4], CONFIG.replace("false", "true")]), "server config mismatched:"),
        (model(system=5), "system data is broken"),
        (model(user=[2, USER[1]]), "user data is broken"),
        (model(user=[1, [["a"], [], {}]]), "user data is broken"),
        (with_arm([1, math.nan]), "user data is broken"),
        (with_arm([-1, 0.0]), "user data is broken"),
        (with_arm([1, 1e308], mixed=[1, 1e308]), "user data is broken"),
    ],
    ids=range(12),
)
def test_a_bad_file_names_its_fault(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(path, CONFIG)


def test_damage_to_any_byte_is_noticed(path):
    sound = model()
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        with pytest.raises(InputError):
            load_model(path)
