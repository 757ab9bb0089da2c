"""Compiles plain functions, with all that they call, and keeps the machine code on disk."""

import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from interleave.simulation.inlining import CalleeCompiler, OutermostCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime nothing can be allocated, and no call has to count references to its
# arrays, which would take longer than a whole duel.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}

_MOST_KEPT = 200  # compiled functions in a cache folder; about every policy on every source
_KEPT_SECONDS = 30 * 86_400  # since its last use

_lock = threading.Lock()
_registered: set[FunctionType] = set()
_compiled: dict[str, Any] = {}


def compiled(function: F, *example: object) -> F:
    """`function` as machine code that runs without the GIL, for arguments like `example`.

    numba's own cache notices only edits to the outermost function's file. So the code is filed
    under a digest of every function, constant and field name that it was built from.
    """
    reached: set[FunctionType] = set()
    facts = [*_describe(function, reached), *map(_shape, example), repr(_OPTIONS)]
    digest = hashlib.sha256("\n".join(facts).encode()).hexdigest()[:24]
    with _lock:
        if digest not in _compiled:
            for callee in reached - _registered:
                register_jitable(forceinline=True, pipeline_class=CalleeCompiler, **_OPTIONS)(
                    callee
                )
                _registered.add(callee)
            _compiled[digest] = _build(cast(FunctionType, function), digest, example)
        return cast(F, _compiled[digest])


def _build(function: FunctionType, digest: str, example: tuple[object, ...]) -> Any:
    entry = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    entry.__qualname__ = f"compiled_{digest}"  # numba names its files after this
    dispatcher = numba.njit(nogil=True, pipeline_class=OutermostCompiler, **_OPTIONS)(entry)
    if numba.config.DISABLE_JIT:
        return dispatcher
    # numba would also key the cache on a pickle of the closure, which differs between processes.
    # The digest covers the closure, so the cache is set up for a namesake that has none.
    blank = (lambda: None).__code__.replace(co_filename=function.__code__.co_filename)
    dispatcher.py_func = FunctionType(blank, function.__globals__)
    dispatcher.py_func.__qualname__ = entry.__qualname__
    with suppress(RuntimeError):  # no folder can be written: compile in each process
        dispatcher.enable_caching()
    dispatcher.py_func = entry
    with suppress(OSError):  # a full disk loses only the saved copy
        dispatcher.compile(tuple(map(numba.typeof, example)))
    if folder := dispatcher.stats.cache_path:
        with suppress(OSError):  # another process may be pruning too
            _prune(Path(folder), digest)
    return dispatcher


def _prune(folder: Path, used: str) -> None:
    """Edits and upgrades leave old digests behind. An index file's time is its last use."""
    for index in folder.glob(f"*.compiled_{used}-*.nbi"):
        os.utime(index)
    uses = sorted((index.stat().st_mtime, index) for index in folder.glob("*.compiled_*.nbi"))
    for place, (last_use, index) in enumerate(uses):
        if place < len(uses) - _MOST_KEPT or last_use < time.time() - _KEPT_SECONDS:
            for file in (*folder.glob(f"{index.stem}.*.nbc"), index):
                file.unlink()


def _describe(value: object, reached: set[FunctionType]) -> Iterator[str]:
    """What the compiler would take from `value`, following functions to all that they name."""
    if isinstance(value, FunctionType) and not _in_library(value.__module__):
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in reached:
            reached.add(value)
            for part in (value.__code__, value.__defaults__, *_named_by(value)):
                yield from _describe(part, reached)
    elif isinstance(value, CodeType):
        yield f"{value.co_code!r} {value.co_names}"
        yield from _describe(value.co_consts, reached)
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for part in value:
            yield from _describe(part, reached)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes()!r}"
    elif isinstance(value, int | float | str | np.generic | None):
        yield repr(value)
    else:
        yield f"{getattr(value, '__name__', '')} {getattr(value, '_fields', '')}"


def _named_by(function: FunctionType) -> Iterator[object]:
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    names = list(_names(function.__code__))
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if isinstance(value, ModuleType) and not _in_library(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _shape(argument: object) -> str:
    if isinstance(argument, tuple):
        kind = type(argument)
        parts = ", ".join(map(_shape, argument))
        return f"{kind.__module__}.{kind.__name__}{getattr(kind, '_fields', '')}({parts})"
    return str(numba.typeof(argument))
