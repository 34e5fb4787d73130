"""Each maths function as a C function, and its rare cases as functions that stay out of line."""

from collections.abc import Callable

from offload.ir import ops, walk
from offload.ir.expr import Const, Expr
from offload.ir.maths import Routine
from offload.ir.types import Type
from offload.targets.cfamily.support import Support

Spell = Callable[[Expr], str]


def _long_constants(support: Support, routine: Routine) -> dict[Expr, str]:
    """The text of each double that needs more than its upper 32 bits, where the dialect keeps those in an array."""
    parts = walk.subexpressions(*routine.results, *(routine.shortcut or ()))
    doubles = [expr for expr in parts if isinstance(expr, Const) and expr.type is Type.F64]
    long = [const for const in doubles if ops.bit_pattern(const).low % 2**32]
    if not (long and support.dialect.constant_array):
        return {}
    array = support.constants(f"{routine.name}_constants", Type.F64, [repr(const.value) for const in long])
    return {const: f"{array}[{k}]" for k, const in enumerate(long)}


def define_routine(support: Support, routine: Routine, speller: Callable[[Spell], Spell], *, rare: bool = False) -> str:
    """Gives its name. `speller` makes a speller from the function that gives the text of operands."""
    if name := support.defined(routine.name):
        return name
    known = {var: var.name for var in routine.parameters} | _long_constants(support, routine)
    type = support.type(routine.value.type)
    lines: list[str] = []

    def compute(*roots: Expr, indent: str = "") -> dict[Expr, str]:
        texts = dict(known)
        spell = speller(texts.__getitem__)
        for expr in walk.subexpressions(*roots):
            if isinstance(expr, Const):
                texts[expr] = known.get(expr) or spell(expr)
            elif expr not in texts:
                texts[expr] = f"t{len(lines)}"
                lines.append(f"{indent}{support.type(expr.type)} {texts[expr]} = {spell(expr)};")
        return texts

    if routine.shortcut:
        holds, value = routine.shortcut
        lines.append(f"if ({compute(holds)[holds]}) {{")
        lines.append(f"    return {compute(value, indent='    ')[value]};\n}}")
    texts = compute(*routine.results)
    result = texts[routine.value]
    arguments = ", ".join(var.name for var in routine.parameters)
    for condition, other in routine.exceptions:
        function = define_routine(support, other, speller, rare=True)
        lines.append(f"if ({texts[condition]}) {result} = {function}({arguments});")
    parameters = ", ".join(f"{type} {var.name}" for var in routine.parameters)
    return support.define(routine.name, type, parameters, "\n".join([*lines, f"return {result};"]), rare=rare)
