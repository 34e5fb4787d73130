"""Single array elements, and whether they may be read ahead of the program's own access."""

from offload.analysis.joins import all_statements
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr

Index = tuple[Expr, ...]
Element = tuple[ir.Array, Index]


def differ(a: Expr, b: Expr) -> Expr:
    return ops.ne(ops.bit_pattern(a), ops.bit_pattern(b))


def always_accessed(loop: ir.For) -> dict[Element, bool]:
    """The elements that the first iteration is sure to access, so that they exist, and whether it writes them."""
    found: dict[Element, bool] = {}
    checked = False
    for stmt in loop.body:
        if isinstance(stmt, ir.Access):
            element = stmt.array, stmt.index
            if element in found or not checked:
                found[element] = found.get(element, False) or isinstance(stmt, ir.Store)
        elif effects(stmt).leaves:
            break
        else:
            checked |= effects(stmt).checks
    return found


def whole_arrays(program: ir.Program) -> set[ir.Array]:
    """Those that may be read early. Any other may be a reshape that will fail, or a variable that was never set."""
    return {*program.arrays, *(stmt.array for stmt in all_statements(program) if isinstance(stmt, ir.Alloc))}
