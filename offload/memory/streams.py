"""Carrying CuPy's and PyTorch's current CUDA streams, which belong to a thread, over to another thread."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


def current_streams() -> AbstractContextManager[None]:
    """For another thread to enter. It then works on this one's streams, and leaves once that work is done."""
    scopes, streams = list[Any](), list[Any]()
    if cupy := sys.modules.get("cupy"):
        streams.append(cupy.cuda.get_current_stream())
        scopes += cupy.cuda.Device(), streams[-1]
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.append(torch.cuda.current_stream())
        scopes += torch.cuda.device(streams[-1].device), torch.cuda.stream(streams[-1])
    return _entered(scopes, streams)


@contextmanager
def _entered(scopes: Sequence[AbstractContextManager[Any]], streams: Sequence[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for scope in scopes:
            stack.enter_context(scope)
        for stream in streams:
            stack.callback(stream.synchronize)
        yield
