"""Calling the machine code of one of Numba's overloads: `status = f(&result, &error, *flattened arguments)`."""

import ast
import ctypes
import dis
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.runtime import _nrt_python
from numba.extending import intrinsic

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.memory.holdings import code_objects
from offload.rewrite import native
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.values import INT, DType, Object, Scalar, Tuple, Value, View, contents
from offload.rewrite.interop import forms, numba_types
from offload.rewrite.scalars.arithmetic import scalar
from offload.rewrite.source.definitions import source_of
from offload.rewrite.source.scopes import bound_names
from offload.search import reachable

_RETURNED, _RETURNED_NONE = 0, -2
_RESIZERS = ("append", "clear", "extend", "insert", "pop", "popitem", "remove", "setdefault", "update")
_VIEWERS = ("asarray", "ascontiguousarray", "atleast_1d", "atleast_2d", "ravel", "reshape", "transpose", "view")
_word_at = ctypes.c_int64.from_address
FIX = "call it outside the `parallel_loop`, or leave it undecorated"


def call(cx: Context, dispatcher: Any, overload: Any, args: Sequence[Value]) -> Value:
    name, signature = dispatcher.py_func.__name__, overload.signature
    callees = list(reachable([dispatcher], _callees))
    names = {name for each in callees for code in code_objects(_function(each).__code__) for name in code.co_names}
    names.update(str(getattr(item, "__module__", "")).rpartition(".")[0] for each in callees for item in _used(each))
    if overload.objectmode or "objmode" in names or cx.scope.handlers or cx.scope.standalone:
        cx.refuse(f"only Python can call the jitted `{name}` here", FIX)
    if cx.scope.parallel_depth and any(getattr(each, "targetoptions", {}).get("parallel") for each in callees):
        cx.refuse(f"the jitted `{name}` starts Numba's threads, which may not be done from ours", FIX)
    containers = [kind for kind in signature.args if isinstance(kind, types.ListType | types.DictType)]
    steps = (step.opname for each in callees for step in dis.get_instructions(_function(each)))
    if containers and cx.scope.parallel_depth:
        sets_items = any(isinstance(kind, types.DictType) for kind in containers) and "STORE_SUBSCR" in steps
        if sets_items or not names.isdisjoint(_RESIZERS):
            cx.refuse(f"the jitted `{name}` may resize a typed container, which threads cannot share", FIX)
    # Numba's generators belong to a thread.
    reach: ir.Reach = "stream" if names & {"random", "numpy.random"} else "state"
    form = numba_types.form_of(signature.return_type)
    arrays = [part for part in contents(args) if isinstance(part, View)]
    if _may_return_an_argument(cx, dispatcher.py_func, args, forms.array_dtypes(form)):
        cx.refuse(f"the jitted `{name}` may return an array that it was given", FIX)
    record = views.at(views.allocate(cx, forms.layout(forms.TupleForm((form, INT))), [ops.ONE], "result"), [ops.ZERO])
    result, error = (views.record_field(cx, record, field) for field in ("f0", "f1"))
    operands = [x for kind, arg in zip(signature.args, args) for x in _flattened(cx, kind, arg)]
    code = overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name)
    # The overload is a constant of the binder, which keeps its code alive, and the call out of the disk cache.
    address = native.address(cx, name, "({}, {})[1]", overload, code)
    written = [record, *(array for array in arrays if array.writable is not ops.FALSE)]
    given = [result, error, *operands]
    status = scalar(native.call(cx, name, address, given, np.dtype(np.int32), reach=reach, writes=written)).expr
    ok = ops.or_(ops.eq(status, _RETURNED), ops.eq(status, _RETURNED_NONE))
    fault = ir.Fault(Exception, f"an error in `{name}`", cx.span, _raised)
    cx.check_for(ok, fault, [status, views.load(cx, error).expr])
    return forms.read(cx, form, result, partial(_read, cx, name))


def _function(callee: Any) -> Any:
    return getattr(getattr(callee, "_dispatcher", callee), "py_func", callee)


def _used(callee: Any) -> Iterator[Any]:
    """What a function names, in its globals, its closure or the user's modules."""
    function = _function(callee)
    names = {name for code in code_objects(function.__code__) for name in code.co_names}
    found = [*map(function.__globals__.get, names), *(cell.cell_contents for cell in function.__closure__ or ())]
    modules = [item for item in found if type(item) is type(np) and item not in (np, numba)]
    return filter(callable, [*found, *(vars(module).get(name) for module in modules for name in names)])


def _callees(callee: Any) -> Iterator[Any]:
    functions = (item for item in _used(callee) if hasattr(_function(item), "__globals__"))
    return (item for item in functions if not str(_function(item).__module__).startswith(("numba.", "numpy")))


def _may_return_an_argument(cx: Context, function: Any, args: Sequence[Value], dtypes: Sequence[DType]) -> bool:
    """Python makes such a call, as only it can give the same array back. `_read` catches what this misses."""
    if dtypes and any(isinstance(part, Object) for part in contents(args)):
        return True
    if not any(isinstance(part, View) and part.dtype in dtypes for part in contents(args)):
        return False
    aliases = set(function.__code__.co_varnames[: function.__code__.co_argcount])

    def may_alias(node: ast.AST | None) -> bool:
        match node:
            case ast.Call(ast.Attribute(owner, name), args) if name in _VIEWERS:
                return any(map(may_alias, (owner, *args[:1])))
            case ast.Call(ast.Name(name), args) if name not in function.__builtins__ and not cx.scope.parallel_depth:
                return any(map(may_alias, args))
            case ast.Subscript(owner, ast.Slice() | ast.Tuple()) | ast.Attribute(owner, "T"):
                return may_alias(owner)
            case ast.Tuple() | ast.IfExp():
                return any(map(may_alias, ast.iter_child_nodes(node)))
        return isinstance(node, ast.Name) and node.id in aliases

    nodes = [part for stmt in source_of(function).body for part in ast.walk(stmt)]
    for node in nodes:
        aliases |= bound_names(node.targets) if isinstance(node, ast.Assign) and may_alias(node.value) else set()
    return any(isinstance(node, ast.Return) and may_alias(node.value) for node in nodes)


def _flattened(cx: Context, kind: Any, value: Value) -> list[Expr | View]:
    if isinstance(value, Scalar) and isinstance(kind, types.Number | types.Boolean):
        return [ops.cast(part, Type.U8) if part.type is Type.BOOL else part for part in value.parts]
    if isinstance(value, Tuple) and isinstance(kind, types.BaseTuple):
        return [part for item, inner in zip(kind, value.items) for part in _flattened(cx, item, inner)]
    if isinstance(value, View) and isinstance(kind, types.Array) and not value.base.packed:
        steps = [ops.mul(stride, value.base.unit) for stride in strides.of(value)]
        return [ops.ZERO, ops.ZERO, value.size, Const(value.dtype.itemsize), value, *value.shape, *steps]
    if isinstance(value, Object):
        return [native.address(cx, "container", "{}({})[{}]", _container, value.ref, k) for k in (0, 1)]
    if not isinstance(kind, types.NoneType | types.Dispatcher):
        cx.refuse(f"a {kind} cannot be passed to Numba's machine code", FIX)
    return [ops.ZERO]


def _container(typed: Any) -> tuple[int, int]:
    """The owner of a typed list or dict, and the table that it owns."""
    owner = typed._opaque
    return _word_at(id(owner) + object.__basicsize__).value, _word_at(owner.data).value


def _read(cx: Context, name: str, form: Any, place: View) -> Value:
    if not isinstance(form, forms.ArrayForm):
        return views.load(cx, place)
    if form.order == "A":
        cx.refuse(f"the jitted `{name}` gives an array that may not be contiguous", FIX)
    field = views.record_field(cx, place, "words")
    words = [views.load(cx, field, [Const(k)]).expr for k in range(forms.SHAPE + form.rank)]
    # It is copied, so nothing else may refer to it. An owner starts with its count of references.
    cause = f"the jitted `{name}` returned an array that shares its memory with another"
    refuse_unless = partial(cx.refuse_unless, cause=cause, fix="return a `.copy()`, or call it in a `@host` function")
    refuse_unless(ops.ne(words[forms.OWNER], 0))
    cx.emit(
        ir.Foreign("load", "references", (words[forms.OWNER],), (references := Var("references", Type.I64),), "state")
    )
    refuse_unless(ops.eq(references, 1))
    shape, order = views.checked_shape(cx, words[forms.SHAPE :]), range(form.rank)[:: 1 if form.order == "C" else -1]
    copy = views.allocate_in(cx, form.dtype, shape, order)
    size = ops.mul(copy.size, copy.dtype.itemsize)
    move = native.address(cx, "memmove", "{}._memmove_addr", ctypes)
    native.call(cx, "memmove", move, [copy, words[forms.DATA], size], None, writes=[copy])
    release = native.address(cx, "release", "{}.c_helpers['MemInfo_release']", _nrt_python)
    native.call(cx, "release", release, [words[forms.OWNER]], None, reach="state")
    return copy


@cache
def _reraise() -> Any:
    """Only Numba's own wrapper can make an exception from what its code left."""

    @intrinsic  # type: ignore[untyped-decorator]
    def propagate(typing: Any, code: Any, error: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            convention = context.call_conv
            info = builder.inttoptr(args[1], convention._get_excinfo_argument(builder.function).type.pointee)
            status = convention._get_return_status(builder, args[0], info)
            with builder.if_then(status.is_error):
                convention.return_status_propagate(builder, status)
            return context.get_dummy_value()

        return types.none(code, error), generate

    return numba.njit("void(int32, int64)")(lambda code, error: propagate(code, error))


def _raised(status: int, error: int) -> BaseException:
    try:
        _reraise()(status, error)
    except BaseException as raised:
        return raised.with_traceback(None)
    raise AssertionError(status)
