"""The contenders. Each runs in a process of its own, which keeps one program ready at a time."""

import copy
import importlib
import inspect
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import programs
from benchmarks.ports import pythran_

SAMPLES = 200_000


@dataclass(frozen=True)
class Peer:
    """`build` gives a program's function, or None if there is no port; `place` copies an array to where it runs."""

    build: Callable[[Path], Callable[..., Any] | None]
    place: Callable[[Any], Any] = np.copy
    fetch: Callable[[Any], Any] = np.asarray
    wait: Callable[[Any], Any] = lambda result: None


def _port(module: str) -> Callable[[Path], Any]:
    return lambda path: getattr(importlib.import_module(f"benchmarks.ports.{module}"), path.stem, None)


def _jax_port(path: Path) -> Any:
    has_own = path.parent.parent.name == "first_sight" or path.parent.name == "cliffs"
    return _port(f"jax_{path.parent.name}" if has_own else "jax_")(path)


def _numba(path: Path, **options: Any) -> Any:
    import numba

    module: Any = programs.load(path)
    module.parallel_loop = numba.prange
    for name, function in list(vars(module).items()):
        if inspect.isfunction(function) and function.__module__ == module.__name__ and name != "inputs":
            setattr(module, name, numba.njit(function, parallel=name == "main", **options))
    return module.main


def _on_cupy(build: Callable[[Path], Any]) -> Peer:
    import cupy

    return Peer(build, cupy.asarray, cupy.asnumpy, lambda result: cupy.cuda.runtime.deviceSynchronize())


def _cupy(path: Path) -> Any:
    import cupy

    module: Any = programs.load(path)
    module.np = cupy
    return module.main if module.STYLE == "numpy" else None


def _jax(platform: str) -> Peer:
    os.environ.update(JAX_PLATFORMS=platform, JAX_ENABLE_X64="1", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    import jax

    return Peer(_jax_port, lambda a: jax.device_put(a.copy()), np.asarray, jax.block_until_ready)


def _torch() -> Peer:
    import torch

    place, fetch = (lambda a: torch.from_numpy(a).cuda()), (lambda t: t.cpu().numpy())
    return Peer(_port("torch_"), place, fetch, lambda result: torch.cuda.synchronize())


PEERS: dict[str, Callable[[], Peer]] = {
    "offload": lambda: Peer(lambda path: programs.load(path, compiled=True).main.on("cpu")),
    "numba": lambda: Peer(_numba),
    "numba fastmath": lambda: Peer(lambda path: _numba(path, fastmath=True)),
    "NumPy": lambda: Peer(lambda path: programs.load(path).main),
    "DaCe": lambda: Peer(_port("dace_")),
    "JAX": lambda: _jax("cpu"),
    "Pythran": lambda: Peer(pythran_.build),
    "offload cuda": lambda: _on_cupy(lambda path: programs.load(path, compiled=True).main.on("cuda")),
    "numba.cuda": lambda: _on_cupy(_port("numba_cuda")),
    "CuPy": lambda: _on_cupy(_cupy),
    "JAX cuda": lambda: _jax("cuda"),
    "torch.compile": _torch,
}

_ready: list[Any] = []


def _call() -> tuple[float, Any, list[Any]]:
    peer, function, pristine = _ready
    args = [peer.place(a) if isinstance(a, np.ndarray) else copy.deepcopy(a) for a in pristine]
    peer.wait(args)
    start = time.perf_counter()
    result = function(*args)
    peer.wait(result)
    return time.perf_counter() - start, result, args


def _arrays(peer: Peer, value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [array for item in value for array in _arrays(peer, item)]
    return [] if value is None else [np.asarray(value) if np.isscalar(value) else peer.fetch(value)]


def _give_up(*_: Any) -> None:
    raise TimeoutError("its first call took too long")


def prepare(name: str, path: Path, args: tuple[Any, ...], patience: int = 0) -> tuple[list[Any], list[Any], int] | None:
    """Compile and warm up. Gives evenly spaced samples of the results and of the arguments, and the results' bytes."""
    peer = PEERS[name]()
    _ready[:] = peer, peer.build(path), [np.load(a) if isinstance(a, Path) else a for a in args]
    if _ready[1] is None:
        return None
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(patience)
    try:
        _, result, given = _call()
    finally:
        signal.alarm(0)
    results, arguments = _arrays(peer, result), _arrays(peer, [a for a in given if hasattr(a, "shape")])
    sampled = ([a.ravel()[:: a.size // SAMPLES | 1].copy() for a in group] for group in (results, arguments))
    return next(sampled), next(sampled), sum(a.nbytes for a in results)


def fill_caches(names: tuple[str, ...], path: Path, size: str) -> None:
    for name in names:
        prepare(name, path, programs.load(path).inputs(size))


def best_time(calls: int) -> float:
    return min(_call()[0] for _ in range(calls))
