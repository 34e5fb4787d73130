from cpu_kit import array, length

from offload.analysis.memory.liveness import live_buffers
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Var

N = length()


def read(source):
    return ir.Load(Var("v", source.type), source, (ops.ZERO,))


def test_a_buffer_dies_after_its_last_use():
    a, b, c = (array(name, "f8", N) for name in "abc")
    body = ir.Alloc(a), ir.Alloc(b), read(a), ir.Alloc(c), ir.Return((b,))
    assert live_buffers(body) == {body[0]: (), body[1]: (a.buffer,), body[3]: (b.buffer,)}


def test_a_loop_keeps_what_its_next_iteration_reads():
    a, b = (array(name, "f8", N) for name in "ab")
    inner = ir.Alloc(b)
    body = ir.Alloc(a), ir.For(length("i"), ops.ZERO, N, (read(a), inner)), ir.Return()
    assert live_buffers(body)[inner] == (a.buffer,)


def test_a_carried_buffer_is_dead_between_its_last_use_and_its_assignment():
    first, early, late = (array(name, "f8", N) for name in ("first", "early", "late"))
    held = array("held", "f8", N)
    steps = ir.Alloc(early), read(held), ir.Alloc(late), ir.Assign((held.buffer,), (late.buffer,))
    loop = ir.For(length("i"), ops.ZERO, N, steps, (held.buffer,), (first.buffer,))
    live = live_buffers((ir.Alloc(first), loop, ir.Return((held,))))
    assert (live[steps[0]], live[steps[2]]) == ((held.buffer,), ())


def test_an_exit_keeps_what_follows_its_block():
    a, b = (array(name, "f8", N) for name in "ab")
    label, inner = ir.Label(), ir.Alloc(b)
    loop = ir.Loop((ir.If(ops.lt(N, 3), (ir.Exit(label),)), inner))
    assert live_buffers((ir.Alloc(a), ir.Block(label, (loop,)), ir.Return((a,))))[inner] == (a.buffer,)


def test_a_host_keeps_its_operands_but_not_its_results():
    a, b = (array(name, "f8", N) for name in "ab")
    host = ir.Host(ir.Routine("copy", "library", lambda a: (a.copy(),)), (a,), results=(b,))
    assert live_buffers((ir.Alloc(a), host, ir.Return((b,))))[host] == (a.buffer,)


def test_a_result_is_not_live_before_it_is_assigned():
    a, b, result = (array(name, "f8", N) for name in ("a", "b", "result"))
    label, inner = ir.Label(), ir.Alloc(b)
    leave = ir.If(ops.lt(N, 3), (ir.Assign((result.buffer,), (a.buffer,)), ir.Exit(label)))
    block = ir.Block(label, (ir.Loop((leave, inner)),), (result.buffer,))
    assert live_buffers((ir.Alloc(a), block, ir.Return((result,))))[inner] == (a.buffer,)
