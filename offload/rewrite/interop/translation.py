"""The source of a jitted function, rewritten so that it means in offload what it means to Numba.

    return x * 0.5 // n      ->      return float64(divide(float64(float64(x) * 0.5), float64(n)))

Numba's own inference gives the type of each expression, in a copy where each has a label. Operands are
cast to that type, so integers wrap and variables unify as they do there. Globals are the constants that Numba froze.
Only what is known to mean the same is translated. Anything else raises `CompileError`.
"""

import ast
import copy
import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import CellType, ModuleType
from typing import Any, NoReturn

import numba
import numpy as np
from numba import types
from numba.core import compiler, typed_passes
from numba.core import ir as numba_ir
from numba.core.typing import signature
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype
from numba.np.ufunc.dufunc import DUFunc

from offload.errors import CompileError
from offload.ir import ops
from offload.language.loops import parallel_loop
from offload.language.marks import Marked
from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core import casts, registry, strides, unions
from offload.rewrite.core.values import Constant, Function, Object, Scalar, Tuple, Union, Value, View, contents, numpy
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar
from offload.rewrite.source import synthesis
from offload.rewrite.source.definitions import Source, source_of
from offload.rewrite.source.scopes import parameter_names

_OPERATORS: dict[type, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.remainder, ast.LShift: np.left_shift, ast.RShift: np.right_shift},
    **{ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor},
    **{ast.USub: np.negative, ast.UAdd: np.positive, ast.Invert: np.invert},
}
_MATHS = "sqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh hypot"
_MATHS += " fabs copysign floor ceil trunc isnan isinf isfinite"
_UFUNCS: dict[Any, Any] = {
    **{getattr(home, name): getattr(np, name) for name in _MATHS.split() for home in (math, np)},
    **{abs: np.absolute, np.absolute: np.absolute, np.square: np.square, np.rint: np.rint, math.pow: np.power},
}
_MAKERS = (np.empty, np.zeros, np.ones, np.empty_like, np.zeros_like, np.ones_like)
_TYPED = ast.Name | ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.Call
_STATEMENTS = ast.Assign | ast.If | ast.For | ast.While | ast.Return | ast.Break | ast.Continue | ast.Pass | ast.Expr
_LONGEST_POWER = 0x10000
_LABEL = "offload_label"
# By the identity of the overload, which is kept too.
_translated: dict[int, tuple[Any, Source]] = {}


def inline(cx: Context, dispatcher: Any, overload: Any, args: Sequence[Value], call: Callable[..., Value]) -> Value:
    """`call(function, cx, *args)` lowers the call of another jitted function."""
    if any(isinstance(part, Object) for part in contents(args)):
        _refuse("takes a typed list or dict")
    if id(overload) not in _translated:
        _translated[id(overload)] = overload, _Translator(dispatcher, overload, call).source()
    function = Function(_translated[id(overload)][1], cx.binding.constant(dispatcher.py_func))
    with cx.within(fastmath=cx.scope.fastmath or dispatcher.targetoptions.get("fastmath") is True):
        return cast(overload.signature.return_type, cx, cx.call(function, args, must_compile=True))


def _refuse(what: str) -> NoReturn:
    raise CompileError(f"it {what}", (), "")


class _Inference(compiler.CompilerBase):  # type: ignore[misc]
    def _compile_bytecode(self) -> Any:
        passes = compiler.DefaultPassBuilder.define_untyped_pipeline(self.state)
        passes.add_pass(typed_passes.NopythonTypeInference)
        passes.finalize()
        passes.run(self.state)
        return self.state.calltypes.values()


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _labelled(typing: Any, label: Any, value: Any) -> Any:
    """It is only ever typed."""
    return (signature(value, label, value), None) if isinstance(label, types.Literal) else None


class _Normaliser(ast.NodeTransformer):
    """Folds literals as CPython has before Numba sees them, and spells out `x += y`."""

    def visit(self, node: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, ast.AugAssign):
            if any(isinstance(part, ast.Call) for part in ast.walk(node.target)):
                _refuse("updates a place that a call finds")
            old: Any = copy.deepcopy(node.target)
            old.ctx = ast.Load()
            value = ast.copy_location(ast.BinOp(old, node.op, node.value), node)
            vars(value)["in_place"] = True
            return ast.copy_location(ast.Assign([node.target], value), node)
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        if isinstance(node, ast.BinOp | ast.UnaryOp) and all(isinstance(part, ast.Constant) for part in parts):
            code = compile(ast.Expression(node), "", "eval")
            if len(code.co_code) == len(compile("0.5", "", "eval").co_code):
                return ast.copy_location(ast.Constant(eval(code)), node)
        return node


class _Probe(ast.NodeTransformer):
    """Passes each expression through `_labelled`, with its place in `ast.walk`."""

    def __init__(self, tree: ast.AST, local: frozenset[str]) -> None:
        self._places, self._local = {node: k for k, node in enumerate(ast.walk(tree))}, local

    def visit(self, node: Any) -> Any:
        is_identity = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)
        if is_identity or isinstance(node, ast.Raise):
            return node  # Numba prunes branches, and finds exceptions, by their syntax.
        is_typed = isinstance(node, _TYPED | ast.Subscript | ast.Attribute) and isinstance(
            getattr(node, "ctx", ast.Load()), ast.Load
        )
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and root.id not in self._local:
            return node
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            self._places.pop(node.func)
        node = self.generic_visit(node)
        if not is_typed or node not in self._places:
            return node
        label = ast.Constant(f"{_LABEL}{self._places[node]}")
        return ast.copy_location(ast.Call(ast.Name(_LABEL, ast.Load()), [label, node], []), node)


class _Translator:
    def __init__(self, dispatcher: Any, overload: Any, call: Callable[..., Value]) -> None:
        self._function, self._options, self._call = dispatcher.py_func, dispatcher.targetoptions, call
        self._dispatcher, self._overload, self._original = dispatcher, overload, source_of(dispatcher.py_func)
        # Code from Numba's disk cache has no IR, and no context of its own.
        blocks = getattr(overload.type_annotation, "blocks", {})
        values = (stmt.value for block in blocks.values() for stmt in block.find_insts(numba_ir.Assign))
        self._frozen = defaultdict[str, list[Any]](list)
        for value in values:
            if isinstance(value, numba_ir.Global | numba_ir.FreeVar):
                self._frozen[value.name].append(value.value)
        model = self._options.get("error_model", "python" if hasattr(dispatcher, "typingctx") else "numpy")
        self._raises = overload.target_context.error_model.raise_on_fp_zero_division if blocks else model == "python"
        self._types: dict[Any, Any] = {}

    def source(self) -> Source:
        node, spec = self._original.node, self._original.node.args
        if spec.vararg or self._overload.objectmode or self._original.is_generator:
            _refuse("takes `*args`, yields, or runs in object mode")
        tree: Any = synthesis.parsed(f"def jitted({', '.join(parameter_names(spec))}): pass", node)
        tree.body = copy.deepcopy(self._original.body)
        tree = ast.fix_missing_locations(_Normaliser().visit(tree))
        # A first pass, without types, spares the inference for most of what cannot be translated.
        for stmt in copy.deepcopy(tree.body):
            self._translate(stmt)
        self._infer(tree)
        tree.name, tree.body = self._function.__name__, list(map(self._translate, tree.body))
        return Source(ast.fix_missing_locations(tree), self._original.file)

    def _infer(self, tree: Any) -> None:
        probe, nodes = copy.deepcopy(tree), list[Any](ast.walk(tree))
        probe = ast.fix_missing_locations(_Probe(probe, self._original.locals).visit(probe))
        function = synthesis.define(probe, self._function, self._original, {_LABEL: CellType(_labelled)})
        flags, args, home = compiler.Flags(), self._overload.signature.args, self._dispatcher.targetdescr
        flags.nrt = True
        pipeline = _Inference(
            home.typing_context, home.target_context, None, args, None, flags, self._dispatcher.locals
        )
        try:
            with numba.core.compiler_lock.global_compiler_lock:
                calls = pipeline.compile_extra(function)
        except numba.NumbaError:
            _refuse("has expressions whose types Numba does not tell")
        for call in filter(None, calls):
            if call.args and (label := str(getattr(call.args[0], "literal_value", ""))).startswith(_LABEL):
                node, kind = nodes[int(label.removeprefix(_LABEL))], types.unliteral(call.return_type)
                # CPython writes a `while` loop's test twice, and a short ending once for each path to it.
                known = self._types.setdefault(node, kind)
                if known != kind and not isinstance(node, ast.IfExp | ast.BoolOp):
                    _refuse(f"has an expression of two types, on line {node.lineno}")
                self._types[node] = home.typing_context.unify_types(known, kind)
        self._compare_with_original(tree)

    def _compare_with_original(self, tree: Any) -> None:
        """Labels make an ending longer, so CPython may have copied one in the original only."""
        found = {(line, kind) for x, kind in self._types.items() for line in range(x.lineno, x.end_lineno + 1)}
        calls = {} if self._options.get("parallel") else getattr(self._overload.type_annotation, "calltypes", {})
        for step, call in calls.items():
            if isinstance(step, numba_ir.Expr) and step.op.endswith("binop"):
                line, kind = step.loc.line, types.unliteral(call.return_type)
                is_own = step.loc.filename == self._original.file and tree.lineno <= line <= tree.end_lineno
                if is_own and isinstance(kind, types.Number) and (line, kind) not in found:
                    _refuse(f"has an expression of two types, on line {line}")

    def _global(self, node: ast.expr) -> Any:
        """What a name outside the function, or an attribute of one, stood for when Numba compiled it; else `node`."""
        if isinstance(node, ast.Attribute) and isinstance(owner := self._global(node.value), ModuleType):
            found = getattr(owner, node.attr, node)
            return found if owner in (math, np) or callable(found) or isinstance(found, ModuleType) else node
        if not isinstance(node, ast.Name) or node.id in self._original.locals:
            return node
        scopes = inspect.getclosurevars(self._function)
        found = {**scopes.builtins, **scopes.globals, **scopes.nonlocals}.get(node.id, node)
        frozen = self._frozen[node.id]
        is_code = callable(found) or isinstance(found, ModuleType)
        return found if any(found is each for each in (*frozen, self._dispatcher)) or (is_code and not frozen) else node

    def _translate(self, node: Any) -> Any:
        kind, found = self._types.get(node), self._global(node)
        if isinstance(node, ast.Constant) or found is not node:
            return self._constant(node, node.value if found is node else found)
        match node:
            case ast.Raise(ast.Call(error, message, [])) if all(isinstance(x, ast.Constant) for x in message):
                node.exc.func = ast.Constant(self._global(error))  # type: ignore[union-attr]
                return node
            case ast.Assert(test, None | ast.Constant()):
                node.test = self._translate(test)
                return node
            case ast.Call():
                return self._translate_call(node, kind)
            case ast.Name(name) if name not in self._original.locals:
                _refuse(f"reads `{name}`, which may have changed since Numba compiled it")
            case ast.Attribute(_, name) if name not in ("shape", "size", "ndim", "T"):
                _refuse(f"reads `.{name}`")
            case ast.Compare(_, comparisons) if any(isinstance(op, ast.In | ast.NotIn) for op in comparisons):
                _refuse("uses `in`")
            case ast.BinOp(op=ast.MatMult()):
                _refuse("uses `@`")
            case ast.Attribute() | ast.Subscript() | ast.Tuple() | ast.Slice() | ast.Compare() | ast.cmpop():
                pass
            case _ if not isinstance(node, _TYPED | _STATEMENTS):
                _refuse(f"has a `{type(node).__name__}`, on line {node.lineno}")
        places = list(map(self._place, node.targets)) if isinstance(node, ast.Assign) else []
        operands = [self._types.get(part) for part in ast.iter_child_nodes(node)]
        for field, old in ast.iter_fields(node):
            if isinstance(old, ast.stmt | ast.expr | list):
                setattr(node, field, list(map(self._translate, old)) if isinstance(old, list) else self._translate(old))
        match node:
            case ast.Assign(targets, value) if any(places):
                if len(targets) > 1:
                    _refuse("assigns to several elements in a chain")
                node.value = _step(value, partial(cast, places[0]), value)
            case ast.Compare() if types.uint64 in operands and any(getattr(x, "signed", False) for x in operands):
                _refuse("compares a uint64 with a signed integer")
            case ast.BinOp(left, op, right):
                lower = partial(_binary, _OPERATORS[type(op)], kind, self._raises, "in_place" in vars(node))
                return _step(node, lower, left, right)
            case ast.UnaryOp(op, operand) if not isinstance(op, ast.Not):
                return _step(node, partial(_unary, _OPERATORS[type(op)], kind), operand)
            case ast.Name() | ast.BoolOp() | ast.IfExp() | ast.Subscript() | ast.Attribute() if kind:
                return _step(node, partial(cast, kind), node)
        return node

    def _place(self, target: ast.expr) -> Any:
        """The type that a value is cast to when it is assigned."""
        if isinstance(target, ast.Tuple):
            items = tuple(map(self._place, target.elts))
            return items if any(items) else None
        return getattr(self._types.get(target.value), "dtype", None) if isinstance(target, ast.Subscript) else None

    def _constant(self, node: Any, value: Any) -> Any:
        if value is None or value is ... or isinstance(value, str):
            return ast.copy_location(ast.Constant(value), node)
        if isinstance(value, tuple) and type(value) is tuple:
            return ast.copy_location(ast.Tuple([self._constant(node, item) for item in value], ast.Load()), node)
        if not isinstance(value, np.number | np.bool_) and type(value) not in (bool, int, float):
            _refuse(f"uses a constant of type `{type(value).__name__}`, on line {node.lineno}")
        return ast.copy_location(ast.Constant(np.array(value)[()]), node)  # type: ignore[arg-type]

    def _translate_call(self, node: ast.Call, kind: Any) -> Any:
        callee, args, keywords = self._global(node.func), node.args, node.keywords
        if isinstance(node.func, ast.Attribute) and callee is node.func and node.func.attr in ("sum", "copy"):
            callee, args = getattr(np, node.func.attr), [node.func.value, *args]
        if isinstance(callee, types.Number | types.Boolean):
            callee = as_dtype(callee).type
        lower: Callable[..., Value]
        if isinstance(callee, numba.core.dispatcher.Dispatcher | DUFunc):
            lower = partial(self._call, callee)
        elif callee in _MAKERS and len(args) + len(keywords) in (1, 2) and args:
            lower, args, keywords = partial(_make, callee, kind), args[:1], []
        elif callee is numba.prange:
            lower = partial(_plain, parallel_loop if self._options.get("parallel") else range)
        elif callee in (range, len, enumerate, zip, np.copy) or isinstance(callee, Marked):
            lower = partial(_plain, callee)
        elif callee in (int, float, bool) or (isinstance(callee, type) and issubclass(callee, np.number | np.bool_)):
            lower = partial(_ufunc, lambda x: x, kind)
        elif callee in (min, max, np.sum, math.erf, math.erfc, *_UFUNCS) and not keywords:
            lower = partial(_sum, kind) if callee is np.sum else partial(_ufunc, _UFUNCS.get(callee, callee), kind)
        else:
            _refuse(f"calls `{ast.unparse(node.func)}`")
        made = _step(node, lower, *map(self._translate, args))
        made.keywords = [ast.keyword(each.arg, self._translate(each.value)) for each in keywords]
        if callee is np.copy or (isinstance(callee, DUFunc) and len(args) + len(keywords) == callee.nin):
            made = _step(node, partial(_laid_out, kind), made)
        return _step(node, partial(cast, kind), made)


def _step(place: ast.AST, lower: Callable[..., Value], *args: ast.expr) -> ast.Call:
    """The syntax for `lower(cx, *args)`."""
    made = ast.Call(ast.Constant(_step), [ast.Constant(lower), *args], [])  # type: ignore[arg-type]
    return ast.copy_location(made, place)


@registry.register(_step)
@registry.takes_unions
def _take_step(cx: Context, lower: Constant, /, *args: Value, **keywords: Value) -> Value:
    return lower.value(cx, *args, **keywords)  # type: ignore[no-any-return]


def _plain(function: Any, cx: Context, *args: Value, **keywords: Value) -> Value:
    return cx.call(cx.inputs.fixed(function), args, keywords)


def cast(kind: Any, cx: Context, value: Value) -> Value:
    """The numbers in a value, as C would convert them to this type of Numba's."""
    if isinstance(value, Tuple) and isinstance(kind, tuple | types.BaseTuple):
        return Tuple(tuple(cast(each, cx, item) for each, item in zip(kind, value.items, strict=True)), value.cls)
    if isinstance(kind, types.Optional) or (isinstance(kind, tuple) and not isinstance(value, Tuple)):
        _refuse("has a value whose form is not known")
    if not isinstance(kind, types.Number | types.Boolean) or not isinstance(value, Scalar | Union):
        return value
    dtype = as_dtype(types.unliteral(kind))
    if isinstance(value, Scalar):
        return casts.cast(value, dtype)
    wanted = unions.NumberType(dtype)
    held = all(unions.promotes(each, wanted) for each in unions.types_of([value])) and unions.held_as(value, wanted)
    return held or cx.each(value, partial(cast, kind, cx))


def _real(kind: Any) -> np.dtype[Any]:
    """Of a number, or of an array's elements."""
    if not isinstance(kind := getattr(kind, "dtype", kind), types.Float | types.Integer | types.Boolean):
        _refuse(f"computes with a {kind}")
    return np.dtype(as_dtype(kind))


def _ufunc(function: Any, kind: Any, cx: Context, *args: Value) -> Value:
    dtype, is_array = _real(kind), isinstance(kind, types.Array)
    if not all(isinstance(x, Scalar | View) and x.dtype.kind != "c" for x in args) or is_array != (
        View in map(type, args)
    ):
        _refuse("computes with more than real numbers")
    if is_array and (not isinstance(function, np.ufunc) or any(x.dtype != dtype for x in args if isinstance(x, View))):
        _refuse("computes with arrays of several types")
    is_exact = function in (np.floor, np.ceil, np.trunc, np.isnan, np.isinf, np.isfinite) and dtype.kind != "f"
    if is_exact and dtype.kind != "b" and getattr(args[0], "dtype", dtype).kind != "f":
        _refuse("rounds an integer")

    def apply(*numbers: Scalar) -> Scalar:
        given = numbers if is_exact else [casts.cast(number, dtype) for number in numbers]
        if function in (min, max):
            return reduce(
                lambda a, b: numpy(ops.select((ops.lt, ops.gt)[function is max](b.expr, a.expr), b.expr, a.expr)), given
            )
        if isinstance(function, np.ufunc):
            return casts.cast(apply_ufunc(cx, function, *given), dtype)
        return casts.cast(scalar(cx.run(function, *given)), dtype) if function in (math.erf, math.erfc) else given[0]

    return _laid_out(kind, cx, elementwise.elementwise(cx, apply, *args))


def _laid_out(kind: Any, cx: Context, value: Value) -> Value:
    """A new array lies in memory as its type says, and not as NumPy would have it."""
    if not isinstance(value, View) or value.rank < 2:
        return value
    order = range(value.rank)[:: -1 if getattr(kind, "layout", "C") == "F" else 1]
    return value if strides.lies_in(value, order) else elementwise.copy(cx, value, order=order)


def _unary(ufunc: Any, kind: Any, cx: Context, value: Value) -> Value:
    """An integer is widened only afterwards."""
    is_integer = isinstance(value, Scalar) and value.kind in "iu"
    return cast(kind, cx, apply_ufunc(cx, ufunc, value)) if is_integer else _ufunc(ufunc, kind, cx, value)


def _binary(ufunc: Any, kind: Any, raises: bool, in_place: bool, cx: Context, a: Value, b: Value) -> Value:
    dtype = _real(kind)
    if isinstance(kind, types.Array):
        if in_place or dtype.kind != "f" or ufunc not in (np.add, np.subtract, np.multiply, np.divide):
            _refuse("has an array operation other than + - * / on floats")
        return _ufunc(ufunc, kind, cx, a, b)
    if not (isinstance(a, Scalar) and isinstance(b, Scalar)):
        _refuse("computes with more than real numbers")
    if ufunc is np.power and b.kind != "f":
        return _power(cx, casts.cast(a, dtype), b)
    x, y = (casts.cast(number, dtype).expr for number in (a, b))
    if ufunc in (np.left_shift, np.right_shift):
        y = ops.apply("and", y, x.type.bits - 1)  # as the processor does
    if raises and ufunc in (np.divide, np.floor_divide, np.remainder):
        cx.check(ops.ne(y, 0), ZeroDivisionError, "division by zero")
    result = apply_ufunc(cx, ufunc, numpy(x), numpy(y))
    if ufunc is np.floor_divide and dtype.kind == "i":
        return numpy(ops.select(ops.and_(ops.eq(y, -1), ops.eq(x, x.type.low)), 0, result.expr))
    return result


def _power(cx: Context, base: Scalar, exponent: Scalar) -> Scalar:
    """Numba squares repeatedly, whatever the base."""
    if not 0 <= exponent.expr.low == exponent.expr.high <= _LONGEST_POWER:
        _refuse("has an integer exponent that is negative or not a constant")
    result = casts.cast(numpy(ops.ONE), base.dtype)
    for bit in reversed(f"{exponent.expr.low:b}"):
        result = apply_ufunc(cx, np.multiply, result, base) if bit == "1" else result
        base = apply_ufunc(cx, np.multiply, base, base)
    return result


def _make(maker: Any, kind: Any, cx: Context, shape: Value) -> Value:
    like = {"order": Constant(kind.layout)} if kind and maker.__name__.endswith("_like") else {}
    return cx.run(maker, shape, dtype=Constant(_real(kind)), **like)


def _sum(kind: Any, cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(array := args[0], View) or array.rank != 1:
        _refuse("sums more than a vector")
    return cx.run(_in_order, array, casts.cast(numpy(ops.ZERO), _real(kind)))


def _in_order(array: Any, total: Any) -> Any:
    for item in array:
        total = total + total.dtype.type(item)
    return total
