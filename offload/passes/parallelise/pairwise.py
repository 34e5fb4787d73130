"""Pairwise summation, grouped as `np.sum` groups a contiguous array.

A run of more than 128 terms is cut near its middle, at a multiple of 8. A shorter one goes into 8 running sums in turn,
which a tree joins, and its last few terms are added to that. With no recursion on devices, each run is found from the
top, and finished left halves wait in a stack.
"""

from collections.abc import Sequence
from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import iteration, lets, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type

_WAYS, _LONGEST_RUN = 8, 128
_DEEPEST = MAX_LENGTH.bit_length()


def sum_pairwise(nest: ir.For) -> ir.Body:
    """Sequential code for a nest over an array's axes, which only adds to the variables that it carries."""
    loop = _coalesced(nest)
    ways, stack = (_arrays(loop, length) for length in (_WAYS, _DEEPEST))
    start, done, totals = _count("start"), ir.Label("summed"), _like(loop.carried)
    find, (length, depth, finished) = _run_at(start, loop.stop)
    whole = ops.sub(length, ops.mod(length, _WAYS))
    body: list[ir.Stmt] = [find]
    for way in range(_WAYS):
        body += _store(ways, Const(way), [Const(-0.0, var.type) for var in loop.carried])

    k, turn = _count("k"), list[ir.Stmt]()
    step, values = iteration(loop, ops.add(start, k), _load(turn, ways, ops.mod(k, _WAYS)))
    body.append(ir.For(k, ops.ZERO, whole, (*turn, *step, *_store(ways, ops.mod(k, _WAYS), values))))
    parts = [_load(body, ways, Const(way)) for way in range(_WAYS)]
    while len(parts) > 1:
        parts = [tuple(map(ops.add, left, right)) for left, right in zip(parts[::2], parts[1::2])]

    k, run = _count("k"), _like(loop.carried)
    step, values = iteration(loop, ops.add(start, k), run)
    body.append(ir.For(k, whole, length, (*step, ir.Assign(run, values)), run, parts[0]))

    k, joined, turn = _count("k"), _like(loop.carried), []
    values = tuple(map(ops.add, _load(turn, stack, ops.sub(depth, k)), joined))
    body.append(ir.For(k, ops.ZERO, finished, (*turn, ir.Assign(joined, values)), joined, run))
    body.append(ir.If(ops.eq(finished, depth), (ir.Assign(totals, joined), ir.Exit(done))))
    body += *_store(stack, ops.sub(depth, finished), joined), ir.Assign((start,), (ops.add(start, length),))

    summing = ir.Block(done, (ir.Loop(tuple(body), (start,), (ops.ZERO,)),), totals)
    return *map(ir.Alloc, (*ways, *stack)), summing, *lets(nest.carried, map(ops.add, nest.initial, totals))


def _run_at(start: Var, count: Expr) -> tuple[ir.Block, tuple[Var, ...]]:
    """The length of the run that starts there, how many cuts lead to it, and how many right halves end with it."""
    first, length, depth, finished = held = tuple(map(_count, ("first", "length", "depth", "finished")))
    found, label = _like(held[1:]), ir.Label("run")
    half = ops.mul(ops.floordiv(length, 2 * _WAYS), _WAYS)
    left = first, half, ops.add(depth, 1), ops.ZERO
    right = ops.add(first, half), ops.sub(length, half), ops.add(depth, 1), ops.add(finished, 1)
    is_left = ops.lt(start, ops.add(first, half))
    body = (
        ir.If(ops.le(length, _LONGEST_RUN), (ir.Assign(found, held[1:]), ir.Exit(label))),
        ir.Assign(held, tuple(ops.select(is_left, a, b) for a, b in zip(left, right))),
    )
    return ir.Block(label, (ir.Loop(body, held, (ops.ZERO, count, ops.ZERO, ops.ZERO)),), found), found


def _coalesced(loop: ir.For) -> ir.For:
    """One loop for all the axes."""
    body, values = without_assignment(loop.body)
    inner = body[-1] if body else None
    if not isinstance(inner, ir.For) or (inner.initial, inner.carried) != (loop.carried, values):
        return loop
    if inner.start is not ops.ZERO or not inner.stop.free.isdisjoint(walk.defined_in([loop])):
        return loop
    inner, k = _coalesced(inner), _count("k")
    step, values = iteration(inner, ops.mod(k, inner.stop), loop.carried)
    body = ir.Let(loop.index, ops.floordiv(k, inner.stop)), *body[:-1], *step, ir.Assign(loop.carried, values)
    return replace(loop, index=k, stop=ops.mul(loop.stop, inner.stop), body=body)


def _count(name: str) -> Var:
    return Var(name, Type.I64, 0, MAX_LENGTH)


def _like(variables: Sequence[Var]) -> tuple[Var, ...]:
    return tuple(var.fresh() for var in variables)


def _arrays(loop: ir.For, length: int) -> list[ir.Array]:
    return [ir.Array.fresh("partial_sums", var.type.dtype, [Const(length)]) for var in loop.carried]


def _load(code: list[ir.Stmt], arrays: Sequence[ir.Array], at: Expr) -> tuple[Expr, ...]:
    loads = [ir.Load(Var("part", array.type), array, (at,)) for array in arrays]
    code += loads
    return tuple(load.var for load in loads)


def _store(arrays: Sequence[ir.Array], at: Expr, values: Sequence[Expr]) -> ir.Body:
    return tuple(ir.Store(array, (at,), value) for array, value in zip(arrays, values))
