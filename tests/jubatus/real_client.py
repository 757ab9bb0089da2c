"""Calls every method through the real Jubatus client. It runs in that client's environment."""

import sys
from pathlib import Path

import jubatus
from jubatus.common.client import UnknownMethod
from msgpackrpc.error import RPCError

port, assume_unrewarded, config = int(sys.argv[1]), sys.argv[2] == "True", Path(sys.argv[3])
client = jubatus.Bandit("127.0.0.1", port, "test", 30)


def statistics(player="p"):
    return {arm: (i.trial_count, i.weight) for arm, i in client.get_arm_info(player).items()}


def failure(kind, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        return error.args
    raise AssertionError(f"{call.__name__} did not fail")


assert failure(RPCError, client.select_arm, "p") == (b"arm is not registered",)
assert client.register_arm("a") is True
assert client.register_arm("a") is False
assert [client.select_arm("p"), client.select_arm("p")] == ["a", "a"]
assert client.register_arm("腕" * 40) is True
assert statistics() == {"a": (2 if assume_unrewarded else 0, 0.0), "腕" * 40: (0, 0.0)}
assert client.register_reward("p", "a", 1.0) is True
learned = statistics()
assert learned["a"] == (2 if assume_unrewarded else 1, 1.0)
assert statistics("stranger")["a"] == (0, 0.0)
assert failure(RPCError, client.register_reward, "p", "x", 1.0) == (b"arm_id is not registered: x",)

((server, path),) = client.save("model").items()
assert server == f"127.0.0.1_{port}"
assert Path(path) == config.parent.resolve() / f"{server}_bandit_model.jubatus"
assert [client.reset("p"), client.reset("p")] == [True, False]
assert [client.delete_arm("a"), client.delete_arm("a")] == [True, False]
assert client.clear() is True
assert statistics() == {}
assert client.load("model") is True
assert statistics() == learned

assert client.get_config() == config.read_text()
status = client.get_status()[server]
assert (status["type"], status["last_loaded_path"]) == ("bandit", path)
failure(UnknownMethod, client.do_mix)
failure(UnknownMethod, client.get_proxy_status)
print("every method works")
