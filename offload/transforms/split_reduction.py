"""Splitting a reduction (Halide's `rfactor`): parts of the range are reduced apart, and their results are merged.

    for i in range(n):              for p in range(parts):
        s += a[i]           ->          partial[p] = the sum of part p of `a`
                                    for p in range(parts): s += partial[p]

Legal if the loop is independent, as its `reductions` then say how to merge. Parts may interleave only if those are
commutative. The bits of a float sum depend on the parts, so a target must choose those from the loop's length alone.
A reduction into an array is split by privatising the array.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from offload.analysis.memory.effects import variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter, lets, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.records import record
from offload.transforms.nest import require

# One for each variable that a loop carries, in their order.
Values = tuple[Expr, ...]


def can_split(loop: ir.For, interleaved: bool = False) -> bool:
    return loop.order is ir.Order.INDEPENDENT and (not interleaved or all(r.commutative for r in loop.reductions))


def rounds(loop: ir.Stmt) -> bool:
    """Whether this is a loop whose result depends on how it is split."""
    return isinstance(loop, ir.For) and any(reduction.rounds for reduction in loop.reductions)


def like(values: Sequence[Expr], name: str = "part") -> tuple[Var, ...]:
    """Variables of the same types, with no bounds: a part may lie outside those of the whole."""
    return tuple(Var(value.name if isinstance(value, Var) else name, value.type) for value in values)


def from_seeds(loop: ir.For, interleaved: bool = False) -> ir.For:
    """The loop as a part of itself, with carried variables of its own."""
    require(can_split(loop, interleaved), "its iterations must stay in order")
    [own] = walk.substitute_body([loop], dict(zip(loop.carried, like(loop.carried)))) if loop.carried else [loop]
    assert isinstance(own, ir.For)
    return replace(own, initial=loop.seeds)


def part(loop: ir.For, number: Expr, length: Expr) -> ir.For:
    """One of the consecutive parts of this length."""
    start = ops.add(loop.start, ops.mul(number, length))
    return replace(from_seeds(loop), start=start, stop=ops.minimum(ops.add(start, length), loop.stop))


def merge(loop: ir.For, earlier: Sequence[Expr], later: Sequence[Expr]) -> tuple[Values, Values]:
    """Two results of the loop as one, and for each reduction that can overflow, whether it has not."""
    right = dict(zip(loop.carried, later))
    others = {other: right[var] for r in loop.reductions for var, other in zip(r.vars, r.others)}
    change = walk.Substitution({**dict(zip(loop.carried, earlier)), **others})
    merged = {var: change(value) for r in loop.reductions for var, value in zip(r.vars, r.merged)}
    return tuple(merged[var] for var in loop.carried), tuple(change(r.fits) for r in loop.reductions if r.overflow)


def overflows(loop: ir.For, fits: Sequence[Expr]) -> ir.Body:
    faults = [reduction.overflow for reduction in loop.reductions if reduction.overflow]
    return tuple(ir.Check(ok, fault, span=loop.span) for ok, fault in zip(fits, faults) if ok is not ops.TRUE)


def merge_checked(code: list[ir.Stmt], loop: ir.For, earlier: Sequence[Expr], later: Sequence[Expr]) -> Values:
    merged, fits = merge(loop, earlier, later)
    code += overflows(loop, fits)
    return merged


def merge_pairwise(loop: ir.For, results: list[Values]) -> Values:
    """In a balanced tree, for float sums: it does not check for overflow."""
    while len(results) > 1:
        merged = [merge(loop, *pair)[0] for pair in zip(results[::2], results[1::2])]
        results = merged + results[2 * len(merged) :]
    return results[0]


class Partials:
    """The results of a loop's parts, in an array for each carried variable. The first axis runs over the parts."""

    def __init__(self, code: list[ir.Stmt], loop: ir.For, *shape: Expr, suffix: str = "") -> None:
        self._loop = loop
        self._arrays = [ir.Array.fresh(var.name + suffix, var.type.dtype, shape) for var in loop.carried]
        code += (ir.Alloc(array, span=loop.span) for array in self._arrays)

    def load(self, code: list[ir.Stmt], *index: Expr) -> Values:
        values = like(self._loop.carried)
        code += (ir.Load(var, array, index) for var, array in zip(values, self._arrays))
        return values

    def stores(self, values: Sequence[Expr], *index: Expr) -> ir.Body:
        return tuple(ir.Store(array, index, value) for array, value in zip(self._arrays, values))

    def merging(self, count: Expr, *index: Expr) -> ir.For:
        """The loop that takes the original's place: the same reductions, over so many parts' results."""
        loop, number, body = self._loop, Var("part", Type.I64, 0, count.high), list[ir.Stmt]()
        body.append(ir.Assign(loop.carried, merge_checked(body, loop, loop.carried, self.load(body, number, *index))))
        merging = ir.For(number, ops.ZERO, count, tuple(body), loop.carried, loop.initial, span=loop.span)
        return replace(merging, order=loop.order, reductions=loop.reductions)

    def pop(self, code: list[ir.Stmt], top: Expr, count: Expr, latest: Values) -> Values:
        """As a stack: merge so many results, from `top` down, with the one that follows them."""
        level, joined, body = Var("level", Type.I64, 0, 63), like(self._loop.carried), list[ir.Stmt]()
        body.append(ir.Assign(joined, merge_checked(body, self._loop, self.load(body, ops.sub(top, level)), joined)))
        code.append(ir.For(level, ops.ZERO, count, tuple(body), joined, latest))
        return joined


def in_tree(code: list[ir.Stmt], loop: ir.For, count: Expr, leaf: Callable[[list[ir.Stmt], Expr], Values]) -> Values:
    """Merge consecutive parts in a tree of aligned halves. `leaf` appends the code for one, and gives its results.

    A stack holds a finished subtree for each set bit in the number of leaves so far.
    """
    stack = Partials(code, loop, Const(count.high.bit_length() + 1))
    number, totals, body = counter("leaf", count), like(loop.carried), list[ir.Stmt]()
    values, height, done = leaf(body, number), ops.apply("popcount", number), ops.add(number, 1)
    kept = bind(body, "kept", ops.select(ops.lt(done, count), ops.sub(ops.apply("popcount", done), 1), 0), 0)
    joined = stack.pop(body, ops.sub(height, 1), ops.sub(height, kept), values)
    body += *stack.stores(joined, kept), ir.Assign(totals, joined)
    code.append(ir.For(number, ops.ZERO, count, tuple(body), totals, loop.seeds))
    return totals


def interleave(loop: ir.For, original: ir.For, count: int) -> ir.Body:
    """For a sequential run of `original`: each iteration adds to the oldest of `count` partial sums.

    Only commutative float reductions are split. The others stay as they are.
    """
    split = {var for r in original.reductions if r.rounds and r.commutative for var in r.vars}
    oldest, seeds = like(loop.carried), original.seeds
    body, values = without_assignment(walk.substitute_body(loop.body, dict(zip(loop.carried, oldest))))
    if not values:
        return (loop,)
    initial, following = dict(zip(oldest, loop.initial)), dict(zip(oldest, values))
    columns: list[Values] = []
    for var, first, seed, value in zip(original.carried, oldest, seeds, values):
        newer = [Var(f"{first.name}_part{k}", first.type) for k in range(1, count) if var in split]
        initial.update(dict.fromkeys(newer, seed))
        following.update(zip((first, *newer), (*newer, value)))
        columns.append((first, *newer) if newer else (first, *[seed] * (count - 1)))
    merged = merge_pairwise(original, list(zip(*columns)))
    totals = (total if var in split else own for var, total, own in zip(original.carried, merged, oldest))
    body = (*body, ir.Assign(tuple(initial), tuple(following[var] for var in initial)))
    return replace(loop, body=body, carried=tuple(initial), initial=tuple(initial.values())), *lets(
        loop.carried, totals
    )


@record
class ArrayReduction:
    """The updates of one of a loop's `shared` arrays."""

    array: ir.Array
    op: str

    def can_privatise(self, loop: ir.For) -> bool:
        """Whether a copy made before the loop can take them all."""
        rivals = sum(other.array.geometry == self.array.geometry for other in array_reductions(loop))
        is_fixed = all(variables_of(loop).isdisjoint(expr.free) for expr in self.array.exprs)
        return rivals == 1 and is_fixed and not self.array.packed

    def redirect(self, body: ir.Body, change: Callable[[ir.Update], ir.Stmt]) -> ir.Body:
        return walk.rewrite(body, lambda s: change(s) if isinstance(s, ir.Update) and s.array == self.array else s)


def array_reductions(loop: ir.For) -> list[ArrayReduction]:
    geometries = {array.geometry for array in loop.shared}
    updates = (stmt for stmt in walk.statements(loop.body if loop.shared else ()) if isinstance(stmt, ir.Update))
    return list(dict.fromkeys(ArrayReduction(u.array, u.op) for u in updates if u.array.geometry in geometries))
