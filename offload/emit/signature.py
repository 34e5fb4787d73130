"""What a C caller gives to a section, and what it gets back."""

import ast
import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds

from offload.emit.host import quoted
from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.generated import Generated
from offload.ir.types import Type
from offload.rewrite.boundary.columns import suits_a_table
from offload.rewrite.lower import Lowered
from offload.targets.cfamily.names import Names

Part = Expr | ir.Array


def refuse(what: str, span: Span, fix: str) -> NoReturn:
    raise CompileError(f"{what}, which a C library cannot do", span, fix)


def c_type(part: Part) -> str:
    if isinstance(part, ir.Array):
        return re.sub(r"[\W_]+", "_", f"offload_{part.dtype.name}_{part.rank}d")
    return {Type.BOOL: "bool", Type.F32: "float", Type.F64: "double"}.get(part.type, f"{part.type.dtype.name}_t")


def braced(items: Sequence[object]) -> str:
    return "{" + ", ".join(map(str, items or [0])) + "}"


def stored(name: str, content: bytes) -> str:
    """The definition of a C array of these bytes."""
    lines = "".join(f"\n    {quoted(content[k : k + 64])}" for k in range(0, len(content), 64))
    return f"static _Alignas(64) char {name}[] =" + (lines or ' ""') + ";"


@dataclass(frozen=True, eq=False)
class Input:
    """A parameter of the program, with its value in the sample call. One without a `name` is compiled in."""

    part: Var | ir.Array
    name: str | None
    value: Any

    def definition(self, name: str) -> str:
        """Of a C variable with the sample's value."""
        value, heading = self.value, f"static {c_type(self.part)} {name}"
        if isinstance(self.part, Var):
            text = float(value).hex() if self.part.type.is_float else f"{int(value) % 2**64}ULL"
            text = text.replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')
            return f"{heading} = ({c_type(self.part)}){text};"
        low, high = byte_bounds(value) if value.size else (value.ctypes.data,) * 2
        memory, first = bytearray(high - low), value.ctypes.data - low
        if value.size:
            np.ndarray(value.shape, value.dtype, memory, first, value.strides)[...] = value
        fields = f"(void *)({name}_data + {first})", braced(value.shape), braced(value.strides)
        return f"{stored(f'{name}_data', bytes(memory))}\n{heading} = {braced(fields)};"


def _is_passed(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_passed, value)) and not suits_a_table(value)
    return isinstance(value, int | float | complex | np.number | np.bool_ | np.ndarray)


def inputs_of(lowered: Lowered, function: Any, arguments: Sequence[Any]) -> list[Input]:
    """The arguments come first, in their order."""
    program, binding, names = lowered.program, lowered.binding, Names(frozenset({"result"}))
    spelled = list(inspect.signature(function).parameters)
    for name, value in zip(spelled, arguments):
        if not (_is_passed(value) or isinstance(value, str | np.dtype | None) or callable(value)):
            refuse(f"`{name}` passes a {type(value).__name__}", program.span, "pass numbers and arrays")
    bound, found = lowered.guards(*arguments), list[tuple[int, Input]]()
    parts: list[Var | ir.Array] = [*program.scalars, *program.arrays]
    for part, ref, value in zip(parts, (*binding.scalars.values(), *binding.arrays), (*bound[0], *bound[1])):
        root = re.search(r"\ba(\d+)\b(?!')", ref.path)
        if root and _is_passed(arguments[place := int(root[1])]):
            suffix = "_".join(re.findall(r"(?<=\()\d+|(?<=\.)(?:real|imag)", ref.path))
            found.append((place, Input(part, names.fresh(f"{spelled[place]}_{suffix}"), value)))
        else:
            found.append((len(arguments), Input(part, None, value)))
        if isinstance(part, ir.Array) and (part.packed or part.overlaps_itself or part.offset is not ops.ZERO):
            fix = "give sample arrays of numbers, each with its own aligned memory"
            refuse(f"`{part.name}` overlaps, or has fields or misaligned elements", program.span, fix)
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def with_plain_results(program: ir.Program, results: Sequence[Generated]) -> tuple[ir.Program, list[Part]]:
    """Each `return` gives the same list of numbers and arrays. Also gives one such list."""
    returns = (stmt for stmt in walk.statements(program.body) if isinstance(stmt, ir.Return) and not stmt.fault)
    parts = {stmt: _parts(stmt, results[stmt.site]) for stmt in returns}
    forms = {tuple(c_type(part) if isinstance(part, ir.Array) else "" for part in each) for each in parts.values()}
    if len(forms) > 1:
        refuse("this returns different kinds of value on different paths", [*parts][-1].span, "return one kind")
    common = dict(zip(parts, zip(*map(_widened, zip(*parts.values())))))
    body = walk.rewrite(program.body, lambda s: replace(s, values=common.get(s, ())) if s in parts else s)
    return replace(program, body=body), list(next(iter(common.values()), ()))


def _widened(parts: Sequence[Any]) -> Sequence[Any]:
    if isinstance(parts[0], ir.Array):
        return parts
    type = Type.of(reduce(np.promote_types, (part.type.dtype for part in parts)))
    return [ops.cast(part, type) for part in parts]


def _parts(stmt: ir.Return, result: Generated) -> list[Part]:
    """Read from the Python that would build the result."""

    def read(node: ast.AST | None) -> list[Any]:
        match node:
            case ast.Subscript(ast.Name("values"), ast.Constant(int(position))):
                return [stmt.values[position]]
            case ast.Tuple(items) | ast.Dict(values=items):
                return [part for item in items for part in read(item)]
            case ast.IfExp(ast.Compare(selector, _, [ast.Constant(int(option))]), then, orelse):
                if len(sides := read(then) + read(orelse)) == 2:
                    return [ops.select(ops.eq(read(selector)[0], option), *_widened(sides))]
            case ast.Call(ast.Name(name), [first, *_] as items):
                maker = result.constants.get(name, complex)
                if isinstance(getattr(maker, "func", maker), type) or getattr(maker, "func", None) == tuple.__new__:
                    return read(ast.Tuple(items))
                if getattr(maker, "__name__", "") == "_as_given":
                    return read(first)
            case ast.Name(name) if result.constants[name] is None:
                return []
        refuse("this returns more than numbers and arrays", stmt.span, "return those, or a tuple of them")

    match ast.parse(result.text).body:
        case [ast.FunctionDef(body=[ast.Return(value)])]:
            return read(value)
    refuse("this changes Python objects", stmt.span, "keep what changes in arrays, and pass those")
