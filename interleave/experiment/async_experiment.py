"""An experiment for programs on asyncio."""

import inspect
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from functools import partial, wraps
from itertools import islice
from typing import Annotated, Any, Concatenate, ParamSpec, Self, TypeVar

from msgspec import Meta

from interleave.experiment.async_rankers import AsyncRankerFunction, AsyncRankers
from interleave.experiment.callers import Caller
from interleave.experiment.experiment import Experiment
from interleave.experiment.requests import SearchRequest, Selection, ServedPage, check_search
from interleave.validation import convert

P = ParamSpec("P")
T = TypeVar("T")

_Timeout: Any = Annotated[float, Meta(gt=0, le=600_000)]
_LINES_AT_ONCE = 500


def _awaited(
    method: Callable[Concatenate[Experiment, P], T],
) -> Callable[Concatenate["AsyncExperiment", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def awaited(self: "AsyncExperiment", /, *args: P.args, **options: P.kwargs) -> T:
        return await Caller().run(partial(method, self._experiment, *args, **options))

    return awaited


class AsyncExperiment:
    """As `Experiment`, with every method awaited. Any number of loops may share one.

    Rankers may be `async def` or plain. Those of a search run at the same time, and one that takes
    over `timeout_ms` has failed. Making the experiment opens its store, so do that at start-up.
    """

    def __init__(
        self,
        name: str,
        rankers: Mapping[str, AsyncRankerFunction] | Sequence[str],
        *,
        timeout_ms: float = 1000,
        **settings: Any,
    ) -> None:
        seconds = convert(timeout_ms, _Timeout, "timeout_ms") / 1000
        source = AsyncRankers(rankers, seconds) if isinstance(rankers, Mapping) else rankers
        self._experiment = Experiment(name, source, **settings)

    async def search(self, query: str, user: object = None, **options: Any) -> ServedPage:
        """Cancelling it cancels its rankers. The page is not logged, unless its commit began."""
        return await self._serve(self._experiment.answer, check_search(query, user, options))

    async def select(self, query: str, user: object = None, **options: Any) -> Selection:
        return await Caller().run(partial(self._experiment.select, query, user, **options))

    async def interleave(
        self,
        query: str,
        rankings: Mapping[str, Iterable[Any] | None],
        user: object = None,
        *,
        selection: Selection | str | None = None,
        **options: Any,
    ) -> ServedPage:
        merge = partial(self._experiment.merge, rankings=rankings, selection=selection)
        return await self._serve(merge, check_search(query, user, options))

    async def export(self) -> AsyncIterator[bytes]:
        """The log, for `async for`."""
        lines = await Caller().run(self._experiment.export)
        while some := await Caller().run(lambda: list(islice(lines, _LINES_AT_ONCE))):
            for line in some:
                yield line

    # Named for type checkers and editors; __getattr__ gives the rest.
    click = _awaited(Experiment.click)
    rate = _awaited(Experiment.rate)
    reward = _awaited(Experiment.reward)
    record = _awaited(Experiment.record)
    convert = _awaited(Experiment.convert)
    identify = _awaited(Experiment.identify)
    report = _awaited(Experiment.report)
    close = _awaited(Experiment.close)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._experiment, name)
        return (
            _awaited(getattr(Experiment, name)).__get__(self) if inspect.ismethod(found) else found
        )

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._experiment) if not name.startswith("_")]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"Async{self._experiment!r}"

    async def _serve(
        self, serve: Callable[[SearchRequest], ServedPage], request: SearchRequest
    ) -> ServedPage:
        request.abandoned = threading.Event()
        try:
            return await Caller().run(partial(serve, request))
        finally:
            request.abandoned.set()
