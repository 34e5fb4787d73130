"""Cache blocking and register tiling of contractions, after Goto and van de Geijn.

    for tile in rows x columns:                     # threads share these out
        for block in depth:
            pack the columns' terms in panels, and the rows' terms too unless they lie in order
            for strip in the tile's columns:        # as wide as a few registers
                for group in the tile's rows:
                    for k in block: a group of rows meets one line of the panel, in registers
        the original loops over the tile, with the results in place of the depth

Each result meets its terms in their own order. A sum that may be regrouped is added up block by block, with fused
multiply-adds, so its bits depend on the depth alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from offload.analysis.cost.code import throughput
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import (
    bind,
    counter,
    hoisted,
    in_branches,
    inlined,
    is_doall,
    is_independent,
    lets,
    map_hot_bodies,
    map_program,
    size,
)
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import SSE, Machine
from offload.targets.cpu.statements import MOST_LANES, LaneLoop, Lanes, thread_count
from offload.targets.cpu.variance import step_along
from offload.transforms.contraction import Contraction, Range, contractions_in, is_repeatable, products_in, swapped
from offload.transforms.split import in_strips, strip
from offload.transforms.split_reduction import like, merge, rounds
from offload.transforms.unroll_and_jam import jam

_PARALLEL = ir.Order.INDEPENDENT
Terms = Sequence[Expr]


def block_contractions(program: ir.Program, machine: Machine, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(stmt: ir.Stmt, tests: list[Expr] | None) -> ir.Stmt:
        """Inside a parallel loop, `tests` gathers the conditions under which anything is tiled."""
        if isinstance(stmt, ir.For) and size(stmt.body) <= tuning.MOST_TILED_STATEMENTS:
            for found in contractions_in(stmt, aliasing):
                tiles = Tiles(found, machine, aliasing, tuning.TILE_REGISTERS)
                if (pays := tiles.pays()) is not ops.FALSE:
                    report.note(
                        stmt.span,
                        "mapping",
                        "if large, runs in tiles that fit the cache and the registers",
                        gist="in tiles",
                    )
                    if tests is not None:
                        tests.append(pays)
                    code = tiles.code(lambda rest: visit(rest, []), has_threads=tests is None)
                    return in_branches(stmt, pays, code, (stmt,))
        if tests is not None or not isinstance(stmt, ir.For) or not is_independent(stmt):
            return map_hot_bodies(stmt, lambda body: (visit(inner, tests) for inner in body))
        inside: list[Expr] = []
        loop = walk.map_bodies(stmt, lambda body: (visit(inner, inside) for inner in body))
        if not inside or not variables_of(stmt).isdisjoint(walk.variables(inside)):
            return loop
        # A batch of small products may be better off with lanes along the batch.
        test = ops.or_(*inside)
        tiled = walk.rewrite([loop], lambda s: inlined(s) if isinstance(s, ir.If) and s.condition is test else s)
        return in_branches(stmt, test, tiled, (stmt,))

    return map_program(program, lambda body: (visit(stmt, None) for stmt in body))


class Tiles:
    def __init__(self, found: Contraction, machine: Machine, aliasing: Aliasing, registers: int) -> None:
        """A strip of columns fills so many `registers`."""
        self._found, self._machine, self._aliasing = found, machine, aliasing
        self._rows, self._columns, self._sweep = rows, columns, sweep = found.rows, found.columns, found.depth[0]
        self._element = max((var.type for var in sweep.carried), key=lambda type: (type.size, type.is_float))
        self._width = min(registers * machine.lanes(self._element), MOST_LANES)
        # Besides the results, registers hold a line of the panel, a row's term and a product.
        room = (machine.registers - registers - 2) // (registers * len(sweep.carried))
        self._group = min(room, tuning.MOST_TILE_ROWS)
        _, self._span = found.occupied(rows.start, rows.stop)
        self._inner = poly.product(*(loop.trips for loop in found.depth[1:]))
        self._starts_vary = not variables_of(rows).isdisjoint(walk.variables(sweep.initial))
        self._is_plain = is_doall(rows) and is_doall(columns)
        # Whether a tile may hold only some of each row's columns.
        self._cuts_rows = self._is_plain and all(map(self._is_repeatable, swapped(rows.body, columns)))

    def _is_repeatable(self, stmt: ir.Stmt) -> bool:
        return isinstance(stmt, ir.Let | ir.Load) and is_repeatable(stmt, self._rows, self._aliasing)

    def _results(self, *shape: Expr) -> list[ir.Array]:
        return [ir.Array.fresh(var.name, var.type.dtype, shape) for var in self._sweep.carried]

    def pays(self) -> Expr:
        """The test, from before the loops, of whether to use tiles."""
        found, breadth = self._found, ops.trips(*self._span)
        shared = set(walk.subexpressions(*found.row_terms, *found.column_terms))
        if self._group < 2 or throughput(set(walk.subexpressions(*found.updates)) - shared) > tuning.TILE_COST:
            return ops.FALSE
        # No value passes from the loops that store the starting values to those that use the results.
        if any(variables_of(self._rows) & walk.free_vars([x]) for x in self._round_the_depth(self._results(), ())):
            return ops.FALSE
        depth = ops.mul(self._sweep.trips, self._inner)
        work = reduce(ops.mul, (ops.cast(x, Type.F64) for x in (self._rows.trips, breadth, depth)))
        gathers = not self._lies_along(self._columns, found.column_terms)
        return ops.and_(
            found.condition,
            ops.ge(self._rows.trips, tuning.LEAST_GATHERED_ROWS if gathers else 2),
            ops.ge(breadth, self._width // 2 if gathers else 2),
            ops.ge(depth, tuning.LEAST_TILED_DEPTH),
            ops.ge(
                ops.mul(ops.cast(breadth, Type.F64), ops.cast(depth, Type.F64)), float(tuning.LEAST_GATHERED * gathers)
            ),
            ops.le(self._inner, tuning.MOST_INNER_DEPTH),
            ops.TRUE
            if self._cuts_rows
            else ops.le(breadth, tuning.MOST_BAND_RESULTS // (2 * tuning.LEAST_GATHERED_ROWS)),
            ops.ge(work, float(tuning.LEAST_TILED_WORK)),
        )

    def _round_the_depth(self, results: list[ir.Array], index: tuple[Expr, ...]) -> list[ir.For]:
        """The loops that use the results. If those start from values that vary, loops that store these come first."""
        rows, columns, sweep = self._rows, self._columns, self._sweep
        given = self._found.given(results, index)
        if not self._starts_vary:
            return [replace(rows, body=swapped(rows.body, columns, given))]
        first = tuple[ir.Stmt, ...](ir.Store(array, index, value) for array, value in zip(results, sweep.initial))
        last = given.body[columns.body.index(sweep) :]
        for loop, inner in ((columns, sweep), (rows, columns)):
            before = loop.body[: loop.body.index(inner)]
            again = tuple(hoisted(before, self._is_repeatable)[0])
            # What has effects runs once. It may run early only if the iterations are independent.
            early, late = (before, again) if self._is_plain else (again, before)
            after = loop.body[len(before) + 1 :] if loop is rows else ()
            first = (ir.For(loop.index, loop.start, loop.stop, (*early, *first), order=_PARALLEL, span=loop.span),)
            last = (replace(loop, body=(*late, *last, *after)),)
        return [loop for loop in (*first, *last) if isinstance(loop, ir.For)]

    def code(self, visit: Callable[[ir.Stmt], ir.Stmt], has_threads: bool) -> ir.Body:
        """For loops that are not empty. `visit` may tile the loops that use the results in their turn."""
        rows, j, code, (start, stop) = self._rows, self._columns.index, [*self._found.checks], self._span
        breadth = bind(code, "breadth", ops.trips(start, stop), 1)
        height, width = self._sides(code, breadth, has_threads)
        bands = in_strips(rows, height, "band")
        [band] = (stmt for stmt in bands.body if isinstance(stmt, ir.For))
        down, (low, high) = self._found.occupied(band.start, band.stop)

        count, tile, each = ops.ceiling(breadth, width), list[ir.Stmt](), list[ir.Stmt]()
        number = counter("tile", count)
        edge = ops.add(start, ops.mul(number, width))
        edges = ops.minimum(ops.maximum(low, edge), stop), ops.maximum(ops.minimum(high, ops.add(edge, width)), start)
        left, right = (bind(each, "edge", x, j.low, j.high + 1) for x in edges)
        top, bottom = (bind(tile, "edge", x) for x in down)
        origin, extent = (left, width) if self._cuts_rows else (start, ops.add(breadth, self._width))
        results = self._results(height, extent)
        sums = self._sums(results, origin, (top, bottom), (left, right), width)
        filling = ir.If(ops.and_(ops.lt(top, bottom), ops.lt(left, right)), sums)

        def part(loop: ir.For) -> ir.For:
            body = tuple(_within(s, left, right) if self._cuts_rows and isinstance(s, ir.For) else s for s in loop.body)
            return walk.copy_of(replace(loop, start=band.start, stop=band.stop, body=body))[0]

        *first, last = map(part, self._round_the_depth(results, (poly.sub(rows.index, top), poly.sub(j, origin))))
        last, allocs = replace(last, initial=band.initial), tuple(map(ir.Alloc, results))
        self._aliasing.learn(ir.If(ops.TRUE, (*allocs, last)))
        if self._cuts_rows:
            work = *each, *allocs, *first, filling, visit(last)
            tile.append(ir.For(number, ops.ZERO, count, work, order=_PARALLEL, span=rows.span))
        else:
            across = ir.For(number, ops.ZERO, count, (*each, filling))
            tile += *allocs, *first, across, visit(last), *lets(band.carried, last.carried)
        return *code, replace(bands, body=swapped(bands.body, band, *tile))

    def _sides(self, code: list[ir.Stmt], breadth: Expr, has_threads: bool) -> tuple[Expr, Expr]:
        """A tile's height and width. They are smaller where there would be too few tiles for the threads."""
        rows = self._rows
        # The size would change the bits of a sum over the rows, or of a second contraction that has tiles of its own.
        rest = (s for s in walk.statements(self._round_the_depth(self._results(), ())[-1:]) if isinstance(s, ir.For))
        is_free = not rounds(rows) and not any(any(contractions_in(loop, self._aliasing)) for loop in rest)
        threads = thread_count(code) if has_threads and is_independent(rows) and is_free else ops.ONE
        tiles = ops.sub(ops.mul(threads, tuning.TILES_PER_THREAD), tuning.TILES_PER_THREAD - 1)
        if self._cuts_rows:
            length, across, count = (ops.cast(x, Type.F64) for x in (rows.trips, breadth, tiles))
            side = ops.minimum(ops.apply("sqrt", ops.div(ops.mul(length, across), count)), float(tuning.TILE_SIDE))
            tall = wide = bind(code, "side", ops.cast(side, Type.I64), 0, tuning.TILE_SIDE)
        else:
            tall = ops.minimum(ops.ceiling(rows.trips, tiles), ops.floordiv(tuning.MOST_BAND_RESULTS, breadth))
            wide = Const(tuning.TILE_SIDE)
        height = _evenly(code, rows.trips, tall, self._group, tuning.TILE_SIDE)
        return height, _evenly(code, breadth, wide, self._width, tuning.TILE_SIDE)

    def _sums(self, results: list[ir.Array], origin: Expr, down: Range, across: Range, width: Expr) -> ir.Body:
        """Fill the results for a rectangle of rows and columns. Their own columns count from `origin`."""
        found, sweep, code, each = self._found, self._sweep, list[ir.Stmt](), list[ir.Stmt]()
        length = _evenly(code, sweep.trips, ops.floordiv(tuning.TILE_DEPTH, self._inner), 1, tuning.TILE_DEPTH)
        blocks = ops.ceiling(sweep.trips, length)
        block = counter("block", blocks)
        depth = [strip(each, sweep, ops.mul(block, length), length), *found.depth[1:]]
        extents = [length, *(loop.trips for loop in depth[1:])]
        steps = tuple(poly.sub(loop.index, loop.start) for loop in depth)

        def panels(loop: ir.For, terms: Terms, span: Range, most: Expr, lanes: int) -> list[ir.Array]:
            shape = [ops.floordiv(most, lanes), *extents, Const(lanes)]
            arrays = [ir.Array.fresh("panel", term.type.dtype, shape) for term in terms]
            code.extend(map(ir.Alloc, arrays))
            each.extend(walk.clone(self._pack(loop, terms, span, arrays, depth))[0])
            return arrays

        groups, strips = (ops.ceiling(ops.trips(*x), n) for x, n in ((down, self._group), (across, self._width)))
        group, number = counter("group", groups), counter("strip", strips)
        row, lane = counter("row", Const(self._group)), counter("lane", Const(self._width))
        place = poly.add(poly.mul(group, self._group), row)
        sides = [(self._columns, found.column_terms, across, width, self._width, number, lane)]
        body, values, lead = list[ir.Stmt](), dict[Expr, Expr](), list[ir.Stmt]()
        if not any(term.args for term in found.row_terms) and self._lies_along(depth[-1], found.row_terms):
            # Rows beyond the last one repeat it.
            i = self._rows.index
            at = bind(lead, i.name, ops.minimum(ops.add(down[0], place), ops.sub(down[1], 1)), i.low, i.high)
            loads, terms = found.computed(found.row_terms, {i: at})
            body, values = [*loads], dict(zip(found.row_terms, terms))
        else:
            sides.append((self._rows, found.row_terms, down, results[0].shape[0], self._group, group, row))
        for loop, terms, span, most, lanes, outer, inner in sides:
            for term, array in zip(terms, panels(loop, terms, span, most, lanes)):
                values[term] = var = Var("term", term.type)
                body.append(ir.Load(var, array, (outer, *steps, inner)))

        regroups = rounds(sweep)
        updates = [walk.substitute(update, values) for update in found.updates]
        if found.is_numpys_product and self._machine is not SSE:
            updates = [_fused(update, var) for update, var in zip(updates, depth[-1].carried)]
        index = place, poly.total(poly.sub(across[0], origin), poly.mul(number, self._width), lane)
        held = like(sweep.carried)
        before: ir.Body = tuple(ir.Load(var, array, index) for var, array in zip(held, results))
        is_first = ops.FALSE if self._starts_vary else ops.eq(block, 0)
        so_far = tuple(ops.select(is_first, x, y) for x, y in zip(sweep.initial, held))
        nest: ir.Body = (*body, ir.Assign(depth[-1].carried, tuple(updates)))
        for level, loop in reversed(list(enumerate(depth))):
            initial = loop.initial if level else sweep.seeds if regroups else so_far
            nest = (ir.For(loop.index, loop.start, loop.stop, nest, loop.carried, initial, fastmath=loop.fastmath),)
            nest += (ir.Assign(depth[level - 1].carried, loop.carried),) if level else ()
        totals = merge(sweep, so_far, sweep.carried)[0] if regroups else sweep.carried
        stores = (ir.Store(array, index, total) for array, total in zip(results, totals))
        one = *lead, *(nest + before if regroups else before + nest), *stores
        kernel = jam(one, [walk.Substitution({row: Const(k)}) for k in range(self._group)])
        plan = Lanes(self._width, self._width, self._element)
        kernel = (ir.For(group, ops.ZERO, groups, kernel),)
        wide = LaneLoop(lane, ops.ZERO, Const(self._width), kernel, order=_PARALLEL, schedule=plan, span=sweep.span)
        each.append(ir.For(number, ops.ZERO, strips, (wide,)))
        return *code, ir.For(block, ops.ZERO, blocks, tuple(each))

    def _lies_along(self, loop: ir.For, terms: Terms) -> bool:
        """Whether the terms' elements are neighbours from one iteration to the next, where the depth moves them."""
        moving = {each.index for each in self._found.depth}
        positions = (load.array.position(load.index) for load in self._found.loads_of(terms))
        return all(isinstance(step_along(loop, x), Const) for x in positions if not moving.isdisjoint(x.free))

    def _pack(self, loop: ir.For, terms: Terms, span: Range, panels: list[ir.Array], depth: list[ir.For]) -> ir.Body:
        """The operand is read in the order in which it lies. Zeros fill up the last panel."""
        lanes, gathers = panels[0].shape[-1], not self._lies_along(loop, terms)
        count = ops.ceiling(ops.trips(*span), lanes)
        number, lane, lead = counter("panel", count), counter("lane", lanes), list[ir.Stmt]()
        first = poly.add(span[0], poly.mul(number, lanes))
        index = number, *(poly.sub(each.index, each.start) for each in depth), lane
        at = bind(lead, loop.index.name, poly.add(first, lane), loop.index.low, loop.index.high)
        loads, values = self._found.computed(terms, {loop.index: at})
        left = ops.sub(span[1], first)

        def fill(stop: Expr, contents: Terms, *body: ir.Stmt) -> ir.Body:
            body += tuple(ir.Store(array, index, x) for array, x in zip(panels, contents))
            body = _over(depth, body) if gathers else body
            return walk.clone((ir.For(lane, ops.ZERO, stop, body, order=_PARALLEL, span=self._sweep.span),))[0]

        whole, some = (fill(stop, values, *lead, *loads) for stop in (lanes, ops.minimum(left, lanes)))
        last = fill(lanes, [Const(0, term.type) for term in terms]) + some
        each = (ir.For(number, ops.ZERO, count, (ir.If(ops.ge(left, lanes), whole, last),)),)
        return each if gathers else _over(depth, each)


def _over(loops: Sequence[ir.For], body: ir.Body) -> ir.Body:
    for loop in reversed(loops):
        body = (ir.For(loop.index, loop.start, loop.stop, body),)
    return body


def _within(loop: ir.For, start: Expr, stop: Expr) -> ir.For:
    return replace(loop, start=ops.maximum(loop.start, start), stop=ops.minimum(loop.stop, stop))


def _evenly(code: list[ir.Stmt], count: Expr, wanted: Expr, grain: int, most: int) -> Expr:
    """A multiple of `grain` near what is `wanted`, which cuts a positive `count` into pieces of about one length."""
    grains = ops.ceiling(count, grain)
    pieces = ops.ceiling(grains, ops.maximum(ops.minimum(ops.floordiv(wanted, grain), most // grain), 1))
    return bind(code, "length", ops.mul(ops.ceiling(grains, pieces), grain), grain, most)


def _fused(update: Expr, total: Var) -> Expr:
    """`total + (a * b - c * d)` as a chain of fused multiply-adds."""
    products = products_in(update, total)
    result = total if products else update
    for negated, a, b in products:
        result = ops.apply("fma", ops.apply("neg", a) if negated else a, b, result)
    return result
