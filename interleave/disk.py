"""Makes what was written survive a power cut."""

import os
from pathlib import Path


def flush(path: Path) -> None:
    """A file's contents, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
