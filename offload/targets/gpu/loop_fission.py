"""A team shares out what a sequential loop does without its earlier iterations: see `transforms.fission`."""

from dataclasses import replace
from functools import partial

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_hot_bodies
from offload.ir.expr import Const, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import tuning
from offload.targets.gpu.cooperative_groups import shared_keys
from offload.targets.gpu.scans import scan_of
from offload.targets.gpu.survey import is_parallel
from offload.transforms.fission import Fission, in_chunks, parts_of
from offload.transforms.split_reduction import Values


def fission(loop: ir.Stmt, aliasing: Aliasing) -> Fission | None:
    if not isinstance(loop, ir.For) or loop.trips.high < tuning.SHORTEST_FISSION:
        return None
    found = parts_of(loop, aliasing)
    return found if found and sum(value.type.size for value in found.passed) <= tuning.MOST_PASSED_BYTES else None


def goes_deeper(parts: Fission, aliasing: Aliasing) -> bool:
    """Whether the part that runs in order holds a loop that is split in its turn, as in a sum over pairs."""
    return not effects(parts.serial).checks and any(fission(stmt, aliasing) for stmt in walk.statements(parts.serial))


class Chunks:
    """Rewrites the code of a team of `size` threads in a block of `threads`. `declared` goes to the kernel's top."""

    def __init__(self, size: int, threads: int, aliasing: Aliasing) -> None:
        self._size, self._threads, self._aliasing = size, threads, aliasing
        self._thread = Var("thread", Type.I64, 0, threads - 1)
        self._shared: dict[tuple[int, int, Type, int], ir.Array] = {}

    @property
    def declared(self) -> ir.Body:
        arrays = tuple(c.Declare(array, "shared") for array in self._shared.values())
        return (*arrays, c.Position(self._thread, "thread")) if arrays else ()

    def body(self, body: ir.Body, depth: int = 0) -> ir.Body:
        """So many loops round it are in the middle of their chunks."""
        return tuple(new for stmt in body for new in self._statement(stmt, depth))

    def _statement(self, stmt: ir.Stmt, depth: int) -> ir.Body:
        if is_parallel(stmt):
            return (stmt,)
        scan = scan_of(stmt, self._aliasing)
        if scan and (arrays := self._arrays(scan.loop.carried, 2 * self._size, depth)):
            return scan.shared(self._size, arrays[0], ops.floordiv(self._thread, self._size))
        if isinstance(stmt, ir.For) and (parts := fission(stmt, self._aliasing)):
            size = self._threads * sum(value.type.size for value in parts.passed)
            length = self._size * min(max(tuning.CHUNK_BYTES // size, 1), tuning.CHUNK_ITEMS)
            # The loop inside has most of the work, so this one leaves it most of the room.
            is_outer = goes_deeper(parts, self._aliasing)
            if arrays := self._arrays(tuple(parts.passed), tuning.WARP if is_outer else length, depth):
                serial = self.body(parts.serial, depth + 1) if is_outer else parts.serial
                row, unroll = ops.floordiv(self._thread, self._size), None if is_outer else 8
                return (in_chunks(stmt, replace(parts, serial=serial), arrays, row, unroll=unroll),)
        return (map_hot_bodies(stmt, partial(self.body, depth=depth)),)

    def _arrays(self, values: Values, length: int, depth: int) -> list[ir.Array]:
        """Loops of one depth run one after another, so they use the same ones. None if there is no room."""
        shared, keys = dict(self._shared), [(depth, *key) for key in shared_keys(values, length)]
        for key, value in zip(keys, values):
            shape = [Const(self._threads // self._size), Const(length)]
            shared.setdefault(key, ir.Array.fresh("passed", value.type.dtype, shape))
        if sum(array.size.high * array.unit for array in shared.values()) > tuning.MOST_CHUNK_BYTES:
            return []
        self._shared = shared
        return [shared[key] for key in keys]
