"""`@host`: functions that stay in the interpreter."""

from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from offload.language.marks import Kind, Options
from offload.runtime.calls.options import options_of
from offload.runtime.calls.pickling import Portable
from offload.runtime.jobs.declarations import check_names
from offload.runtime.jobs.launch_blocks import with_blocks_launched

P = ParamSpec("P")
R = TypeVar("R")


class HostFunction(Portable, Generic[P, R]):
    def __init__(self, function: Callable[P, R], kind: Kind, options: Options) -> None:
        check_names(function, options)
        super().__init__(function, kind, options)
        self._run = with_blocks_launched(function) if isinstance(function, FunctionType) else function

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._run(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


@overload
def host(ins: Callable[P, R], /) -> HostFunction[P, R]: ...
@overload
def host(
    ins: Sequence[str] | None = None, outs: Sequence[str] | None = None, *, name: str | None = None
) -> Callable[[Callable[P, R]], HostFunction[P, R]]: ...
def host(ins: Any = None, outs: Sequence[str] | None = None, *, name: str | None = None) -> Any:
    """Mark ordinary Python that sections may call, and that may hold `launch` blocks.

    Example:
        @host
        def save(step, grid):
            np.save(f"step{step}.npy", grid)

        @section
        def simulate(grid, steps):
            for step in range(steps):
                grid *= 0.5
                save(step, grid)
    """
    if callable(ins):
        return HostFunction(ins, "host", Options())
    options = options_of("host", {"ins": ins, "outs": outs, "name": name})
    return lambda function: HostFunction(function, "host", options)
