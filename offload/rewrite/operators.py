"""Python's operators and truth tests, on values of any kind."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from offload.ir import ops
from offload.ir.expr import Expr
from offload.rewrite import conversions, elementwise, enums, numbers, views
from offload.rewrite.attributes import special_method
from offload.rewrite.context import Context
from offload.rewrite.library import prelude, registry
from offload.rewrite.library.arithmetic import scalar
from offload.rewrite.values import (
    FLOAT,
    Choice,
    Constant,
    Dict,
    NotConstant,
    Object,
    Range,
    Row,
    Scalar,
    Table,
    Text,
    Tuple,
    Value,
    View,
    constant,
    describe,
    known,
    python,
    same_constant,
    type_of,
)


class Operator(NamedTuple):
    python: Callable[..., Any]
    ufunc: np.ufunc
    # The method that the right operand offers, where it is not `__rNAME__`.
    mirror: str | None = None

    @property
    def name(self) -> str:
        return self.python.__name__.rstrip("_")


OPERATORS = {
    "Add": Operator(operator.add, np.add),
    "Sub": Operator(operator.sub, np.subtract),
    "Mult": Operator(operator.mul, np.multiply),
    "Div": Operator(operator.truediv, np.divide),
    "FloorDiv": Operator(operator.floordiv, np.floor_divide),
    "Mod": Operator(operator.mod, np.remainder),
    "Pow": Operator(operator.pow, np.power),
    "MatMult": Operator(operator.matmul, np.matmul),
    "LShift": Operator(operator.lshift, np.left_shift),
    "RShift": Operator(operator.rshift, np.right_shift),
    "BitAnd": Operator(operator.and_, np.bitwise_and),
    "BitOr": Operator(operator.or_, np.bitwise_or),
    "BitXor": Operator(operator.xor, np.bitwise_xor),
    "Lt": Operator(operator.lt, np.less, "gt"),
    "LtE": Operator(operator.le, np.less_equal, "ge"),
    "Gt": Operator(operator.gt, np.greater, "lt"),
    "GtE": Operator(operator.ge, np.greater_equal, "le"),
    "Eq": Operator(operator.eq, np.equal, "eq"),
    "NotEq": Operator(operator.ne, np.not_equal, "ne"),
    "USub": Operator(operator.neg, np.negative),
    "UAdd": Operator(operator.pos, np.positive),
    "Invert": Operator(operator.invert, np.invert),
    "Abs": Operator(operator.abs, np.absolute),
}
_NOT_IMPLEMENTED = Constant(NotImplemented)
_LARGEST_FOLDED_EXPONENT = 4096


def boolean(value: object) -> Expr:
    return ops.TRUE if value else ops.FALSE


def refuse_text(cx: Context) -> NoReturn:
    cx.refuse("a string made at run time can only be printed, raised or returned", "work on the numbers instead")


def truth(cx: Context, value: Value) -> Expr:
    match value:
        case Scalar():
            return conversions.truth(value)
        case Choice():
            return scalar(cx.each(value, lambda option: python(truth(cx, option)))).expr
        case View():
            cx.check(ops.eq(value.size, 1), ValueError, "the truth value of an array of {} is ambiguous", value.size)
            return conversions.truth(views.load(cx, value, (ops.ZERO,) * value.rank))
        case Constant(item):
            return boolean(item)
        case Text():
            refuse_text(cx)
    if method := special_method(cx, value, "__bool__") or special_method(cx, value, "__len__"):
        return truth(cx, cx.call(method, ()))
    if isinstance(value, Tuple | Dict | Table | Range):
        return truth(cx, cx.run(len, value))
    return ops.TRUE


def _folded(cx: Context, op: Operator, *values: Value) -> Value | None:
    """Python itself works out an operation on its own constants."""
    if not all(isinstance(value, Constant) or numbers.is_python_number(value) for value in values):
        return None
    try:
        operands = [known(value) for value in values]
    except NotConstant:
        return None
    if op.name in ("pow", "lshift") and isinstance(operands[1], int) and operands[1] > _LARGEST_FOLDED_EXPONENT:
        return None
    try:
        return constant(op.python(*operands))
    except (ArithmeticError, TypeError, ValueError) as error:
        cx.fail(type(error), str(error))


def _is_numeric(value: Value) -> bool:
    return isinstance(value, Scalar | View) or conversions.is_large_int(value)


def unary(cx: Context, op: Operator, value: Value) -> Value:
    if isinstance(value, Choice):
        return cx.each(value, lambda option: unary(cx, op, option))
    value = enums.plain(value)
    if folded := _folded(cx, op, value):
        return folded
    if isinstance(value, Scalar) and value.weak:
        return numbers.unary(cx, op.ufunc, value)
    if _is_numeric(value):
        return cx.run(op.ufunc, value)
    if method := special_method(cx, value, f"__{op.name}__"):
        return cx.call(method, ())
    cx.fail(TypeError, f"bad operand for {op.name}: {describe(value)}")


def binary(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    if isinstance(a, Choice):
        return cx.each(a, lambda option: binary(cx, op, option, b))
    if isinstance(b, Choice):
        return cx.each(b, lambda option: binary(cx, op, a, option))
    in_python = all(isinstance(x, Constant) or numbers.is_python_number(x) for x in (a, b))
    a, b = (enums.plain(a), enums.plain(b)) if in_python else (a, b)
    if folded := _folded(cx, op, a, b):
        return folded
    if (
        isinstance(a, Scalar)
        and a.python_type is complex
        and isinstance(b, Scalar)
        and b.dtype == FLOAT
        and not op.mirror
    ):
        b = replace(b, weak=True)  # `np.float64` is a `float`, so `complex` does the work itself
    if numbers.is_python_number(a) and numbers.is_python_number(b) and op.ufunc is not np.matmul:
        return numbers.binary(cx, op.ufunc, a, b)
    if _is_numeric(a) and _is_numeric(b):
        return _on_numpy(cx, op, a, b)
    if isinstance(a, View) and elementwise.is_array_like(b) and not _makes_numpy_defer(type_of(b)):
        return cx.run(op.ufunc, a, b)
    if isinstance(a, Scalar | View) and not numbers.is_python_number(a) and not _makes_numpy_defer(type_of(b)):
        if isinstance(b, Tuple) and (op.name != "mul" or special_method(cx, b, "__rmul__")):
            return cx.run(op.ufunc, a, b)
        a = _as_numpy_hands_it_on(cx, a, b) if isinstance(b, Object | Row) else a
    mirror = op.mirror or f"r{op.name}"
    methods = [(special_method(cx, a, f"__{op.name}__"), b), (special_method(cx, b, f"__{mirror}__"), a)]
    return _first_that_works(cx, methods, lambda: _built_in(cx, op, a, b))


def _makes_numpy_defer(cls: type) -> bool:
    return getattr(cls, "__array_ufunc__", NotImplemented) is None or getattr(cls, "__array_priority__", 0) > 0


def _as_numpy_hands_it_on(cx: Context, left: Scalar | View, right: Object | Row) -> Value:
    """NumPy puts an object on its right into an array, and applies the operator to Python's own numbers."""
    hooks = ("__getitem__", "__array__", "__array_ufunc__")
    if isinstance(left, View) or any(hasattr(right.cls, name) for name in hooks):
        fix = f"put the object on the left, or set `__array_ufunc__ = None` in `{right.cls.__name__}`"
        cx.refuse(f"NumPy would make an array of {describe(right)} here, which cannot be compiled", fix)
    return registry.METHODS["item"](cx, left)


def _on_numpy(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    if op.name in ("eq", "ne") and any(isinstance(x, View) and x.dtype.fields for x in (a, b)):
        cx.refuse("comparing records cannot be compiled", "compare their fields")
    if op.ufunc is np.power and isinstance(b, Scalar):
        b = replace(b, parts=tuple(cx.settle(part, 64) for part in b.parts))
        if isinstance(a, View) and a.dtype.kind in "fc" and b == constant(0.5):
            return cx.run(np.sqrt, a)
    return cx.run(op.ufunc, a, b)


def _first_that_works(cx: Context, methods: list[tuple[Value | None, Value]], otherwise: Callable[[], Value]) -> Value:
    if not methods:
        return otherwise()
    (method, other), *rest = methods
    result = cx.call(method, (other,)) if method else _NOT_IMPLEMENTED
    return cx.each(result, lambda x: _first_that_works(cx, rest, otherwise) if x == _NOT_IMPLEMENTED else x)


def _built_in(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """What Python does for operands that have no method of the user's."""
    if isinstance(a, Tuple | Table) and isinstance(b, Tuple | Table) and (op.mirror or op.name == "add"):
        if not op.mirror:
            return registry.HOOKS["concatenate"](cx, a, b)
        if op.name in ("eq", "ne") and a.cls is b.cls and Table in (type(a), type(b)):
            same = truth(cx, cx.run(prelude.are_equal, a, b))
            return python(same if op.name == "eq" else ops.not_(same))
        return _compare_sequences(cx, op, _itemised(cx, a), _itemised(cx, b))
    sequence, other = (a, b) if elementwise.is_array_like(a) and not isinstance(a, View) else (b, a)
    if isinstance(sequence, Tuple | Table) and isinstance(other, Scalar) and other.kind in "biu" and op.name == "mul":
        return registry.HOOKS["repeat"](cx, sequence, other)
    if elementwise.is_array_like(sequence) and _is_numeric(other) and not numbers.is_python_number(other):
        return cx.run(op.ufunc, a, b)
    if any(isinstance(x, Text) or (isinstance(x, Constant) and isinstance(x.value, str)) for x in (a, b)):
        if op.name in ("add", "mul", "mod"):
            return Text(op.python, (a, b))
        if isinstance(a, Text) or isinstance(b, Text):
            refuse_text(cx)
    if op.name in ("eq", "ne") and not isinstance(a, View) and not isinstance(b, View):
        method = special_method(cx, a, "__eq__") if op.name == "ne" else None
        same = truth(cx, cx.call(method, (b,))) if method else identical(cx, a, b)
        return python(same if op.name == "eq" else ops.not_(same))
    if isinstance(a, Table | View | Dict) or isinstance(b, Table | View | Dict):
        cx.refuse(f"`{op.name}` of {describe(a)} and {describe(b)} cannot be compiled", "use arrays of numbers")
    cx.fail(TypeError, f"unsupported operands for {op.name}: {describe(a)} and {describe(b)}")


def _itemised(cx: Context, sequence: Tuple | Table) -> Tuple:
    found = sequence if isinstance(sequence, Tuple) else cx.run(tuple, sequence)
    assert isinstance(found, Tuple)
    return Tuple(found.items, sequence.cls)


def _compare_sequences(cx: Context, op: Operator, a: Tuple, b: Tuple) -> Value:
    if set in (a.cls, b.cls):
        cx.refuse("comparing sets cannot be compiled", "compare their items")
    if (a.cls is list) != (b.cls is list):
        return _folded(cx, op, Constant([]), Constant(())) or a
    if not a.items or not b.items:
        return constant(op.python(len(a.items), len(b.items)))
    x, y = a.items[0], b.items[0]
    return cx.branch(
        truth(cx, binary(cx, OPERATORS["Eq"], x, y)),
        lambda: _compare_sequences(cx, op, Tuple(a.items[1:]), Tuple(b.items[1:])),
        lambda: constant(op.name == "ne") if op.name in ("eq", "ne") else binary(cx, op, x, y),
    )


def in_place(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """`a op= b`; gives what the target is then set to."""
    if isinstance(a, Choice):
        return cx.each(a, lambda option: in_place(cx, op, option, b))
    if isinstance(a, View):
        if op.ufunc is np.matmul:
            elementwise.assign(cx, a, cx.run(np.matmul, a, b))
            return a
        return cx.run(op.ufunc, a, b, out=a)
    if isinstance(a, Table | Tuple) and a.cls is list:
        cx.refuse("a container that grows cannot be compiled", "fill an array of a known size")
    return _first_that_works(cx, [(special_method(cx, a, f"__i{op.name}__"), b)], lambda: binary(cx, op, a, b))


def identical(cx: Context, a: Value, b: Value) -> Expr:
    """`a is b`."""
    match a, b:
        case Choice(), _:
            return scalar(cx.each(a, lambda option: python(identical(cx, option, b)))).expr
        case _, Choice():
            return identical(cx, b, a)
        case Constant(), Constant():
            return boolean(same_constant(a.value, b.value))
        case Scalar(kind="b"), Scalar(kind="b") if a.weak == b.weak:
            return ops.not_(ops.apply("xor", a.expr, b.expr))
        case Scalar(), Scalar() if a.enum and b.enum:
            return ops.eq(a.expr, b.expr) if a.enum is b.enum else ops.FALSE
        case Scalar(), Scalar() if a.python_type is not b.python_type:
            return ops.FALSE
        case Row(), Row() if a.column is b.column:
            return ops.eq(a.index, b.index)
        case Object(), Object() if a.owner == b.owner or cx.sealed.isdisjoint((a.owner, b.owner)):
            return boolean(a.owner == b.owner)
        case _ if type_of(a) is not type_of(b):
            return ops.FALSE
        case _ if (x := cx.inputs.origin(a)) and (y := cx.inputs.origin(b)) and not isinstance(a, Object | Scalar):
            cx.binding.guard("({} is {}) is {}", x, y, x.value is y.value)
            return boolean(x.value is y.value)
    cx.refuse(f"`is` on {describe(a)} cannot be compiled", "compare with `==`, or pass a flag")


def contains(cx: Context, container: Value, item: Value) -> Expr:
    """`item in container`."""
    if method := special_method(cx, container, "__contains__"):
        return truth(cx, cx.call(method, (item,)))
    if isinstance(container, Constant) and isinstance(container.value, bytes) and isinstance(item, Scalar):
        number = conversions.to_index(cx, item)
        cx.check(ops.and_(ops.le(0, number), ops.lt(number, 256)), ValueError, "byte must be in range(0, 256)")
        container = constant(tuple(container.value))
    if isinstance(container, Tuple) and container.cls is set:
        container = Tuple(container.items, ref=container.ref)
    if isinstance(container, Constant):
        return boolean(cx.static(item, "what is looked for") in container.value)
    if isinstance(container, View) and container.rank != 1:
        return truth(cx, cx.run(np.any, cx.run(np.equal, container, item)))
    if isinstance(container, Range) and container.step is ops.ONE and isinstance(item, Scalar) and item.kind == "i":
        number = conversions.to_index(cx, item)
        return ops.and_(ops.le(container.start, number), ops.lt(number, container.stop))
    return truth(cx, cx.run(prelude.contains, container, item))
