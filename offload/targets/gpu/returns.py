"""Gives a loop a single exit, so that a kernel can hold the loop while the host ends the call. Always legal.

for i: if c: return x       ->      for i: if c: returned = True; saved = x; break
                                    if returned: return saved
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, updated, with_assignment
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu.survey import outlives


def return_after_loops(program: ir.Program, report: Report) -> ir.Program:
    def change(stmt: ir.Stmt) -> ir.Body:
        done = effects(stmt)
        return with_one_exit(stmt) if isinstance(stmt, ir.For | ir.Loop) and done.returns and not done.host else (stmt,)

    return replace(program, body=walk.rewrite(program.body, change))


def raise_after_loops(program: ir.Program, report: Report) -> ir.Program:
    """So a loop of small steps stays in one kernel although it holds an `assert`."""
    return return_after_loops(program, report) if any(map(walk.raises, walk.statements(program.body))) else program


def name_outcomes(program: ir.Program) -> ir.Program:
    """What a call returns, and whether it raises, get names. The device then works them out, if it has the operands."""

    def change(stmt: ir.Stmt) -> ir.Body:
        out: list[ir.Stmt] = []
        if isinstance(stmt, ir.Return) and not stmt.fault:
            values = [bind(out, "result", value) if isinstance(value, Expr) else value for value in stmt.values]
            stmt = updated(stmt, values=tuple(values))
        elif isinstance(stmt, ir.If) and is_assertion(stmt):
            stmt = updated(stmt, condition=bind(out, "fails", stmt.condition))
        return *out, stmt

    return replace(program, body=walk.rewrite(program.body, change))


def is_assertion(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.If) and not stmt.orelse and any(map(walk.raises, stmt.then[-1:]))


def _endings(loop: ir.Stmt) -> Iterator[ir.Body]:
    """The statements by which control leaves the loop: a `Return`, or an `Exit` with the `Assign` before it."""
    outside = effects(loop).exits
    for body in (body for stmt in walk.statements([loop]) for body in walk.bodies(stmt)):
        match body[-2:]:
            case [ir.Assign(), ir.Exit(label)] if label in outside:
                yield body[-2:]
            case [*_, last] if isinstance(last, ir.Return) or (isinstance(last, ir.Exit) and last.label in outside):
                yield (last,)


def with_one_exit(original: ir.Stmt) -> ir.Body:
    """A block that holds the loop, and then the statements that leave as it would have."""
    [loop], renamed = walk.clone((original,))
    inside, label, kept = walk.defined_in([loop]), ir.Label("loop"), outlives(original)
    returns = {ending: ordered(walk.free_vars(ending) & inside) for ending in _endings(loop)}
    taken = Var("returned", Type.I64, 0, len(returns))
    saved = {var: var.fresh() for needed in returns.values() for var in needed}
    results = (taken, *saved.values(), *kept)

    # A null buffer would not do for these: where the CPU runs the loop, they are addresses, not handles.
    unchanged = dict(zip(kept, getattr(original, "initial", ())))

    def values(known: dict[Var, Expr]) -> tuple[Expr, ...]:
        known = unchanged | known
        return tuple(known.get(var, Const(min(max(0, var.low), var.high), var.type)) for var in results)

    leaving: dict[ir.Stmt, ir.Body] = {}
    after: list[ir.Stmt] = []
    for number, (ending, needed) in enumerate(returns.items(), 1):
        known: dict[Var, Expr] = {taken: Const(number), **{saved[var]: var for var in needed}}
        leaving.update(dict.fromkeys(ending, ()))
        leaving[ending[-1]] = ir.Assign(results, values(known)), ir.Exit(label, span=ending[-1].span)
        returning = walk.substitute_body(ending, saved)
        is_certain = number == len(returns) and not walk.falls_through((loop,))
        after += returning if is_certain else [ir.If(ops.eq(taken, number), returning)]
    body = walk.rewrite([loop], lambda stmt: leaving.get(stmt, stmt))
    body = with_assignment(body, results, values({var: renamed(var) for var in kept}))
    return ir.Block(label, body, results, span=loop.span), *after
