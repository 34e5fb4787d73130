"""Contractions: loops that combine each row of one operand with each column of another, as a matrix product does.

    for i in rows:                                          results = all the sums, worked out by other means
        for j in columns:                           ->      for i in rows:
            for k in depth: s += g(a[i, k]) * h(b[k, j])        for j in columns:
            ... s ...                                               ... results[i, j] ...

The depth may fold its terms in any way, and other statements may stand round each loop. Rows, columns and depth may
each be a nest, and the columns may span a triangle. Legal if the loops always run, and leave `a` and `b` alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, hoisted, is_doall, lets, without_assignment
from offload.ir.expr import Expr, Op, Var
from offload.records import record
from offload.transforms.nest import Illegal, nest_of, require
from offload.transforms.skew import slope
from offload.transforms.split_reduction import rounds

Range = tuple[Expr, Expr]


@record
class Contraction:
    """If `condition` holds, `checks` and then `rows` stand for the loop that was searched.

    `rows` holds `columns`, which holds `depth[0]`. `updates` are the next values of what the last of `depth` carries.
    They use `row_terms` and `column_terms`, which use `loads`, the indices, and nothing else from inside `rows`.
    """

    condition: Expr
    checks: ir.Body
    rows: ir.For
    columns: ir.For
    depth: tuple[ir.For, ...]
    loads: tuple[ir.Load, ...]
    updates: tuple[Expr, ...]
    row_terms: tuple[Expr, ...]
    column_terms: tuple[Expr, ...]

    @property
    def is_numpys_product(self) -> bool:
        """Whether the depth is the sum in `@`, `dot` or `einsum`, which NumPy may leave to BLAS."""
        sweep = self.depth[0]
        return rounds(sweep) and not sweep.is_users and sweep.grouping is ir.Grouping.OPEN

    def loads_of(self, terms: Sequence[Expr]) -> tuple[ir.Load, ...]:
        return needed(self.loads, walk.variables(terms))

    def computed(self, terms: Sequence[Expr], indices: Mapping[Var, Expr]) -> tuple[ir.Body, tuple[Expr, ...]]:
        """Statements that work out the terms at other indices, and their values."""
        body, change = walk.clone(self.loads_of(terms), indices)
        return body, tuple(map(change, terms))

    def occupied(self, start: Expr, stop: Expr) -> tuple[Range, Range]:
        """Of this range of rows, those that have columns, and the range of all their columns.

        Terms may be worked out anywhere in that rectangle, if it is not empty, and nowhere else.
        """
        columns, i = self.columns, self.rows.index
        growth = slope(columns.stop, i) - slope(columns.start, i)
        spare = walk.substitute(poly.sub(poly.sub(columns.stop, columns.start), 1), {i: ops.ZERO})
        if growth > 0:
            start = ops.maximum(start, ops.sub(0, ops.floordiv(spare, growth)))
        elif growth < 0:
            stop = ops.minimum(stop, ops.add(ops.floordiv(spare, -growth), 1))
        widest = walk.Substitution({i: ops.sub(stop, 1) if growth > 0 else start})
        return (start, stop), (widest(columns.start), widest(columns.stop))

    def given(self, results: Sequence[ir.Array], index: tuple[Expr, ...]) -> ir.For:
        """`columns`, with a load from each of the results in place of the depth."""
        loads = (ir.Load(var, array, index) for var, array in zip(self.depth[0].carried, results))
        return replace(self.columns, body=swapped(self.columns.body, self.depth[0], *loads))


def products_in(update: Expr, total: Var) -> list[tuple[bool, Expr, Expr]]:
    """For `total + (a * b - c * d)`, whether each product is subtracted, and its factors. Empty for other forms."""

    def split(term: Expr, negated: bool) -> list[tuple[bool, Expr, Expr]]:
        match term:
            case Op("mul", (a, b)):
                return [(negated, a, b)]
            case Op("add" | "sub" as op, (Op("mul") as a, Op("mul") as b)):
                return split(a, False) + split(b, op == "sub")
        return []

    is_sum = isinstance(update, Op) and update.op == "add" and update.args[0] is total and total.type.is_float
    return split(update.args[1], False) if is_sum else []


def is_repeatable(stmt: ir.Stmt, loop: ir.For, aliasing: Aliasing) -> bool:
    """Whether a statement of the loop only reads, and reads nothing that the loop writes."""
    done, local = effects(stmt), variables_of(loop)
    pairs = ((read.buffer, written.buffer) for read in done.reads for written in effects(loop).writes)
    return not (done.observable or done.allocates or any(aliasing.may_share(*pair, local) for pair in pairs))


def swapped(body: ir.Body, old: ir.Stmt, *new: ir.Stmt) -> ir.Body:
    return *body[: body.index(old)], *new, *body[body.index(old) + 1 :]


def contractions_in(loop: ir.For, aliasing: Aliasing) -> Iterator[Contraction]:
    """Those whose rows start at this loop, the ones with the most rows and columns first."""
    done = effects(loop)
    if done.host or done.leaves or done.recurses or not effects(loop.body).loops:
        return
    conditions: list[Expr] = []
    loop = _unswitched(loop, variables_of(loop), conditions)
    for rows in _collapsed(loop, aliasing):
        for inner in (stmt for stmt in rows.body if isinstance(stmt, ir.For) and effects(stmt.body).loops):
            for columns in (_unskewed(each, rows.index) for each in _collapsed(inner, aliasing)):
                whole = replace(rows, body=swapped(rows.body, inner, columns))
                for sweep in (stmt for stmt in columns.body if isinstance(stmt, ir.For) and stmt.carried):
                    with suppress(Illegal):
                        yield _contraction(ops.and_(*conditions), whole, columns, sweep, aliasing)


def _unswitched(loop: ir.For, local: frozenset[Var], conditions: list[Expr]) -> ir.For:
    """Without the tests that loops are not empty, which code motion leaves round them."""
    body: list[ir.Stmt] = []
    pending = list(loop.body)
    while pending:
        stmt = pending.pop(0)
        if isinstance(stmt, ir.If) and not stmt.orelse and local.isdisjoint(stmt.condition.free):
            tests = (ops.lt(s.start, s.stop) for s in walk.statements(stmt.then) if isinstance(s, ir.For))
            if set(walk.subexpressions(*tests)) >= {x for x in walk.subexpressions(stmt.condition) if not _is_and(x)}:
                conditions.append(stmt.condition)
                pending[:0] = stmt.then
                continue
        body.append(_unswitched(stmt, local, conditions) if isinstance(stmt, ir.For) else stmt)
    return replace(loop, body=tuple(body))


def _is_and(expr: Expr) -> bool:
    return getattr(expr, "op", None) == "and"


def _collapsed(loop: ir.For, aliasing: Aliasing) -> Iterator[ir.For]:
    """One loop for each nest that starts here and may be collapsed, from the deepest."""
    plain = nest_of(loop, aliasing, wanted=lambda nest: nest.is_rectangular and all(map(is_doall, nest.loops)))
    for count in range(len(plain.loops), 1, -1):
        nest = replace(plain, loops=plain.loops[:count])
        if nest.is_repeatable and not effects(nest.prologue).observable:
            size = poly.product(*(each.trips for each in nest.loops))
            flat, indices = counter(loop.index.name, size), list[Expr]()
            rest: Expr = flat
            for each in reversed(nest.loops):
                indices.insert(0, poly.add(each.start, rest if each is loop else ops.mod(rest, each.trips)))
                rest = ops.floordiv(rest, each.trips)
            body = *lets((each.index for each in nest.loops), indices), *nest.prologue, *nest.body
            yield replace(loop, index=flat, start=ops.ZERO, stop=size, body=body)
    yield loop


def _unskewed(columns: ir.For, row: Var) -> ir.For:
    """The loop over a slice `b[i:]` counts from 0. This one counts from `i`, so that rows share their columns."""
    loads = (stmt for stmt in walk.statements(columns.body) if isinstance(stmt, ir.Load))
    skewed = (x for load in loads for x in load.index if {row, columns.index} <= x.free)
    with suppress(Illegal):
        if (subscript := next(skewed, None)) and row in columns.stop.free and slope(subscript, columns.index) == 1:
            shift = poly.mul(row, slope(subscript, row))
            index = Var(columns.index.name, row.type, columns.index.low + shift.low, columns.index.high + shift.high)
            body = walk.substitute_body(columns.body, {columns.index: poly.sub(index, shift)})
            start, stop = poly.add(columns.start, shift), poly.add(columns.stop, shift)
            return replace(columns, index=index, start=start, stop=stop, body=body)
    return columns


def _contraction(condition: Expr, rows: ir.For, columns: ir.For, sweep: ir.For, aliasing: Aliasing) -> Contraction:
    checks, rows = _checks_first(rows, columns, aliasing)
    nest, local, i, j = nest_of(sweep, aliasing), variables_of(rows), rows.index, columns.index
    work, values = without_assignment(nest.body)
    before = *rows.body[: rows.body.index(columns)], *columns.body[: columns.body.index(sweep)]
    require(all(isinstance(stmt, ir.Let | ir.Load) for stmt in (*nest.prologue, *work)), "it does more than fold")
    require(not effects(before).checks and not any(r.overflow for r in sweep.reductions), "it has a check")
    require(all(b.initial == a.carried for a, b in pairwise(nest.loops)), "its loops carry values in another order")
    require(local.isdisjoint(walk.variables(x for bounds in nest.ranges for x in bounds)), "its depth varies")
    require(local & (columns.start.free | columns.stop.free) <= {i}, "its columns depend on data")
    require(0 in (slope(columns.start, i), slope(columns.stop, i)), "its columns span a band")

    # For each variable that may be worked out anywhere, those of the two indices on which it depends.
    sides: dict[Var, set[Var]] = {i: {i}, j: {j}, **{loop.index: set() for loop in nest.loops}}
    named, loads = walk.Substitution(), list[ir.Load]()

    def side(*exprs: Expr) -> set[Var]:
        return {x for var in walk.variables(exprs) & local for x in sides.get(var, (i, j))}

    for stmt in (*before, *nest.prologue, *work):
        if isinstance(stmt, ir.Let):
            named.mapping[stmt.var] = named(stmt.value)
        elif isinstance(stmt, ir.Load) and is_repeatable(stmt, rows, aliasing):
            loads.append(load := walk.map_exprs(stmt, named))
            sides[stmt.var] = side(*walk.uses(load))
    updates, terms = tuple(map(named, values)), dict[Expr, None]()
    mixed = [expr for expr in walk.subexpressions(*updates) if len(side(expr)) == 2]
    require(all(expr.args or expr in nest.loops[-1].carried for expr in mixed), "its rows share no operand")
    for expr in (*updates, *(arg for user in mixed for arg in user.args)):
        if len(side(expr)) < 2 and not local.isdisjoint(expr.free):
            terms[expr] = None
    of_columns = tuple(term for term in terms if j in side(term))
    of_rows = tuple(term for term in terms if j not in side(term))
    require(of_columns and i in side(*of_rows), "it has one operand")
    return Contraction(condition, checks, rows, columns, nest.loops, tuple(loads), updates, of_rows, of_columns)


def _checks_first(rows: ir.For, columns: ir.For, aliasing: Aliasing) -> tuple[ir.Body, ir.For]:
    """A loop of the checks that each row starts with, and the rows without them."""
    before = rows.body[: rows.body.index(columns)]
    early, _ = hoisted(before, lambda s: isinstance(s, ir.Check) or is_repeatable(s, rows, aliasing))
    checks = [stmt for stmt in early if isinstance(stmt, ir.Check)]
    if not checks or not walk.free_vars(early).isdisjoint(rows.carried):
        return (), rows
    loop = ir.For(rows.index, rows.start, rows.stop, tuple(early), span=rows.span)
    return walk.clone((loop,))[0], replace(rows, body=tuple(stmt for stmt in rows.body if stmt not in checks))


def needed(body: Sequence[walk.S], wanted: set[Var]) -> tuple[walk.S, ...]:
    """The statements, of some without effects, on which these variables depend."""
    found: list[walk.S] = []
    for stmt in reversed(body):
        if not wanted.isdisjoint(walk.defines(stmt)):
            found.insert(0, stmt)
            wanted = wanted | walk.free_vars([stmt])
    return tuple(found)
