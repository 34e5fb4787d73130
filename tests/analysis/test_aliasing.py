"""Aliasing and effects, on programs built by hand."""

import numpy as np

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Var
from offload.ir.types import Type

FLAG = Var("flag", Type.BOOL)
A, B, C = (ir.Array.fresh(name, np.dtype(float), [Const(4)]) for name in "abc")


def buffers(names):
    return tuple(Var(name, Type.BUFFER) for name in names)


def aliasing(*body):
    return Aliasing(ir.Program("f", (FLAG,), (A, B), (*body, ir.Return())))


def steps(carried, initial, *body):
    return ir.For(Var("t", Type.I64), ops.ZERO, Const(9), body, carried, initial)


def test_swapped_arrays_never_alias():
    old, new = buffers("xy")
    found = aliasing(steps((old, new), (A.buffer, B.buffer), ir.Assign((old, new), (new, old))))
    assert not found.may_alias(old, new)
    assert found.may_alias(new, A.buffer)
    assert found.roots(old) == {A.buffer, B.buffer}


def test_a_copy_of_one_to_the_other_aliases():
    old, new = buffers("xy")
    assert aliasing(steps((old, new), (A.buffer, B.buffer), ir.Assign((old, new), (new, new)))).may_alias(old, new)


def test_a_swap_under_a_branch_never_aliases():
    old, new, first, second = buffers("xypq")
    swap, keep = (ir.Assign((first, second), values) for values in ((new, old), (old, new)))
    body = ir.If(FLAG, (swap,), (keep,), (first, second)), ir.Assign((old, new), (first, second))
    assert not aliasing(steps((old, new), (A.buffer, B.buffer), *body)).may_alias(old, new)


def test_an_allocation_differs_from_the_one_before():
    (last,) = buffers("x")
    found = aliasing(steps((last,), (A.buffer,), ir.Alloc(C), ir.Assign((last,), (C.buffer,))))
    assert not found.may_alias(last, C.buffer)
    assert not found.may_alias(last, B.buffer)
    assert found.roots(last) == {A.buffer, C.buffer}


def test_selects():
    one, other = ops.select(FLAG, A.buffer, B.buffer), ops.select(FLAG, B.buffer, A.buffer)
    assert not aliasing().may_alias(one, other)
    assert aliasing().may_alias(one, B.buffer)


def test_effects_of_a_block_hide_its_own_exit():
    label, x = ir.Label(), Var("x", Type.F64)
    body = ir.Load(x, A, (ops.ZERO,)), ir.If(FLAG, (ir.Exit(label),)), ir.Store(B, (ops.ZERO,), x)
    assert effects(body).leaves
    found = effects(ir.Block(label, body))
    assert (found.reads, found.writes, found.leaves) == ((A,), (B,), False)
