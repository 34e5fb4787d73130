"""Gives a loop a single exit, so that a kernel can hold the loop while the host ends the call. Always legal.

for i: if c: return x       ->      for i: if c: returned = True; saved = x; break
                                    if returned: return saved
"""

from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu.survey import outlives


def return_after_loops(program: ir.Program, report: Report) -> ir.Program:
    def change(stmt: ir.Stmt) -> ir.Body:
        done = effects(stmt)
        return _as_block(stmt) if isinstance(stmt, ir.For | ir.Loop) and done.returns and not done.host else (stmt,)

    return replace(program, body=walk.rewrite(program.body, change))


def raise_after_loops(program: ir.Program, report: Report) -> ir.Program:
    """So a loop of small steps stays in one kernel although it holds an `assert`."""
    return return_after_loops(program, report) if any(map(walk.raises, walk.statements(program.body))) else program


def _as_block(original: ir.Stmt) -> ir.Body:
    [loop], renamed = walk.clone((original,))
    inside, label, kept = walk.defined_in([loop]), ir.Label("loop"), outlives(original)
    returns = {s: ordered(walk.free_vars([s]) & inside) for s in walk.statements([loop]) if isinstance(s, ir.Return)}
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
        leaving[ending] = ir.Assign(results, values(known)), ir.Exit(label, span=ending.span)
        returning = walk.substitute_body([ending], saved)
        is_certain = number == len(returns) and not walk.falls_through((loop,))
        after += returning if is_certain else [ir.If(ops.eq(taken, number), returning)]
    body = walk.rewrite([loop], lambda stmt: leaving.get(stmt, stmt))
    body = with_assignment(body, results, values({var: renamed(var) for var in kept}))
    return ir.Block(label, body, results, span=loop.span), *after
