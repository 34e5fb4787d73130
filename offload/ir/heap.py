"""The heap of containers, which only the CPU has.

A *store* is a header and a block of items that can grow. Its *handle* is the header's address. Code reaches both by
plain loads and stores, in buffers that start at address 0. Stores that may meet in one variable share two such buffers,
so analyses tell the others apart. Each store belongs to an *arena*, which frees it when the call ends, or sooner.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type

# The words of a header, as `heap.ll` has them. `CAPACITY` counts from `DATA`, the first item, which lies in `BLOCK`.
# An item is `WIDTH` bytes and starts with `HANDLES` handles. `WORD` is the container's own.
LENGTH, CAPACITY, DATA, BLOCK, NEXT, WIDTH, HANDLES, WORD, MARK, OWNED = range(HEADER_WORDS := 10)


class Heap(ir.Call):
    """A step that memory management takes.

    | `function` | `args` | `results` |
    | --- | --- | --- |
    | open | a chain of stores that Python made, or 0 | an empty arena, its own buffer, and those of its stores |
    | new | an arena | an empty store |
    | grow | an arena, a store, the items to make room for, those before the first, `WIDTH`, `HANDLES` | |
    | mark | an arena | a mark, for the stores that it has now |
    | collect | an arena, a mark, and addresses: frees newer stores that neither those nor older stores reach | |
    | join | an arena, a store, a count: moves the items of so many of the newest stores to its end | |
    | fence | nothing: it only keeps reads and writes on their side of it | |
    """

    function: Literal["open", "new", "grow", "mark", "collect", "join", "fence", "append"]


class Append(Heap):
    """`args` are an arena, a store and the parts of an item, which lie at `offsets`. `parallelise` writes it out."""

    offsets: tuple[int, ...] = ()
    width: int = 0
    handles: int = 0

    def written_out(self, buffers: Sequence[Expr] = ()) -> ir.Body:
        """Its steps. `buffers` are those that it writes, if it does not list them."""
        arena, handle, *parts = self.args
        headers, items = buffers or (array.buffer for array in self.writes)
        header = Header([], headers, items, handle)
        length = header[LENGTH]
        header.grow_if(ops.eq(length, header[CAPACITY]), arena, ops.ZERO, ops.ZERO, self.width, self.handles)
        header[LENGTH] = poly.add(length, 1)
        header.put(length, zip(self.offsets, parts), self.width)
        return walk.rewrite(header.code, lambda inner: replace(inner, span=self.span))


def everything(buffers: Iterable[Expr]) -> tuple[ir.Array, ...]:
    return tuple(column(buffer, ops.ZERO, Const(MAX_LENGTH), 1, Type.U8) for buffer in buffers)


def column(buffer: Expr, address: Expr, length: Expr, width: int, type: Type) -> ir.Array:
    name = getattr(buffer, "name", "list")
    return ir.Array(name, type, type.dtype, buffer, address, (length,), (Const(width),), packed=True)


def step(function: str, args: Sequence[Expr], results: Sequence[Var] = (), buffers: Iterable[Expr] = ()) -> Heap:
    touched = everything(buffers)
    return Heap(function, tuple(args), tuple(results), touched, touched)  # type: ignore[arg-type]


class Header:
    """Writes the code that works on one store."""

    def __init__(self, code: list[ir.Stmt], headers: Expr, items: Expr, handle: Expr) -> None:
        self.code, self.headers, self.items, self.handle = code, headers, items, handle
        self._words = column(headers, handle, Const(HEADER_WORDS), 8, Type.I64)

    def __getitem__(self, word: int) -> Var:
        bounds = (0, MAX_LENGTH) if word in (LENGTH, CAPACITY) else (None, None) if word == WORD else (0, 2**60)
        var = Var("length" if word == LENGTH else "word", Type.I64, *bounds)
        self.code.append(ir.Load(var, self._words, (Const(word),)))
        return var

    def __setitem__(self, word: int, value: Expr) -> None:
        self.code.append(ir.Store(self._words, (Const(word),), value))

    def grow_if(self, lacks: Expr, arena: Expr, room: Expr, before: Expr, width: int, handles: int) -> None:
        args = arena, self.handle, room, before, Const(width), Const(handles)
        grow = step("grow", args, (), (self.headers, self.items))
        self.code.append(ir.If(ops.not_(ops.apply("likely", ops.not_(lacks))), (grow,)))

    def put(self, index: Expr, parts: Iterable[tuple[int, Expr]], width: int) -> None:
        data, length = self[DATA], self[LENGTH]
        for offset, part in parts:
            place = column(self.items, poly.add(data, offset), length, width, part.type)
            self.code.append(ir.Store(place, (index,), part))
