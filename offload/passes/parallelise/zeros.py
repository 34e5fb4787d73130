"""An inspector for a float `min` or `max` into array elements. 0.0 and -0.0 tie, so order decides which is kept.

for i in range(n):                          if no x[i] is a zero that could tie: the loop in parallel
    h[k[i]] = min(h[k[i]], x[i])     ->     else: the loop as it was
"""

from dataclasses import replace

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.reductions.accumulations import Accumulation
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr
from offload.passes.parallelise.inspectors import Inspector, for_all, search_for
from offload.passes.parallelise.versions import Version, with_updates


def tying(loop: ir.For, version: Version) -> list[Accumulation]:
    """The accumulations that zeros could make depend on the order. An enclosing loop answers for its own updates."""
    return [item for item in version.accumulations if item.ties and not loop.fastmath]


def without_ties(accesses: Accesses, version: Version) -> Version | None:
    """The version, if a pass over the candidates finds no zero that matters. None if no pass can work them out."""
    if not (items := tying(accesses.loop, version)):
        return version
    arrays = {item.stores[0].array for item in items}
    either_sign = {item.stores[0].array for item in items if item.ties == "any zero"}
    loop = with_updates(accesses.loop, version)
    updates = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Update) and stmt.array in arrays)
    ties: dict[ir.Stmt, Expr] = {stmt: _may_tie(stmt.value, stmt.array in either_sign) for stmt in updates}
    if not (search := search_for(Accesses(loop, accesses.aliasing), ties)):
        return None
    earlier = version.inspector or Inspector((), ops.TRUE, "")
    body, passed = for_all(loop, earlier.passed, search)
    text = " and ".join(filter(None, (earlier.text, "no `min` or `max` is offered zeros that tie")))
    return replace(version, inspector=Inspector((*earlier.body, *body), passed, text))


def _may_tie(value: Expr, either_sign: bool) -> Expr:
    if either_sign:
        return ops.eq(value, Const(0.0, value.type))
    return ops.eq(ops.bit_pattern(value), ops.bit_pattern(Const(-0.0, value.type)))
