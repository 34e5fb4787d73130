"""Float to fixed-point conversion: float arithmetic that never rounds becomes integer arithmetic.

    y = (p / 16) * (q / 4) + 0.5    ->    Y = p * q + 32, where y = Y / 64

`Fixed` casts and integers give floats that are small multiples of a power of two. Sums and products of those are
exact while they fit the mantissa, so integers give the same answers. Each such variable and local array gets an
integer twin, as wide as its values need. The floats that nothing needs any more are then dead.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from offload.analysis import joins
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify.simplifier import simplify
from offload.passes.simplify.value_ranges import narrow_integers
from offload.targets.fpga import tuning
from offload.targets.fpga.conversions import convert_by_bits
from offload.targets.fpga.scaled import Form, Scaled, Scaler
from offload.targets.fpga.steps import Steps
from offload.targets.gpu.survey import accesses, passed_around


def scale_to_integers(program: ir.Program, report: Report) -> ir.Program:
    statements = list(walk.statements(program.body))
    # Every fixed-point cast rounds down at some point. Other programs are left as they were written.
    if not any(expr.op == "floor" for expr in walk.operations(statements)):
        return program
    forms = _Forms(program, statements)
    program = replace(program, body=walk.rewrite(program.body, _Twins(forms, report).statement))
    program = convert_by_bits(simplify(program, report))
    program = simplify(narrow_integers(program, report), report)
    # What the common passes said of the checks for NaN and infinity no longer holds where they have gone.
    gone = _checked_places(statements) - _checked_places(walk.statements(program.body))
    report.remarks[:] = [remark for remark in report.remarks if remark.topic != "checks" or remark.span not in gone]
    return program


def _checked_places(statements: Iterable[ir.Stmt]) -> set[Span]:
    return {stmt.fault.span for stmt in statements if isinstance(stmt, ir.Check)}


class _Forms:
    """The form of each result, carried variable and local array of floats; None where it is not always exact."""

    def __init__(self, program: ir.Program, statements: list[ir.Stmt]) -> None:
        self.of: dict[Expr, Form | None] = {}
        self._changes: Counter[Expr] = Counter()
        made = (stmt.array for stmt in statements if isinstance(stmt, ir.Alloc))
        self.arrays = {array.buffer: array for array in made if array.dtype.kind == "f"}
        for buffer in passed_around(program.body):
            self.arrays.pop(buffer, None)
        for access in accesses(program.body):
            whole = self.arrays.get(access.array.buffer)
            if whole and (isinstance(access, ir.Update) or access.array.type is not whole.type):
                del self.arrays[whole.buffer]
        # A loop that gains a twin runs in order, which would be a loss on any other target.
        self._mixed = any(isinstance(stmt, ir.Task) and stmt.target for stmt in statements)
        self._counted = {var: s for s in statements if isinstance(s, ir.For) for var in s.carried}
        self._inputs = joins.inputs(statements)
        self._repeated = {var for stmt in statements for var in getattr(stmt, "carried", ())}
        while True:
            before = dict(self.of)
            self._round(statements)
            if self.of == before:
                break

    def _round(self, statements: list[ir.Stmt]) -> None:
        self.scaler = Scaler(self.of.get)
        self._steps = Steps(self.scaler, self._inputs, self._counted)
        for stmt in statements:
            match stmt:
                case ir.Let(var, value) if var.type.is_float:
                    if found := self.scaler(value):
                        self.scaler.name(var, found.form)
                case ir.Load(var, array) if array.buffer in self.arrays and (form := self.of.get(array.buffer)):
                    self.scaler.name(var, form)
                case ir.Store(array, _, value) if array.buffer in self.arrays:
                    found = self.scaler(value)
                    self._admit(array.buffer, found.form.in_whole_bits() if found else None)
                case ir.For() | ir.Loop() | ir.Assign():
                    for var, value in joins.assignments(stmt):
                        if var.type.is_float:
                            self._admit(var, self._arriving(var, value))
        for loop in (stmt for stmt in statements if isinstance(stmt, ir.For) and stmt.reductions):
            rounding = (var for reduction in loop.reductions if reduction.rounds for var in reduction.vars)
            if self._mixed or not all(map(self.of.get, rounding)):
                self.of.update(dict.fromkeys(var for var in loop.carried if var.type.is_float))

    def _arriving(self, var: Var, value: Expr) -> Form | None:
        """The value's form. That of a sum in a counted loop follows from its terms, and how many there can be."""
        found, loop = self.scaler(value), self._counted.get(var)
        if found is None or loop is None or value in loop.initial or not (own := self.scaler(var)):
            return found.form if found else None
        start, total = self.scaler(self._inputs[var][0]), self._steps.in_all(var, own.exponent)
        if start is None or total is None or found.exponent < own.exponent:
            return found.form
        first = start.form.at(own.exponent)
        return Form(own.exponent, first.low + total[0], first.high + total[1], found.minus_zero)

    def _admit(self, holder: Expr, form: Form | None) -> None:
        known = self.of.get(holder, form)
        joined = known.joined(form) if known and form else None
        if joined and joined != known and holder in self._repeated:
            self._changes[holder] += 1
            joined = joined.in_whole_bits() if self._changes[holder] > tuning.EXACT_CHANGES else joined
        type = self.arrays[holder].type if holder in self.arrays else holder.type
        self.of[holder] = joined if joined and joined.fits(type) else None


class _Twins:
    def __init__(self, forms: _Forms, report: Report) -> None:
        self._forms, self._scaler, self._report = forms, forms.scaler, report
        self._buffers: dict[Expr, Var] = {}

    def _twins(self, variables: Iterable[Var]) -> tuple[Var, ...]:
        found = (self._scaler(var) for var in variables if var.type.is_float)
        return tuple(twin.raw for twin in found if twin and isinstance(twin.raw, Var))

    def _values(self, variables: Iterable[Var], values: Iterable[Expr]) -> tuple[Expr, ...]:
        pairs = ((self._scaler(var), value) for var, value in zip(variables, values) if var.type.is_float)
        return tuple(self._exact(value).at(twin.exponent) for twin, value in pairs if twin)

    def _exact(self, value: Expr) -> Scaled:
        found = self._scaler(value)
        assert found is not None
        return found

    def _twin_array(self, array: ir.Array, form: Form) -> ir.Array:
        buffer = self._buffers.setdefault(array.buffer, Var(array.name, Type.BUFFER))
        return replace(array, type=form.storage, dtype=form.storage.dtype, buffer=buffer)

    def statement(self, stmt: ir.Stmt) -> ir.Body:
        return tuple(map(self._rewritten, self._with_twins(stmt)))

    def _rewritten(self, stmt: ir.Stmt) -> ir.Stmt:
        """The statement with its operands, but not the variables that it sets, computed from integers."""
        setting = (*stmt.DEFINES, "vars", "reductions")
        kept = {name: getattr(stmt, name) for name in setting if hasattr(stmt, name) and name != "array"}
        return replace(walk.map_exprs(stmt, self._scaler.rewrite), **kept)

    def _with_twins(self, stmt: ir.Stmt) -> ir.Body:
        match stmt:
            case ir.Let(var, value) if twins := self._twins([var]):
                self._explain(var, stmt)
                return stmt, ir.Let(twins[0], *self._values([var], [value]), span=stmt.span)
            case ir.Alloc(array) | ir.Load(_, array) | ir.Store(array) if form := self._forms.of.get(array.buffer):
                return stmt, *self._in_memory(stmt, self._twin_array(array, form), form)
            case ir.Assign(variables, values):
                more = self._values(variables, values)
                return (replace(stmt, vars=variables + self._twins(variables), values=values + more),)
            case ir.For(carried=carried, initial=initial) | ir.Loop(carried=carried, initial=initial):
                if not (twins := self._twins(carried)):
                    return (stmt,)
                for var in carried:
                    self._explain(var, stmt)
                if isinstance(stmt, ir.For):
                    stmt = replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=())
                return (replace(stmt, carried=carried + twins, initial=initial + self._values(carried, initial)),)
            case ir.If(results=results) | ir.Block(results=results) | ir.Task(results=results):
                return (replace(stmt, results=results + self._twins(results)),)
        return (stmt,)

    def _in_memory(self, stmt: ir.Stmt, array: ir.Array, form: Form) -> ir.Body:
        if isinstance(stmt, ir.Store):
            value = ops.cast(self._exact(stmt.value).at(form.exponent), array.type)
            return (replace(stmt, array=array, value=value),)
        if not isinstance(stmt, ir.Load):
            return (ir.Alloc(array, span=stmt.span),)
        stored = Var(stmt.var.name, array.type)
        # An element that was never written must keep to the bounds too.
        value = ops.minimum(ops.maximum(ops.cast(stored, Type.I64), form.low), form.high)
        return replace(stmt, var=stored, array=array), ir.Let(self._twins([stmt.var])[0], value)

    def _explain(self, var: Var, stmt: ir.Stmt) -> None:
        if var.type.is_float and (twin := self._scaler(var)):
            text = f"`{var.name}` is an integer of {twin.form.bits} bits, {max(-twin.exponent, 0)} of them fraction"
            self._report.note(stmt.span, "hardware", text)
