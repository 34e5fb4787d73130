"""Which buffers are still needed where memory is allocated. Targets reuse or release all others."""

from collections.abc import Iterable

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var, ordered
from offload.ir.types import Type

_Live = frozenset[Var]


def live_buffers(body: ir.Body, every_host: bool = False) -> dict[ir.Stmt, tuple[Var, ...]]:
    """For each `Alloc`, and each `Host` that defines a buffer: the buffer variables that it or later code uses.

    They are all in scope at the statement. Those that it defines are left out. `every_host` adds the other hosts.
    """
    liveness = _Liveness()
    liveness.before(body, frozenset())
    return {
        stmt: tuple(ordered(live))
        for stmt, live in liveness.found.items()
        if every_host or _buffers(walk.defines(stmt))
    }


def _buffers(exprs: Iterable[Expr]) -> _Live:
    return frozenset(var for expr in exprs if expr.type is Type.BUFFER for var in expr.free if var.type is Type.BUFFER)


class _Liveness:
    def __init__(self) -> None:
        self.found: dict[ir.Stmt, _Live] = {}
        self._after_block: dict[ir.Label, _Live] = {}
        # The results of the statements around. They have no value until just before control leaves.
        self._unset: _Live = frozenset()

    def before(self, body: ir.Body, live: _Live) -> _Live:
        """What is live before the statements, if `live` is after them."""
        for stmt in reversed(body):
            unset, own = self._unset, _buffers(walk.defines(stmt))
            self._unset = unset if isinstance(stmt, ir.For | ir.Loop) else unset | own
            live = (self._inside(stmt, live) - own) | _buffers(walk.uses(stmt))
            self._unset = unset
            if isinstance(stmt, ir.Alloc | ir.Host):
                self.found[stmt] = live - unset
        return live

    def _inside(self, stmt: ir.Stmt, live: _Live) -> _Live:
        """What is live once the statement has evaluated its own expressions."""
        match stmt:
            case ir.Assign():
                return live.difference(stmt.vars)
            case ir.Exit():
                return self._after_block[stmt.label]
            case ir.Return():
                return frozenset()
            case ir.Block():
                self._after_block[stmt.label] = live
            case ir.For() | ir.Loop():
                # The next iteration needs whatever the body takes from outside, and whatever follows the loop does.
                live = live.union(
                    (var for var in walk.free_vars(stmt.body) if var.type is Type.BUFFER),
                    *(self._after_block[label] for label in walk.exits(stmt.body)),
                )
                return live | self.before(stmt.body, live)
        return frozenset().union(*(self.before(body, live) for body in walk.bodies(stmt))) if stmt.BODIES else live
