"""A section as machine code with one argument, a struct. Python makes the calls that such code cannot."""

import ctypes
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from offload import driver
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.artifact import Runner
from offload.errors import NOWHERE, CompileError, PerformanceWarning, Span
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import map_program
from offload.ir.expr import Expr, Var
from offload.ir.lock import COMPILING
from offload.ir.types import Type
from offload.language.marks import Marked, Options
from offload.rewrite.interop import forms
from offload.rewrite.interop.entry import Signature, entry
from offload.targets.cpu import native, toolchain
from offload.targets.cpu.emit.entry import emit_entry
from offload.targets.cpu.emit.unit import Unit
from offload.targets.cpu.executable import ending
from offload.targets.cpu.machine import host_machine
from offload.targets.cpu.protocol import Declined, layout, types_of
from offload.targets.cpu.schedule import schedule
from offload.targets.stacks import with_room_to_compile

# Machine code has the addresses of entries, and may outlive whatever made them. Equal sources each need a closure.
_KEPT: list["Entry"] = []
_LOADS = Counter[str]()


class Entry:
    """`raising(error)` deals with the error of a call. `finish(unit)` may add functions to its code."""

    @with_room_to_compile
    def __init__(
        self,
        signature: Signature,
        raising: Callable[[BaseException], None],
        finish: Callable[[Unit], None] | None = None,
    ) -> None:
        self.signature, self._raising = signature, raising
        with COMPILING:
            self._bound: Any = (), (), ()
            unit = self._compiled()
            if unit is None:
                decline = ir.Check(ops.FALSE, ir.Fault(Declined, "", NOWHERE))
                unit = emit_entry(ir.Program("entry", (), (), (decline,)), host_machine())
            if finish:
                finish(unit)
            self._outcomes, self._source = list(unit.outcomes), unit.module.text()
            _LOADS[self._source] += 1
            self._source += f"; {_LOADS[self._source]}\n"
            native.pool()
            self._function = self._serve
            scalars, arrays, _ = self._bound
            words = layout([Type.I64] * 2 + types_of(unit.program.scalars) + [Type.I64] * len(arrays))
            closure = words.pack(id(self._function), 0, *scalars, *map(id, arrays))
            ctypes.memmove(self.address(".closure"), closure, len(closure))
            _KEPT.append(self)

    def address(self, suffix: str = "") -> int:
        return toolchain.load(self._source, toolchain.UNIQUE + suffix)

    def _compiled(self) -> Unit | None:
        """None if Python must make every call."""
        section: Any = self.signature.section
        is_interpreted = section.is_interpreted(section.chosen_target())
        if is_interpreted and self.signature.is_c:
            return None
        call = driver.start(Marked(entry, "section", Options()), (self.signature, 0), "cpu")
        if is_interpreted:
            return None
        if forms.array_dtypes(self.signature.result):
            return self._give_up("it returns an array")
        program = map_program(call.optimise(), lambda body: walk.rewrite(body, _without_notices))
        program = schedule(program, host_machine(), call.report)
        unit = emit_entry(replace(program, body=walk.rewrite(program.body, _OverlapTests(program))), host_machine())
        shown = (value for outcome in unit.outcomes for value in outcome.values)
        if unit.services or unit.borrows or any(isinstance(value, ir.Array) for value in shown):
            return self._give_up("it has a step that Python takes")
        if any(result.text.count("\n") > 1 for result in call.lowered.results):
            return self._give_up("it changes Python objects")
        for remark in call.report.remarks:
            if remark.warning:
                remark.warn()
        self._bound = call.lowered.guards(self.signature, 0)
        self._runner = Runner(call.lowered.guards, self._bound, call.lowered.results)
        return unit

    def _give_up(self, reason: str) -> Unit | None:
        code = self.signature.section.function.__code__
        span = Span(code.co_filename, code.co_firstlineno)
        if any(isinstance(form, forms.PointerForm) for form in self.signature.parameters.items):
            cause = f"`{code.co_name}` cannot take pointers from C, as {reason}"
            raise CompileError(cause, span, "leave out `print`, `@host` functions and calls into other packages")
        text = f"each call of `{code.co_name}` from machine code goes through Python, as {reason}"
        warnings.warn_explicit(text, PerformanceWarning, span.file, span.line)
        return None

    def _serve(self, struct: int, words: int) -> bool | None:
        """The machine code has stopped, with the outcome that is in `words`."""
        try:
            outcome = self._outcomes[ctypes.c_int64.from_address(words).value - 1]
            message = ctypes.string_at(words, 8 + 8 * len(outcome.values))
            if getattr(outcome.cause, "kind", None) is not Declined:
                self._runner.run((), (), self._bound[2], lambda scalars, arrays: ending(outcome)(None, message))
            place = _at(struct, self.signature.layout, (), None)
            result = self.signature.section(*self.arguments(self.signature.parameters, place["f0"]))  # type: ignore[operator]
            if self.signature.is_c and (kind := self.signature.result) is not None:
                result = np.ctypeslib.as_ctypes_type(kind)(result).value  # type: ignore[arg-type]
            if self.signature.result is not None:
                place["f1"] = _without_none(result)
        except BaseException as error:
            self.fail(error)
            return False
        return None

    def arguments(self, form: Any, place: Any) -> Any:
        """The Python values that lie in a struct."""
        if isinstance(form, forms.TupleForm):
            items = (self.arguments(item, place[f"f{k}"]) for k, item in enumerate(form.items))
            return tuple.__new__(form.cls, items)
        if isinstance(form, forms.ArrayForm):
            words = place["words"].tolist()
            array = _at(
                words[forms.DATA], form.dtype, words[forms.SHAPE :][: form.rank], words[forms.SHAPE + form.rank :]
            )
            array.setflags(write=None if form.writable else False)
            return array
        if isinstance(form, forms.PointerForm):
            kind = ctypes.POINTER(np.ctypeslib.as_ctypes_type(form.dtype)) if form.dtype is not None else None
            return ctypes.cast(int(place), kind) if kind else int(place) or None
        return None if form is None else place.item() if self.signature.is_python(form) else place[()]

    def fail(self, error: BaseException) -> None:
        """No Python code waits on a thread that C or Numba started, so there the main thread is made to raise."""
        frame = sys._getframe(1)
        while frame and frame.f_code.co_filename.startswith(_HERE):
            frame = frame.f_back  # type: ignore[assignment]
        vars(error)[_MARK] = True
        if frame:
            self._raising(error)
        elif not _Pending.waiting:
            _Pending.waiting.append(pending := _Pending(error))
            _add_pending_call(ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p), pending)


_HERE, _MARK = __file__.removesuffix("entries.py"), "_offload_from_native_call"
_add_pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
    ("Py_AddPendingCall", ctypes.pythonapi)
)


class _Pending:
    """The main thread asks for its truth, as soon as it runs Python again."""

    waiting: list["_Pending"] = []  # noqa: RUF012

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __bool__(self) -> bool:
        self.waiting.clear()
        handled = sys.exception()
        # The main thread's own share of the loop may have failed too.
        if hasattr(handled, _MARK) or hasattr(getattr(handled, "__cause__", None), _MARK):
            return False
        raise self._error


def _at(address: int, dtype: np.dtype[Any], shape: Any, strides: Any) -> np.ndarray[Any, Any]:
    first = np.frombuffer(memoryview((ctypes.c_char * dtype.itemsize).from_address(address)), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, strides) if shape else first.reshape(())


def _without_none(value: Any) -> Any:
    return tuple(map(_without_none, value)) if isinstance(value, tuple) else 0 if value is None else value


def _without_notices(stmt: ir.Stmt) -> ir.Body:
    return () if isinstance(stmt, ir.Host) and (stmt.routine.kind == "notice" or stmt.routine is ir.KEEP) else (stmt,)


class _OverlapTests:
    """The code takes arrays to be apart. Python makes a call in which one that is written may overlap another."""

    def __init__(self, program: ir.Program) -> None:
        self._program = program

    def __call__(self, stmt: ir.Stmt) -> Iterator[ir.Stmt]:
        yield stmt
        if not isinstance(stmt, ir.Foreign) or stmt.name != "arguments":
            return
        parts = (self._program, *self._program.functions)
        others = (each for part in parts for each in part.body if each is not stmt)  # type: ignore[attr-defined]
        written = Aliasing(self._program).roots_of(effects(others).writes)
        arrays: Any = (*stmt.operands[2:], *self._program.arrays)
        extents: dict[ir.Array, tuple[Expr, Expr]] = {}
        for array in arrays:
            yield ir.Foreign("address", "data", (array,), (first := Var("first", Type.I64),))
            spans = [ops.mul(ops.mul(step, ops.sub(n, 1)), array.unit) for n, step in zip(array.shape, array.strides)]
            low, high = (poly.total(first, *(pick(span, 0) for span in spans)) for pick in (ops.minimum, ops.maximum))
            extents[array] = low, poly.add(high, array.type.size)
        for a, b in combinations(arrays, 2):
            if a.buffer is not b.buffer and not written.isdisjoint((a.buffer, b.buffer)):
                apart = ops.or_(ops.le(extents[a][1], extents[b][0]), ops.le(extents[b][1], extents[a][0]))
                yield ir.Check(apart, ir.Fault(Declined, "", stmt.span), span=stmt.span)
