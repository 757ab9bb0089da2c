"""The token that carries a choice from `select` to `interleave`."""

import base64

import msgspec
from msgspec import Struct

from interleave.errors import InputError
from interleave.stores.state import Assignment


class Ticket(Struct, array_like=True):
    key: str | None
    assignment: Assignment
    enrolled: bool

    def token(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode()

    @classmethod
    def read(cls, token: str) -> "Ticket":
        try:
            return msgspec.msgpack.decode(base64.urlsafe_b64decode(token), type=cls)
        except (ValueError, TypeError, msgspec.DecodeError):
            raise InputError("selection: pass it just as select returned it") from None
