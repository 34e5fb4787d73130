"""What a section is to Numba: a jitted function with the same parameters, which calls its machine code."""

import inspect
import threading
from functools import cache
from typing import Any

import numba
from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload

from offload.errors import CompileError
from offload.rewrite.interop import forms, numba_types
from offload.rewrite.interop.entry import Signature
from offload.runtime.interop.entries import Entry

_failure = threading.local()


class _Failure(Exception):
    """Numba raises only classes that it knew when compiling. This one stands for the thread's last error."""

    def __new__(cls, *args: Any) -> Any:
        return getattr(_failure, "error", None) or super().__new__(cls)


def _keep(error: BaseException) -> None:
    _failure.error = error


@cache
def numba_type(section: Any) -> Any:
    def call(args: Any) -> Any:
        raise NotImplementedError

    @cache
    def implementation(kinds: Any) -> Any:
        try:
            parameters = forms.TupleForm(tuple(map(numba_types.form_of, kinds)))
            entry = Entry(Signature(section, parameters, False), _keep)
        except CompileError as error:
            raise TypingError(str(error)) from error
        return (_in_python if forms.array_dtypes(entry.signature.result) else _natively)(entry)

    # Inlined, it takes one atomic count of references fewer for each array.
    overload(call, inline="always")(lambda args: implementation(types.unliteral(args)))
    spec = inspect.signature(section.function)
    if any(
        each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD, each.KEYWORD_ONLY) for each in spec.parameters.values()
    ):
        raise TypingError(f"jitted code cannot call `{section.__name__}`, as it has a `*` among its parameters")
    names, scope = "".join(f"{name}, " for name in spec.parameters), {"offload_call": call}
    made = eval(f"lambda {names}: offload_call(({names}))", scope)
    made.__defaults__, made.__name__, made.__qualname__ = section.function.__defaults__, *[section.__name__] * 2
    kind = types.Dispatcher(dispatcher := numba.njit(made))
    kind.kept = dispatcher  # The type's own reference is weak.
    return kind


def _natively(entry: Entry) -> Any:
    result = numba_types.type_of(entry.signature.result)

    @intrinsic  # type: ignore[untyped-decorator]
    def invoke(typing: Any, args: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given, gives = (context.data_model_manager[kind] for kind in (args, result))
            struct = cgutils.alloca_once(
                builder, llvm.LiteralStructType([given.get_data_type(), gives.get_data_type()])
            )
            builder.store(given.as_data(builder, values[0]), cgutils.gep_inbounds(builder, struct, 0, 0))
            # This also keeps the caller out of Numba's disk cache.
            address = context.add_dynamic_addr(builder, entry.address(), "a section")
            function = builder.bitcast(address, llvm.FunctionType(llvm.IntType(1), [struct.type]).as_pointer())
            with cgutils.if_unlikely(builder, builder.not_(builder.call(function, [struct]))):
                context.call_conv.return_user_exc(builder, _Failure, ())
            return gives.load_from_data_pointer(builder, cgutils.gep_inbounds(builder, struct, 0, 1))

        return result(args), generate

    return lambda args: invoke(args)


def _in_python(entry: Entry) -> Any:
    """Only Python can make an array that both sides count references to."""
    signature, kind = entry.signature, numba_types.type_of(entry.signature.result)

    def retyped(form: Any, value: Any) -> Any:
        if isinstance(form, forms.TupleForm):
            return tuple.__new__(form.cls, map(retyped, form.items, value))
        return form.type(value) if hasattr(form, "type") and not signature.is_python(form) else value

    def run(args: Any) -> Any:
        try:
            return signature.section(*retyped(signature.parameters, args))  # type: ignore[operator]
        except BaseException as error:
            entry.fail(error)
            raise

    @numba.njit  # type: ignore[untyped-decorator]
    def call(args: Any) -> Any:
        with numba.objmode(result=kind):
            result = run(args)
        return result

    return lambda args: call(args)
