"""Times every feature, each beside a peer or a stated baseline, and prints one table.

python -m benchmarks [MODULE ...]
"""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import print_timings

if __name__ == "__main__":
    files = sorted(Path(__file__).parent.glob("speed/[a-z]*.py"))
    names = sys.argv[1:] or [file.stem for file in files if "\ndef timings(" in file.read_text()]
    print_timings(
        row for name in names for row in import_module(f"benchmarks.speed.{name}").timings()
    )
