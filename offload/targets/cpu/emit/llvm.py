"""Writing LLVM's text. A value is a scalar, or a vector with an element for each lane."""

import struct
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from offload.ir.expr import Number
from offload.ir.types import Type

_NAMES = {type: f"i{type.bits}" for type in Type} | {
    Type.BOOL: "i1",
    Type.F32: "float",
    Type.F64: "double",
    Type.BUFFER: "ptr",
}
_SUFFIXES = _NAMES | {Type.F32: "f32", Type.F64: "f64", Type.BUFFER: "p0"}
_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}

PURE = "willreturn memory(none)"
SIGNED = {1: Type.I8, 2: Type.I16, 4: Type.I32, 8: Type.I64}


def spell(type: Type, width: int = 1) -> str:
    return _NAMES[type] if width == 1 else f"<{width} x {_NAMES[type]}>"


def suffix(type: Type, width: int = 1) -> str:
    """A type as the names of intrinsics have it."""
    return _SUFFIXES[type] if width == 1 else f"v{width}{_SUFFIXES[type]}"


class Value(NamedTuple):
    """Prints as an operand, with its type."""

    name: str
    type: Type
    width: int = 1

    def __str__(self) -> str:
        return f"{spell(self.type, self.width)} {self.name}"

    @property
    def spelling(self) -> str:
        return spell(self.type, self.width)


class Slot(NamedTuple):
    """A variable on the stack, which LLVM moves to a register."""

    address: str
    type: Type
    width: int


def _literal(value: Number, type: Type) -> str:
    if type.is_float:
        return "0x" + struct.pack(">d", value).hex().upper()
    if type is Type.BUFFER:
        return f"inttoptr (i64 {value} to ptr)" if value else "null"
    return str(bool(value)).lower() if type is Type.BOOL else str(SIGNED[type.size].wrap(int(value)))


def constant(value: Number, type: Type = Type.I64, width: int = 1) -> Value:
    if width == 1:
        return Value(_literal(value, type), type)
    return vector([value] * width, type) if value or type.is_float else Value("zeroinitializer", type, width)


def vector(values: Sequence[Number], type: Type) -> Value:
    return Value(f"<{', '.join(f'{_NAMES[type]} {_literal(v, type)}' for v in values)}>", type, len(values))


class Module:
    def __init__(self) -> None:
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        # The maths functions that it defines, and how many calls of them are to be inlined.
        self.routines: set[str] = set()
        self.inlined = 0
        self._metadata = [
            '!{!"branch_weights", i32 2000, i32 1}',
            '!{!"branch_weights", i32 1, i32 2000}',
            '!{!"arrays"}',
        ]
        self._tags: dict[Hashable, str] = {}

    def alias_tag(self, family: Hashable) -> str:
        """Marks an access as touching no memory that those with another tag touch."""
        if family not in self._tags:
            number = len(self._metadata)
            self._metadata += [f'!{{!"{number}", !2, i64 0}}', f"!{{!{number}, !{number}, i64 0}}"]
            self._tags[family] = f", !tbaa !{number + 1}"
        return self._tags[family]

    def text(self) -> str:
        metadata = (f"!{number} = {node}" for number, node in enumerate(self._metadata))
        return "\n".join([*self.definitions, *self.declarations.values(), *metadata, ""])


class Builder:
    """Writes the body of one function.

    `known` holds the values that may be used here, under whatever they stand for. A `scope` forgets those of code
    that does not always run.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.known: dict[Hashable, Value] = {}
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self._open = True

    def define(self, heading: str) -> None:
        self.module.definitions.append("\n".join([f"define {heading} {{", *self._prologue, *self._lines, "}\n"]))

    def do(self, instruction: str) -> None:
        if not self._open:
            self.place(self.label("dead"))
        self._lines.append("  " + instruction)

    def _name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def emit(self, type: Type, width: int, instruction: str) -> Value:
        name = self._name()
        self.do(f"{name} = {instruction}")
        return Value(name, type, width)

    def pure(self, type: Type, width: int, instruction: str) -> Value:
        """Like `emit`, for an instruction that gives the same value each time."""
        found = self.known.get(instruction)
        if found is None:
            found = self.known[instruction] = self.emit(type, width, instruction)
        return found if found.type is type else found._replace(type=type)

    @contextmanager
    def scope(self) -> Iterator[None]:
        size = len(self.known)
        yield
        for _ in range(len(self.known) - size):
            self.known.popitem()

    # Control

    def label(self, purpose: str) -> str:
        self._count += 1
        return f"{purpose}{self._count}"

    def place(self, label: str) -> None:
        """Start a block, into which the one before falls."""
        self.jump(label)
        self._lines.append(f"{label}:")
        self._open = True

    def end_block(self, instruction: str) -> None:
        if self._open:
            self.do(instruction)
        self._open = False

    def jump(self, label: str) -> None:
        self.end_block(f"br label %{label}")

    def branch(self, condition: Value, if_true: str, if_false: str, expected: bool | None = None) -> None:
        self.end_block(f"br {condition}, label %{if_true}, label %{if_false}{_WEIGHTS[expected]}")

    def jump_unless(self, condition: Value, label: str, expected: bool | None = None) -> None:
        following = self.label("next")
        self.branch(condition, following, label, expected)
        self.place(following)

    @contextmanager
    def when(self, condition: Value, expected: bool | None = None) -> Iterator[None]:
        end = self.label("end")
        self.jump_unless(condition, end, expected)
        with self.scope():
            yield
        self.place(end)

    # The stack

    def stack(self, what: str, name: str = "", *, cleared: bool = False) -> Value:
        """What is `cleared` is zero when the function starts."""
        name = name or self._name()
        self._prologue.append(f"  {name} = alloca {what}")
        if cleared:
            self._prologue.append(f"  store {what} zeroinitializer, ptr {name}")
        return Value(name, Type.BUFFER)

    def block(self, size: int) -> Value:
        """Bytes on the stack. They start as zeros, since LLVM may do anything at a branch on uninitialised memory."""
        place = self.stack(f"[{size} x i8], align {64 if size >= 64 else 16}")
        arguments = place, constant(0, Type.U8), constant(size), constant(False, Type.BOOL)
        self._prologue.append(f"  {self.invocation('void', 'llvm.memset.p0.i64', arguments)}")
        return place

    def slot(self, type: Type, width: int = 1, *, cleared: bool = False) -> Slot:
        return Slot(self.stack(spell(type, width), cleared=cleared).name, type, width)

    def slot_with(self, value: Value) -> Slot:
        slot = self.slot(value.type, value.width)
        self.set(slot, value)
        return slot

    def get(self, slot: Slot) -> Value:
        return self.emit(slot.type, slot.width, f"load {spell(slot.type, slot.width)}, ptr {slot.address}")

    def set(self, slot: Slot, value: Value) -> None:
        self.do(f"store {value}, ptr {slot.address}")

    # Instructions

    def binary(self, instruction: str, a: Value, b: Value | int) -> Value:
        b = b if isinstance(b, Value) else constant(b, a.type, a.width)
        return self.pure(a.type, a.width, f"{instruction} {a}, {b.name}")

    def compare(self, predicate: str, a: Value, b: Value | int) -> Value:
        b = b if isinstance(b, Value) else constant(b, a.type, a.width)
        return self.pure(Type.BOOL, a.width, f"{'f' if a.type.is_float else 'i'}cmp {predicate} {a}, {b.name}")

    def convert(self, instruction: str, value: Value, type: Type) -> Value:
        return self.pure(type, value.width, f"{instruction} {value} to {spell(type, value.width)}")

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.pure(a.type, a.width, f"select {condition}, {a}, {b}")

    def negate(self, condition: Value) -> Value:
        return self.binary("xor", condition, True)

    def offset(self, pointer: Value, count: Value | int, unit: int = 1) -> Value:
        """The address `count` units of `unit` bytes further on."""
        count = count if isinstance(count, Value) else constant(count)
        if count.name == "0":
            return pointer
        return self.pure(Type.BUFFER, max(pointer.width, count.width), f"getelementptr i{8 * unit}, {pointer}, {count}")

    def invocation(self, result: str, function: str, args: Iterable[Value], attributes: str = "") -> str:
        """The instruction that calls an external function."""
        args = list(args)
        if function not in self.module.declarations:
            parameters = ", ".join(arg.spelling for arg in args)
            self.module.declarations[function] = f"declare {result} @{function}({parameters}) nounwind {attributes}"
        return f"call {result} @{function}({', '.join(map(str, args))})"

    def intrinsic(self, name: str, *args: Value) -> Value:
        """An intrinsic that gives the type of its first operand."""
        first = args[0]
        function = f"llvm.{name}.{suffix(first.type, first.width)}"
        return self.pure(first.type, first.width, self.invocation(first.spelling, function, args))

    # Lanes

    def extract(self, value: Value, lane: int | Value) -> Value:
        if value.width == 1:
            return value
        return self.pure(value.type, 1, f"extractelement {value}, {constant(lane) if isinstance(lane, int) else lane}")

    def assemble(self, elements: Sequence[Value]) -> Value:
        result = Value("poison", elements[0].type, len(elements))
        for lane, element in enumerate(elements):
            result = self.pure(result.type, result.width, f"insertelement {result}, {element}, i64 {lane}")
        return result

    def shuffle(self, value: Value, lanes: Sequence[int], other: Value | None = None) -> Value:
        """The given lanes of `value`, which `other` continues."""
        if len(lanes) == 1:
            return self.extract(value, lanes[0])
        second = other or value._replace(name="poison")
        return self.pure(value.type, len(lanes), f"shufflevector {value}, {second}, {vector(lanes, Type.I32)}")

    def concatenate(self, parts: Sequence[Value]) -> Value:
        while len(parts) > 1:
            parts = [self.shuffle(a, range(2 * a.width), b) for a, b in zip(parts[::2], parts[1::2])]
        return parts[0]

    def splat(self, value: Value, width: int) -> Value:
        if value.width == width:
            return value
        empty = Value("poison", value.type, width)
        first = self.pure(value.type, width, f"insertelement {empty}, {value}, i64 0")
        return self.pure(value.type, width, f"shufflevector {first}, {empty}, <{width} x i32> zeroinitializer")

    def halves(self, value: Value) -> tuple[Value, Value]:
        half = value.width // 2
        return self.shuffle(value, range(half)), self.shuffle(value, range(half, 2 * half))

    def reduce(self, op: str, value: Value) -> Value:
        if value.width == 1:
            return value
        function = f"llvm.vector.reduce.{op}.{suffix(value.type, value.width)}"
        return self.pure(value.type, 1, self.invocation(spell(value.type), function, [value]))
