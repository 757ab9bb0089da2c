"""The token that the service makes for itself when none is set."""

import os
import secrets
from pathlib import Path

from interleave.errors import InputError
from interleave.service.access import TOKEN_VARIABLE
from interleave.stores.store import MEMORY, is_url


def token_path(config: Path, store: str) -> Path:
    return Path(f"{config if is_url(store) or store == MEMORY else store}.token")


def keep_token(path: Path) -> str:
    """Reads the token, or makes one. Only the file's owner may read it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, encoding="utf-8-sig") as file:
            if os.fstat(descriptor).st_mode & 0o077:
                os.fchmod(descriptor, 0o600)
            token = file.read().strip()
        if not token:
            path.write_text(f"{(token := secrets.token_hex(32))}\n")
    except (OSError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot keep a token in {path}: {reason}; set {TOKEN_VARIABLE}") from None
    return token
