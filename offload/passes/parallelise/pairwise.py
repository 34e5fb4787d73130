"""Pairwise summation, grouped as `np.sum` groups a contiguous array.

A run of more than 128 terms is cut near its middle, at a multiple of 8. A shorter one goes into 8 running sums in turn,
which a tree joins, and its last few terms are added to that. With no recursion on devices, each run is found from the
top, and finished left halves wait in a stack.
"""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import iteration, lets, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.transforms.split_reduction import Partials, like, merge_pairwise

_WAYS, _LONGEST_RUN = 8, 128
_DEEPEST = MAX_LENGTH.bit_length()


def sum_pairwise(nest: ir.For) -> ir.Body:
    """Sequential code for a nest over an array's axes, which only adds to the variables that it carries."""
    loop, code, others = _coalesced(nest), list[ir.Stmt](), like(nest.carried)
    zeros, sums = tuple(Const(-0.0, var.type) for var in others), tuple(map(ops.add, loop.carried, others))
    loop = replace(loop, reductions=(ir.Reduction(loop.carried, zeros, others, sums, rounds=True),))
    ways, stack = (Partials(code, loop, Const(length), suffix="_parts") for length in (_WAYS, _DEEPEST))
    start, done, totals = _count("start"), ir.Label("summed"), like(loop.carried)
    find, (length, depth, finished) = _run_at(start, loop.stop)
    whole = ops.sub(length, ops.mod(length, _WAYS))
    body: list[ir.Stmt] = [find]
    for way in range(_WAYS):
        body += ways.stores(zeros, Const(way))

    k, turn = _count("k"), list[ir.Stmt]()
    step, values = iteration(loop, ops.add(start, k), ways.load(turn, ops.mod(k, _WAYS)))
    body.append(ir.For(k, ops.ZERO, whole, (*turn, *step, *ways.stores(values, ops.mod(k, _WAYS)))))
    joined = merge_pairwise(loop, [ways.load(body, Const(way)) for way in range(_WAYS)])

    k, run = _count("k"), like(loop.carried)
    step, values = iteration(loop, ops.add(start, k), run)
    body.append(ir.For(k, whole, length, (*step, ir.Assign(run, values)), run, joined))

    joined = stack.pop(body, depth, finished, run)
    body.append(ir.If(ops.eq(finished, depth), (ir.Assign(totals, joined), ir.Exit(done))))
    body += *stack.stores(joined, ops.sub(depth, finished)), ir.Assign((start,), (ops.add(start, length),))

    summing = ir.Block(done, (ir.Loop(tuple(body), (start,), (ops.ZERO,)),), totals)
    return *code, summing, *lets(nest.carried, map(ops.add, nest.initial, totals))


def _run_at(start: Var, count: Expr) -> tuple[ir.Block, tuple[Var, ...]]:
    """The length of the run that starts there, how many cuts lead to it, and how many right halves end with it."""
    first, length, depth, finished = held = tuple(map(_count, ("first", "length", "depth", "finished")))
    found, label = tuple(var.fresh() for var in held[1:]), ir.Label("run")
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
