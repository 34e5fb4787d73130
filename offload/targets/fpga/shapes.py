"""What the user asserts of sizes, built into the hardware as constants and as narrow integers.

    assert len(a) == 64 and len(b) <= 1000      ->      64 for each `len(a)`; ten bits for `len(b)`

Legal because the host has made the assertions before any kernel starts.
"""

from dataclasses import replace
from itertools import takewhile

from offload.analysis.integers import flow
from offload.analysis.integers.bounds import lower, upper
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Var, ordered
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify.simplifier import simplify
from offload.passes.simplify.value_ranges import narrow_integers
from offload.targets.fpga import tuning


def greatest(value: Expr, facts: Facts) -> int:
    """A constant bound, by way of those on loops' ranges and then on lengths."""
    most = value.high
    for _ in range(tuning.MOST_ELIMINATIONS):
        if value.free and most > tuning.MOST_MULTIPLEXED:
            value = upper(facts, value, value.free)
            most = min(most, value.high)
    return most


def _narrowed(var: Var, facts: Facts) -> Expr:
    low, high = max(lower(facts, var, {var}).low, var.low), min(upper(facts, var, {var}).high, greatest(var, facts))
    if low == high:
        return Const(low)
    return Var(var.name, var.type, low, high) if Type.I32.low < low < high <= Type.I32.high < var.high else var


def _opening(program: ir.Program) -> ir.Body:
    """The statements before the first that touches memory."""
    return tuple(takewhile(lambda s: not ((done := effects(s)).reads or done.writes or done.loops), program.body))


def asserted_constants(program: ir.Program) -> dict[Expr, Expr]:
    """The parameters that have one value once the program's opening has passed."""
    opening, facts = _opening(program), Facts.of(program)
    for stmt in opening:
        facts = flow.after(facts, stmt)
    tested = (
        var
        for var in ordered(walk.free_vars(opening) | walk.variables(program.assumptions))
        if var in program.parameters and var.type is Type.I64
    )
    return {var: value for var in tested if isinstance(value := _narrowed(var, facts), Const)}


def propagate_shapes(program: ir.Program, report: Report) -> ir.Program:
    rename, first = walk.Substitution(asserted_constants(program)), len(_opening(program))

    def change(stmt: ir.Stmt) -> ir.Stmt:
        # Python gets the caller's own array only under the program's spelling of it.
        return stmt if isinstance(stmt, ir.Host | ir.Return) else walk.map_exprs(stmt, rename)

    opening = (change(stmt) if isinstance(stmt, ir.Alloc) else stmt for stmt in program.body[:first])
    body = (*opening, *walk.rewrite(program.body[first:], change))
    # The prover does not see by itself that the last whole tile, `16 * (n // 16)`, ends within `n`.
    tiles = (
        ops.le(poly.mul(*op.args[1:], op), op.args[0])
        for op in walk.operations(walk.statements(body))
        if _counts_tiles(op) and op.free <= set(program.parameters)
    )
    program = replace(program, body=body, assumptions=(*program.assumptions, *tiles))
    return simplify(narrow_integers(program, report) if rename.mapping else program, report)


def _counts_tiles(op: Op) -> bool:
    return op.op == "floordiv" and op.type is Type.I64 and op.args[0].low >= 0 and op.args[1].low == op.args[1].high > 0


def with_narrow_inputs(kernel: ir.Stmt, parameters: tuple[Var, ...], facts: Facts) -> ir.Body:
    """The kernel, after new names for the parameters that the facts bound. Its loops' indices narrow with them."""
    used = (var for var in ordered(walk.free_vars([kernel])) if var in parameters and var.type is Type.I64)
    narrow = {var: new for var in used if (new := _narrowed(var, facts)) is not var}
    names = (ir.Let(new, var) for var, new in narrow.items() if isinstance(new, Var))
    rename = walk.Substitution(narrow)
    for loop in (stmt for stmt in walk.statements([kernel]) if isinstance(stmt, ir.For)):
        index, low, high = loop.index, rename(loop.start).low, rename(loop.stop).high - 1
        if low > index.low or high < index.high:
            rename.mapping[index] = Var(index.name, index.type, max(low, index.low), min(high, index.high))
    return *names, *walk.rewrite([kernel], lambda stmt: walk.map_exprs(stmt, rename))
