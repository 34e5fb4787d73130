"""Strip-mining, which some compilers call `split`.

    for i in range(n):        ->      for strip in range(ceil(n / size)):
        ...                               for i in range(strip * size, min(strip * size + size, n)): ...

No iteration moves, so it is legal for any size of 1 or more.
"""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter, with_assignment
from offload.ir.expr import Expr
from offload.transforms.nest import Nest, require


def split(nest: Nest, axis: int, by: Expr) -> Nest:
    return nest.with_inner(axis, in_strips(nest.loops[axis], by), added=1)


def in_strips(loop: ir.For, size: Expr, name: str = "strip") -> ir.For:
    """The loop over strips. It carries, reduces and shares what the loop did."""
    require(size.low > 0, "a strip may be empty")
    count, code = ops.ceiling(loop.trips, size), list[ir.Stmt]()
    number = counter(name, count)
    [inner] = walk.substitute_body([loop], {var: var.fresh() for var in loop.carried}) if loop.carried else [loop]
    assert isinstance(inner, ir.For)
    inner = replace(strip(code, inner, ops.mul(number, size), size), initial=loop.carried)
    body = with_assignment((*code, inner), loop.carried, inner.carried)
    return replace(loop, index=number, start=ops.ZERO, stop=count, body=body, hints=ir.Hints(), is_users=False)


def strip(code: list[ir.Stmt], loop: ir.For, offset: Expr, size: Expr) -> ir.For:
    """The loop over up to `size` iterations, from one that exists, `offset` after its first. `code` gets the bounds."""
    start = bind(code, "first", ops.add(loop.start, offset), loop.index.low, loop.index.high)
    end = ops.add(start, ops.minimum(ops.sub(loop.stop, start), size))
    return replace(loop, start=start, stop=bind(code, "end", end, loop.index.low, loop.index.high + 1))
