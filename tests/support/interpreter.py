"""Runs IR directly, and fails on anything that the IR promises never happens.

That is an access outside its array, or a variable outside its static bounds. It needs no compiler, so tests of
passes can try many programs and inputs.
"""

import ctypes
import functools

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Poly, Var
from offload.ir.types import Type


class Leave(Exception):
    def __init__(self, label, values=()):
        self.label, self.values = label, values


class Interpreter:
    """`checks` counts the `Check`s that ran."""

    def __init__(self, program, scalars, arrays):
        self.program, self.checks, self.memory = program, 0, []
        self.values = dict(zip(program.scalars, scalars))
        for descriptor, array in zip(program.arrays, arrays):
            assert descriptor.offset is ops.ZERO, "overlapping arguments are not supported"
            parts = array.ctypes.data, *array.shape, *(stride // descriptor.unit for stride in array.strides)
            exprs = descriptor.buffer, *descriptor.shape, *descriptor.strides
            self.values.update((var, part) for var, part in zip(exprs, parts) if isinstance(var, Var))

    def run(self):
        try:
            self.body(self.program.body)
        except Leave as leave:
            return leave.values

    def value(self, expr):
        if isinstance(expr, ir.Array):
            shape = [self.value(n) for n in expr.shape]
            elements = [self.element(expr, map(Const, index))[0] for index in np.ndindex(*shape)]
            return np.array(elements, expr.dtype).reshape(shape)
        return evaluator(expr)(self.values)

    def set(self, variables, values):
        for var, value in zip(variables, list(values)):
            assert not var.type.is_int or var.low <= value <= var.high, f"{var} = {value} breaks its bounds"
            self.values[var] = value

    def element(self, array, index):
        index = [self.value(i) for i in index]
        assert all(0 <= i < self.value(n) for i, n in zip(index, array.shape)), f"{array.name}{index} is outside"
        position = self.value(array.offset) + sum(i * self.value(s) for i, s in zip(index, array.strides))
        address = self.value(array.buffer) + position * array.unit
        return np.frombuffer((ctypes.c_char * array.type.size).from_address(address), array.type.dtype)

    def body(self, body):
        for stmt in body:
            names = (f"run_{kind.__name__.lower()}" for kind in type(stmt).__mro__)
            getattr(self, next(name for name in names if hasattr(self, name)))(stmt)

    def run_let(self, stmt):
        # A value that is computed early, and then not used, may lie anywhere.
        self.values[stmt.var] = self.value(stmt.value)

    def run_assign(self, stmt):
        self.set(stmt.vars, map(self.value, stmt.values))

    def run_load(self, stmt):
        self.set([stmt.var], [self.element(stmt.array, stmt.index)[0].item()])

    def run_store(self, stmt):
        self.element(stmt.array, stmt.index)[0] = self.value(stmt.value)

    def run_update(self, stmt):
        element = self.element(stmt.array, stmt.index)
        element[0] = self.value(ops.apply(stmt.op, Const(element[0].item(), stmt.array.type), stmt.value))

    def run_alloc(self, stmt):
        self.memory.append(np.full(self.value(stmt.array.size) * stmt.array.unit, 0x55, np.uint8))
        self.values[stmt.array.buffer] = self.memory[-1].ctypes.data

    def run_check(self, stmt):
        self.checks += 1
        if not self.value(stmt.ok):
            raise stmt.fault.exception([self.value(value) for value in stmt.values])

    def run_if(self, stmt):
        self.body(stmt.then if self.value(stmt.condition) else stmt.orelse)

    def run_task(self, stmt):
        self.body(stmt.body)

    def run_block(self, stmt):
        try:
            self.body(stmt.body)
        except Leave as leave:
            if leave.label is not stmt.label:
                raise

    def run_exit(self, stmt):
        raise Leave(stmt.label)

    def run_return(self, stmt):
        raise Leave(None, (stmt.site, [self.value(value) for value in stmt.values]))

    def run_for(self, stmt):
        self.set(stmt.carried, map(self.value, stmt.initial))
        for index in range(self.value(stmt.start), self.value(stmt.stop)):
            self.set([stmt.index], [index])
            self.body(stmt.body)

    def run_loop(self, stmt):
        self.set(stmt.carried, map(self.value, stmt.initial))
        while True:
            self.body(stmt.body)

    def run_apply(self, stmt):
        args, outer = [self.value(arg) for arg in stmt.args], self.values
        self.values = dict(zip(stmt.function.parameters, args))
        self.body(stmt.function.body[:-1])
        results, self.values = [self.value(value) for value in stmt.function.body[-1].values], outer
        self.set(stmt.results, results)

    def run_host(self, stmt):
        assert not stmt.writes, "host nodes that write are not supported"
        if stmt.routine.kind != "notice":
            self.set(stmt.results, stmt.routine.run(*map(self.value, stmt.operands)) or ())


@functools.lru_cache(maxsize=4096)
def evaluator(expr):
    """A function from the values of variables to that of the expression."""
    if isinstance(expr, Const):
        return lambda values: expr.value
    if isinstance(expr, Var):
        return lambda values: values[expr]
    if isinstance(expr, Poly):
        terms = [(c, [evaluator(atom) for atom in monomial]) for monomial, c in expr.terms]
        return lambda values: Type.I64.wrap(
            sum(functools.reduce(lambda product, atom: product * atom(values), atoms, c) for c, atoms in terms)
        )
    args = [evaluator(arg) for arg in expr.args]
    if expr.op == "select":
        return lambda values: args[1 if args[0](values) else 2](values)
    if expr.op in ops.MATH:
        return lambda values: float(
            (expr.operation.ufunc or expr.operation.function)(*(expr.type.dtype.type(arg(values)) for arg in args))
        )
    if expr.op == "bitcast":
        return lambda values: expr.args[0].type.dtype.type(args[0](values)).view(expr.type.dtype).item()
    types = [arg.type for arg in expr.args]
    return lambda values: ops.rebuild(expr, tuple(Const(arg(values), t) for arg, t in zip(args, types))).value
