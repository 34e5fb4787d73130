"""`launch`: starting a function, or a block of a `@host` function, in the background."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from types import FunctionType, MethodType
from typing import Any, ParamSpec, TypeVar, cast, overload

from offload.errors import CompileError, Span
from offload.language.marks import Marked, Options, keyword
from offload.memory.resident import Resident
from offload.memory.streams import current_streams
from offload.runtime.calls.cores import cpu_pool
from offload.runtime.calls.options import options_of
from offload.runtime.calls.sections import Section
from offload.runtime.jobs import workers
from offload.runtime.jobs.declarations import host_footprint
from offload.runtime.jobs.workers import Job
from offload.runtime.ordering.footprints import everything_in
from offload.runtime.ordering.ledger import LEDGER
from offload.targets import load, require
from offload.targets.gpu.driver import DeviceTarget

P = ParamSpec("P")
R = TypeVar("R")

# One frame goes to a device while a second is worked on and a third comes back.
_JOBS_IN_A_PIPELINE = 3
_WITH_STREAMS = ("cuda", "opencl")


class LaunchBlock:
    """`launch(...)` without a function. `@host` takes its block out of the function, so this is never entered."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def __enter__(self) -> Job[None]:
        caller = sys._getframe(1)
        raise CompileError(
            "a `launch` block can only stand in a `@host` function whose source Python keeps",
            Span(caller.f_code.co_filename, caller.f_lineno),
            "put `@host` directly above the function's `def`, or move the block into a function and launch that",
        )

    def __exit__(self, *_: object) -> None:
        pass


@overload
def launch(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Job[R]: ...
@overload
def launch(**options: Any) -> LaunchBlock: ...
@keyword
def launch(*call: Any, **kwargs: Any) -> Any:
    """Start `function(*args, **kwargs)` in the background, after the earlier jobs with which it conflicts.

    A plain function is compiled as a section is; a `@host` function runs in the interpreter.
    Without a function, it marks a block of a `@host` function, and takes `task`'s keywords.

    Example:
        a = np.ones(8)
        launch(lambda a: a.fill(2), a)
        assert launch(lambda a: a.sum(), a).result() == 16
    """
    if not call:
        return LaunchBlock(options_of("launch", kwargs))
    function, args, kwargs = unwrapped(call[0], call[1:], kwargs)
    try:
        if isinstance(function, Marked) and function.kind == "host":
            return _launch_host(function, args, kwargs)
        return _launch_section(as_section(function), args, kwargs)
    except Exception as error:
        failure = functools.partial(_raise, error)
    return workers.start(_name(function), everything_in(args, kwargs), failure, workers.on_own_thread)


def unwrapped(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Sequence[Any], Any]:
    """The same call, with no bound method or partial in front of the function."""
    if isinstance(function, MethodType):
        return unwrapped(function.__func__, (function.__self__, *args), kwargs)
    if isinstance(function, functools.partial):
        return unwrapped(function.func, (*function.args, *args), {**function.keywords, **kwargs})
    if isinstance(function, Marked | FunctionType):
        return function, args, kwargs
    if callable(function) and isinstance(method := type(function).__call__, Marked | FunctionType):
        return method, (function, *args), kwargs
    raise TypeError(f"expected a section or a Python function, not {function!r}; wrap it in a `@host` function")


def as_section(function: Any) -> Section[..., Any]:
    if isinstance(function, Section):
        return function
    # Kept on the function, so that both are collected together. `functools.wraps` may have copied another's.
    known: Section[..., Any] | None = vars(function).get("__offload_section__")
    if known is None or known.function is not function:
        known = vars(function)["__offload_section__"] = Section(function, "section", Options())
    return known


def _name(function: Any) -> str:
    given = function.options.name if isinstance(function, Marked) else None
    return given or str(getattr(function, "__name__", function))


def _raise(error: Exception) -> None:
    raise error


def _launch_section(section: Section[..., R], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Job[R]:
    target, name = section.chosen_target(), _name(section)
    LEDGER.wait_for_fields(section, args, kwargs)
    if section.is_interpreted(target):
        # The interpreter reads globals as it goes, so only running now gives it those of the launch.
        footprint = section.footprint_in_python(args, kwargs)
        LEDGER.wait_turn(footprint)
        return workers.start(name, footprint, lambda: section.interpret(args, kwargs), workers.on_this_thread)
    specialisation, bound = section.prepare(target, arguments := section.flatten(*args, **kwargs))
    residents = [array for array in bound[1] if isinstance(array, Resident)]
    places = {*specialisation.targets, *(array.target for array in residents)}
    streams = [_background(device, residents) for device in _WITH_STREAMS if device in places]
    most = max(cpu_pool().threads, _JOBS_IN_A_PIPELINE if streams else 1)
    runner = workers.on_own_thread if specialisation.calls_the_user else functools.partial(workers.SEATS.run, most)

    def again() -> Any:
        """A job has the globals and fields of its launch, which may have changed since."""
        prepared = section.again(arguments)()
        return prepared if _is_alike(specialisation.bind(*arguments), bound) else None

    work = functools.partial(_within, streams, functools.partial(specialisation.serve, bound, again))
    return workers.start(name, specialisation.footprint(*bound), work, runner)


def _is_alike(now: Any, then: Any) -> bool:
    """Whether a binder took the same numbers twice, and the very same arrays and objects."""
    if not now or repr(now[0]) != repr(then[0]):
        return False
    return list(map(id, (*now[1], *now[2]))) == list(map(id, (*then[1], *then[2])))


def _background(device: str, residents: Sequence[Resident]) -> AbstractContextManager[None]:
    require(device)
    return cast(DeviceTarget, load(device)).background([array for array in residents if array.target == device])


def _within(streams: Sequence[AbstractContextManager[None]], work: Callable[[], R]) -> R:
    with ExitStack() as stack:
        for stream in streams:
            stack.enter_context(stream)
        return work()


def _launch_host(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Job[Any]:
    footprint = host_footprint(function, args, kwargs)
    on_gpu = any(isinstance(array, Resident) and array.target == "cuda" for array in footprint.reads.values())
    work = functools.partial(_within, [current_streams()] if on_gpu else [], lambda: function(*args, **kwargs))
    return workers.start(_name(function), footprint, work, workers.on_own_thread)
