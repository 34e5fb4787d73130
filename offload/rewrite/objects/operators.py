"""Python's operators and truth tests, on values of any kind."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from offload.ir import maths, ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type, count_parts
from offload.rewrite.arrays import elementwise, promotion
from offload.rewrite.arrays.tensors import operations as tensors
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, registry, views
from offload.rewrite.core.values import (
    FLOAT,
    NONE,
    Bound,
    Choice,
    Constant,
    Dict,
    Native,
    NotConstant,
    Object,
    Opaque,
    Range,
    Row,
    Scalar,
    Slice,
    Store,
    Stream,
    String,
    Table,
    Text,
    Tuple,
    Value,
    View,
    class_of,
    constant,
    describe,
    is_fixed_table,
    is_stored_sequence,
    is_string,
    known,
    python,
    same_constant,
    tensor_kind,
    type_of,
)
from offload.rewrite.objects import texts
from offload.rewrite.objects.attributes import CONTAINERS, is_extended, special_method
from offload.rewrite.scalars import enums, numbers, prelude
from offload.rewrite.scalars.arithmetic import float_power, scalar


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
_SHORT_CUTS = (2, 0.5, 1, 0, -1)


def boolean(value: object) -> Expr:
    return ops.TRUE if value else ops.FALSE


def truth(cx: Context, value: Value) -> Expr:
    if isinstance(value, Opaque):
        return scalar(cx.in_python(bool, value)).expr
    if method := special_method(cx, value, "__bool__"):
        return scalar(cx.each(cx.call(method, ()), partial(_must_be_bool, cx))).expr
    if not isinstance(value, Scalar) and special_method(cx, value, "__len__"):
        return truth(cx, cx.run(len, value))
    match value:
        case Scalar():
            return casts.truth(value)
        case Choice():
            return scalar(cx.each(value, lambda option: python(truth(cx, option)))).expr
        case View():
            cx.check(ops.eq(value.size, 1), ValueError, "the truth value of an array of {} is ambiguous", value.size)
            return casts.truth(views.load(cx, value, (ops.ZERO,) * value.rank))
        case Constant(item):
            return boolean(item)
    if isinstance(value, Tuple | Dict | Table | Range | String | Text):
        return truth(cx, cx.run(len, value))
    return ops.TRUE


def _must_be_bool(cx: Context, value: Value) -> Value:
    return (
        value if type_of(value) is bool else cx.fail(TypeError, f"__bool__ should return bool, not {describe(value)}")
    )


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
    with cx.failing_on(ArithmeticError, TypeError, ValueError):
        result = op.python(*operands)
    if op.name == "pow" and type(result) is float and all(isinstance(value, Scalar) for value in values):
        # A constant must get the value that a variable would.
        power = float_power(*(Const(operand, Type.F64) for operand in operands))
        if maths.fold(power) is not Const(result, Type.F64):
            return python(power)
    return cx.inputs.fixed(result) if isinstance(result, Enum) else constant(result)


def _is_numeric(value: Value) -> bool:
    return isinstance(value, Scalar | View) or conversions.is_large_int(value)


def unary(cx: Context, op: Operator, value: Value) -> Value:
    if isinstance(value, Choice):
        return cx.each(value, lambda option: unary(cx, op, option))
    if isinstance(value, Opaque):
        return cx.in_python(op.python, value)
    if tensor_kind(value):
        return tensors.operate(cx, op.python, value)
    if method := special_method(cx, value, f"__{op.name}__"):
        return cx.call(method, ())
    if op.name == "invert" and enums.is_flag(value):
        return enums.inverted(cx, scalar(value))
    value = enums.plain(value)
    if folded := _folded(cx, op, value):
        return folded
    if isinstance(value, Scalar) and value.weak:
        return numbers.unary(cx, op.ufunc, value)
    if _is_numeric(value):
        return cx.run(op.ufunc, value)
    cx.fail(TypeError, f"bad operand for {op.name}: {describe(value)}")


def binary(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    a, b = promotion.beside_arrays((a, b))
    if any(isinstance(x, Tuple) and x.is_view for x in (a, b)):
        cx.refuse(f"`{op.name}` of a dict's keys, values or items cannot be compiled", "loop over them, or use `in`")
    if op.name == "add" and all(type(x) is Choice and all(map(is_string, x.options)) for x in (a, b)):
        cx.inputs.prefer_data()  # Each pair of options would be another constant.
    if isinstance(a, Choice):
        return cx.each(a, lambda option: binary(cx, op, option, option if b == a else b))
    if isinstance(b, Choice):
        return cx.each(b, lambda option: binary(cx, op, a, option))
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        return cx.in_python(op.python, a, b)
    if tensor_kind(a) or tensor_kind(b):
        return _first_that_works(cx, _methods(cx, op, a, b), lambda: tensors.operate(cx, op.python, a, b))
    a, b = cx.inputs.all_current(cx.state, a), cx.inputs.all_current(cx.state, b)
    if is_extended(a) or is_extended(b):
        return _first_that_works(cx, _methods(cx, op, a, b), lambda: _as_their_bases(cx, op, a, b))
    return _binary(cx, op, a, b)


def _as_their_bases(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """An operator on members of enums and kinds of string, which no method of the user's has answered."""
    if all(isinstance(x, Constant) or numbers.is_python_number(enums.plain(x)) for x in (a, b)):
        return enums.as_flag(cx, op.name, a, b, _binary(cx, op, enums.plain(a), enums.plain(b)))
    if (_is_numeric(a) and _is_numeric(b)) or isinstance(a, View) or isinstance(b, View):
        return _binary(cx, op, a, b)
    return _built_in(cx, op, a, b)


def _binary(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    if folded := _folded(cx, op, a, b):
        return folded
    if any(isinstance(x, Scalar | View) and x.dtype.kind in "mMSU" for x in (a, b)):
        return _on_times_or_text(cx, op, a, b)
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
    if is_stored_sequence(a) and (
        isinstance(b, View) or (_is_numeric(b) and not numbers.is_python_number(b) and op.name != "mul")
    ):
        return cx.run(op.ufunc, a, b)
    if isinstance(a, View) and elementwise.is_array_like(b) and not _makes_numpy_defer(type_of(b)):
        return cx.run(op.ufunc, a, b)
    if isinstance(a, Scalar | View) and not numbers.is_python_number(a) and not _makes_numpy_defer(type_of(b)):
        if (isinstance(b, Tuple) or is_stored_sequence(b)) and (
            op.name != "mul" or (type_of(b) is not list and special_method(cx, b, "__rmul__"))
        ):
            return cx.run(op.ufunc, a, b)
        a = _as_numpy_hands_it_on(cx, a, b) if isinstance(b, Object | Row | Store) and not is_stored_sequence(b) else a
    return _first_that_works(cx, _methods(cx, op, a, b), lambda: _built_in(cx, op, a, b))


def _on_times_or_text(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """NumPy's operators agree with its ufuncs, but for one string, which is Python's, and for `==` of unlike kinds."""
    has_array = isinstance(a, View) or isinstance(b, View)
    if NONE in (a, b) and not has_array:
        return _built_in(cx, op, a, b)
    if any(map(is_string, (a, b))) and not has_array and not (op.mirror and {type(a), type(b)} <= {Scalar, Constant}):
        return _built_in(cx, op, *(texts.looked_into(cx, x) if isinstance(x, Scalar) else x for x in (a, b)))
    if isinstance(a, View) and isinstance(b, String | Text) and a.dtype.kind in "SU" and op.mirror:
        b = conversions.stored(cx, b, np.dtype((a.dtype.type, count_parts(a.dtype) + 1)))
    dtypes = (np.asarray(x.value).dtype if isinstance(x, Constant) else getattr(x, "dtype", object) for x in (a, b))
    kinds = {np.dtype(dtype).kind for dtype in dtypes}
    is_text = not kinds.isdisjoint("SU")
    is_unlike = len(kinds) > 1 and not kinds <= set("mbiu") and (is_text or op.name in ("eq", "ne"))
    if "O" in kinds or is_unlike:
        fix = "make both sides NumPy's times, or both text of one kind"
        cx.refuse(f"`{op.name}` of {describe(a)} and {describe(b)} cannot be compiled", fix)
    result = cx.run(op.ufunc, a, b)
    return python(scalar(result).expr) if is_text and not has_array else result


def _methods(cx: Context, op: Operator, a: Value, b: Value) -> list[tuple[Value | None, Value]]:
    """The methods that Python tries in turn, each with its argument."""
    left, right, mirror = class_of(a), class_of(b), f"__{op.mirror or 'r' + op.name}__"
    own = _method(cx, a, f"__{op.name}__"), b
    if left is right and not op.mirror and not is_stored_sequence(b):
        return [own]
    reflected = _method(cx, b, mirror), a
    overrides = op.mirror or getattr(left, mirror, None) is not getattr(right, mirror, None)
    if left is not right and issubclass(right, left) and overrides:
        return [reflected, own]
    # A number takes another number itself, except that an int leaves a float to the float.
    takes_it = _is_numeric(a) and isinstance(b, Scalar) and not (type_of(a) in (int, bool) and b.kind == "f")
    return [own] if takes_it and not own[0] else [own, reflected]


def _method(cx: Context, value: Value, name: str) -> Value | None:
    if name == "__ne__" and inspect.getattr_static(class_of(value), name) is object.__ne__:
        equals = special_method(cx, value, "__eq__")
        return equals and Native(_negated, (equals,))
    return special_method(cx, value, name)


def _negated(cx: Context, method: Value, other: Value) -> Value:
    return cx.each(cx.call(method, (other,)), lambda x: x if x == _NOT_IMPLEMENTED else python(ops.not_(truth(cx, x))))


def divide_with_remainder(cx: Context, a: Value, b: Value) -> Value:
    """`divmod(a, b)`."""

    def on_numbers() -> Value:
        if any(isinstance(x, Object | Row) for x in (a, b)):
            cx.fail(TypeError, f"unsupported operands for divmod: {describe(a)} and {describe(b)}")
        return Tuple(tuple(binary(cx, OPERATORS[name], a, b) for name in ("FloorDiv", "Mod")))

    return _first_that_works(cx, _methods(cx, Operator(divmod, np.divmod), a, b), on_numbers)


def _makes_numpy_defer(cls: type) -> bool:
    return getattr(cls, "__array_ufunc__", NotImplemented) is None or getattr(cls, "__array_priority__", 0) > 0


def _as_numpy_hands_it_on(cx: Context, left: Scalar | View, right: Object | Row | Store) -> Value:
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
        b = replace(b, parts=tuple(cx.inputs.settle(part, 64) for part in b.parts))
        if isinstance(a, View) and not a.dtype.fields:
            return _array_power(cx, a, b, _SHORT_CUTS)
    return cx.run(op.ufunc, a, b)


def _array_power(cx: Context, a: View, b: Scalar, exponents: Sequence[float]) -> Value:
    """For some exponents `**` calls another ufunc, which may give another dtype: a mask squared is int8."""
    if not exponents:
        return cx.run(np.sqrt, a) if a.dtype.kind in "fc" and b == constant(0.5) else cx.run(np.power, a, b)
    exponent, others = exponents[0], partial(_array_power, cx, a, b, exponents[1:])
    is_possible = b.kind == "f" or (b.kind in "iu" and exponent in (0, 1, 2))
    sample, number = np.ones(1, a.dtype), b.python_type(exponent if is_possible else 3)
    if (dtype := (sample**number).dtype) == np.power(sample, number).dtype or not is_possible:
        return others()
    hit = ops.eq(b.expr, exponent)
    hit = hit if (decided := cx.decide(hit)) is None else boolean(decided)
    return cx.branch(hit, lambda: cx.run(operator.pow, elementwise.copy(cx, a, dtype), exponent), others)


def _first_that_works(cx: Context, methods: list[tuple[Value | None, Value]], otherwise: Callable[[], Value]) -> Value:
    if not methods:
        return otherwise()
    (method, other), *rest = methods
    result = cx.call(method, (other,)) if method else _NOT_IMPLEMENTED
    return cx.each(result, lambda x: _first_that_works(cx, rest, otherwise) if x == _NOT_IMPLEMENTED else x)


def _built_in(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """What Python does for operands that have no method of the user's."""
    if is_fixed_table(a) and type_of(b) is type_of(a) and not (isinstance(a, Dict) and op.name in ("eq", "ne")):
        registry.MEMBERS[Store](cx, a)
    if is_fixed_table(a) and isinstance(b, Store) and issubclass(b.cls, set | frozenset | dict):
        registry.MEMBERS[Store](cx, a)
    if isinstance(a, Tuple | Table) and isinstance(b, Tuple | Table) and (op.mirror or op.name == "add"):
        if not op.mirror:
            return registry.MEMBERS[list.__add__](cx, a, b)
        if op.name in ("eq", "ne") and a.cls is b.cls and Table in (type(a), type(b)):
            same = truth(cx, cx.run(prelude.are_equal, a, b))
            return python(same if op.name == "eq" else ops.not_(same))
        return _compare_sequences(cx, op, _itemised(cx, a), _itemised(cx, b))
    sequence, other = (a, b) if elementwise.is_array_like(a) and not isinstance(a, View) else (b, a)
    if isinstance(sequence, Tuple | Table) and isinstance(other, Scalar) and other.kind in "biu" and op.name == "mul":
        return registry.MEMBERS[list.__mul__](cx, sequence, other)
    if elementwise.is_array_like(sequence) and _is_numeric(other) and not numbers.is_python_number(other):
        return cx.run(op.ufunc, a, b)
    if is_string(a) or is_string(b):
        if op.name in ("add", "mul", "mod"):
            if not any(issubclass(type_of(x), str) for x in (a, b)):
                cx.inputs.prefer_data()
            return texts.make(cx, op.python, a, b)
        if op.mirror and is_string(a) and is_string(b) and issubclass(type_of(a), str) == issubclass(type_of(b), str):
            return registry.MEMBERS[str.__eq__](cx, op, a, b)
    if op.name in ("eq", "ne") and not isinstance(a, View) and not isinstance(b, View):
        same = _equal(cx, a, b)
        return python(same if op.name == "eq" else ops.not_(same))
    if any(isinstance(x, Table | View) for x in (a, b)):
        cx.refuse(f"`{op.name}` of {describe(a)} and {describe(b)} cannot be compiled", "use arrays of numbers")
    cx.fail(TypeError, f"unsupported operands for {op.name}: {describe(a)} and {describe(b)}")


def _equal(cx: Context, a: Value, b: Value) -> Expr:
    """`a == b`, for values that are neither numbers nor sequences."""
    if isinstance(a, Dict) and isinstance(b, Dict):
        ours, theirs = a.entries, b.entries
        if ours.keys() != theirs.keys():
            return ops.FALSE
        return truth(cx, binary(cx, OPERATORS["Eq"], Tuple(a.items), Tuple(tuple(map(theirs.__getitem__, ours)))))
    by_value = isinstance(a, Range | Slice | Bound) and type(a) is type(b)
    by_value |= any(all(issubclass(type_of(x), cls) for x in (a, b)) for cls in CONTAINERS)
    if by_value or any(
        isinstance(x, Constant) and isinstance(x.value, tuple | Number) and is_extended(x) for x in (a, b)
    ):
        cx.refuse(f"comparing {describe(a)} and {describe(b)} cannot be compiled", "compare their parts")
    return identical(cx, a, b)


def same_item(cx: Context, a: Value, b: Value) -> Expr:
    """`a is b or a == b`, which is how containers compare their items."""
    for value, other in ((a, lambda x: same_item(cx, x, b)), (b, lambda x: same_item(cx, a, x))):
        if isinstance(value, Choice):
            return scalar(cx.each(value, lambda option, other=other: python(other(option)))).expr  # type: ignore[misc]

    def equals(x: Value, y: Value) -> Expr:
        return truth(cx, binary(cx, OPERATORS["Eq"], x, y))

    if (
        (isinstance(a, Scalar) and a.kind not in "fc")
        or isinstance(a, Constant | Tuple | Table | String | Text)
        or class_of(a) is not class_of(b)
    ):
        return equals(a, b)
    if (identity := _identity(cx, a, b)) is not None:
        return truth(cx, cx.branch(identity, lambda: constant(True), lambda: python(equals(a, b))))
    found = equals(a, b)
    cause = "whether a NaN is the very object that a container holds cannot be compiled"
    cx.refuse_unless(ops.or_(found, equals(a, a), equals(b, b)), cause, "test with `math.isnan`, or compare with `==`")
    return found


def same_key(cx: Context, a: Value, b: Value) -> Expr:
    """How dicts and sets compare keys. Those that NumPy finds equal may hash apart, as `np.float32(0.1)` and 0.1 do."""
    if isinstance(a, Constant) and isinstance(b, Constant) and hash(a.value) != hash(b.value):
        return ops.FALSE
    if isinstance(a, Scalar) and isinstance(b, Scalar) and a.dtype != b.dtype and "f" in (a.kind, b.kind):
        a, b = (x if x.weak or x.dtype == np.uint64 else registry.METHODS["item"](cx, x) for x in (a, b))
    return same_item(cx, a, b)


def check_hashable(cx: Context, key: Value) -> None:
    if class_of(key).__hash__ is None:
        cx.fail(TypeError, f"unhashable type: {class_of(key).__name__!r}")
    for part in key.items if isinstance(key, Tuple) else ():
        check_hashable(cx, part)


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
    # An order puts a NaN nowhere, so it is only followed by identity where one variable is on both sides.
    by_identity = op.name in ("eq", "ne") or x == y or not isinstance(x, Scalar)
    return cx.branch(
        same_item(cx, x, y) if by_identity else truth(cx, binary(cx, OPERATORS["Eq"], x, y)),
        lambda: _compare_sequences(cx, op, Tuple(a.items[1:]), Tuple(b.items[1:])),
        lambda: constant(op.name == "ne") if op.name in ("eq", "ne") else binary(cx, op, x, y),
    )


def in_place(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    """`a op= b`; gives what the target is then set to."""
    if isinstance(a, Choice):
        return cx.each(a, lambda option: in_place(cx, op, option, b))
    if isinstance(a, Opaque) or (isinstance(a, View) and cx.has_opaque(b)):
        changed = cx.in_python(getattr(operator, f"i{op.name}"), a, b)
        # With an operand of pandas' or xarray's, NumPy changes the array, but gives one of their objects.
        is_labelled = any(type(ref.value).__module__.startswith(("pandas", "xarray")) for ref in cx.inputs.guests)
        return a if isinstance(a, View) and not is_labelled else changed
    if isinstance(a, Scalar | View) and a.tensor:
        return tensors.update(cx, op.python, a, b)
    if isinstance(a, View):
        if op.ufunc is np.matmul:
            elementwise.assign(cx, a, cx.run(np.matmul, a, b))
            return a
        return cx.run(op.ufunc, a, b, out=a)
    if is_fixed_table(a):
        registry.MEMBERS[Store](cx, a)
    if isinstance(a, Table | Tuple) and a.cls is list and (entry := registry.member_of(list, f"__i{op.name}__")):
        return entry(cx, a, b)
    return _first_that_works(cx, [(special_method(cx, a, f"__i{op.name}__"), b)], lambda: binary(cx, op, a, b))


def identical(cx: Context, a: Value, b: Value) -> Expr:
    """`a is b`."""
    identity = _identity(cx, a, b)
    if identity is None:
        cx.refuse(f"`is` on {describe(a)} cannot be compiled", "compare with `==`, or pass a flag")
    return identity


def _identity(cx: Context, a: Value, b: Value) -> Expr | None:
    match a, b:
        case Choice(), _:
            return scalar(cx.each(a, lambda option: python(identical(cx, option, b)))).expr
        case _, Choice():
            return identical(cx, b, a)
        case (Opaque(), _) | (_, Opaque()) | (Stream(), Stream()):
            return scalar(cx.in_python(operator.is_, a, b)).expr
        case Constant(), Constant():
            return boolean(same_constant(a.value, b.value))
        case Scalar(kind="b"), Scalar(kind="b") if a.weak == b.weak:
            return ops.not_(ops.apply("xor", a.expr, b.expr))
        case Scalar(), Scalar() if a.enum and b.enum:
            return ops.eq(a.expr, b.expr) if a.enum is b.enum else ops.FALSE
        case Scalar(), Scalar() if class_of(a) is not class_of(b):
            return ops.FALSE
        case Store(), Store():
            return ops.eq(a.handle, b.handle)
        case Row(), Row() if a.column is b.column:
            return ops.eq(a.index, b.index)
        case Object(), Object() if a.owner == b.owner or cx.inputs.sealed.isdisjoint((a.owner, b.owner)):
            return boolean(a.owner == b.owner)
        case _ if type_of(a) is not type_of(b):
            return ops.FALSE
        case _ if (x := cx.inputs.origin(a)) and (y := cx.inputs.origin(b)) and not isinstance(a, Object | Scalar):
            cx.binding.guard("({} is {}) is {}", x, y, x.value is y.value)
            return boolean(x.value is y.value)
    return None


def contains(cx: Context, container: Value, item: Value) -> Expr:
    """`item in container`."""
    if cx.has_opaque(container, item):
        return scalar(cx.in_python(operator.contains, container, item)).expr
    if method := special_method(cx, container, "__contains__"):
        return truth(cx, cx.call(method, (item,)))
    if isinstance(container, Choice):
        return scalar(cx.each(container, lambda option: python(contains(cx, option, item)))).expr
    if enums.is_flag(container) and class_of(item) is class_of(container):
        bits = scalar(item).expr
        return ops.eq(ops.apply("and", bits, scalar(container).expr), bits)
    if isinstance(container, Dict | Tuple) and is_fixed_table(container):
        if not isinstance(item, Constant):
            cx.inputs.search(container)
        check_hashable(cx, item)
        test: Value = Native(lambda cx, a, b: cx.each(b, lambda key: python(same_key(cx, a, key))))
    else:
        test = cx.inputs.fixed(operator.eq if isinstance(container, View) else prelude.same_item)
    if is_string(container):
        search = registry.MEMBERS[(str if issubclass(type_of(container), str) else bytes).__contains__]
        return truth(cx, cx.each(item, lambda option: search(cx, container, option)))
    if isinstance(container, Tuple) and container.cls is set:
        container = Tuple(cx.inputs.current(cx.state, container).items)
    if isinstance(container, Constant):
        wanted = cx.static(item, "what is looked for")
        with cx.failing_on(TypeError):
            return boolean(wanted in container.value)
    if isinstance(container, View) and container.rank != 1:
        return truth(cx, cx.run(np.any, cx.run(np.equal, container, item)))
    if isinstance(container, Range) and container.step is ops.ONE and isinstance(item, Scalar) and item.kind == "i":
        number = conversions.to_index(cx, item)
        return ops.and_(ops.le(container.start, number), ops.lt(number, container.stop))
    return truth(cx, cx.run(prelude.contains, container, item, test))
