"""The small C functions and type names that one source file turns out to need."""

from collections.abc import Sequence

from offload.ir.operations import OPERATIONS, spelled
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.nodes import Space

_UNSIGNED = {1: Type.U8, 2: Type.U16, 4: Type.U32, 8: Type.U64}


def unsigned(type: Type) -> Type:
    return _UNSIGNED[type.size]


def wrapping(type: Type) -> Type:
    """The unsigned type in which to compute with `type`; C would promote a narrower one to a signed int."""
    return _UNSIGNED[max(type.size, 4)]


class Support:
    """Each method gives a name, and notes that the file must define it."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._types: set[Type] = set()
        self._functions: dict[str, str] = {}

    def text(self) -> str:
        used = [type for type in Type if type in self._types]
        lines = [self.dialect.enables[type] for type in used if type in self.dialect.enables]
        lines += [f"typedef {self.dialect.types[type]} {type};" for type in used]
        return "\n\n".join([self.dialect.prelude, "\n".join(lines), *self._functions.values()])

    def type(self, type: Type) -> str:
        if type is Type.BOOL:
            return "bool"
        if type is Type.BUFFER:
            return self.pointer(Type.U8)
        self._types.add(type)
        return str(type)

    def stored(self, type: Type) -> str:
        """The type in memory and in a kernel's parameters."""
        return self.type(Type.U8 if type is Type.BOOL else type)

    def pointer(self, type: Type, space: Space = "global", qualifier: str = "") -> str:
        return f"{self.dialect.pointers[space]}{qualifier}{self.stored(type)}*"

    def define(self, name: str, result: str, parameters: str, body: str, *, rare: bool = False) -> str:
        kind, symbol = self.dialect.rare_function if rare else self.dialect.function, f"ol_{name}"
        lines = "".join(f"    {line}\n" for line in body.splitlines())
        self._functions.setdefault(name, f"{kind} {result} {symbol}({parameters}) {{\n{lines}}}")
        return symbol

    def constants(self, name: str, type: Type, values: Sequence[str]) -> str:
        symbol = f"ol_{name}"
        self._functions[name] = f"{self.dialect.constant_array} {self.type(type)} {symbol}[] = {{{', '.join(values)}}};"
        return symbol

    def defined(self, name: str) -> str | None:
        return f"ol_{name}" if name in self._functions else None

    def helper(self, op: str, type: Type) -> str:
        """An operation that C lacks, or defines for fewer operands than the IR does, from its body in the table.

        The operands are `a`, `b` and `c`, of type {T}, which has {bits}. Its arithmetic wraps in the unsigned type {U}.
        """
        operation, name = OPERATIONS[op], self.type(type)
        names = {"T": name, "U": self.type(wrapping(type)), "bits": type.bits, "mul_high": self.dialect.mul_high}
        body = spelled(operation.c, type).format(**names)
        assert body, f"{op} on {type} has no spelling in C"
        parameters = ", ".join(f"{name} {parameter}" for parameter in "abc"[: operation.arity])
        return self.define(f"{op}_{type}", "bool" if operation.gives_bool else name, parameters, body)

    def bitcast(self, text: str, source: Type, result: Type) -> str:
        if source.is_float == result.is_float:
            return text if source is result else f"({self.type(result)})({text})"
        if source.is_float:
            return self.bitcast(self.dialect.bitcast(source, unsigned(source)).format(text), unsigned(source), result)
        return self.dialect.bitcast(unsigned(result), result).format(self.bitcast(text, source, unsigned(result)))

    def misaligned_load(self, type: Type, space: Space) -> str:
        body = f"{self._bytes(type)}\nfor (int k = 0; k < {type.size}; k++) u.bytes[k] = p[k];\nreturn u.value;"
        pointer = self.pointer(Type.U8, space, "const ")
        return self.define(f"load_{space}_{type}", self.type(type), f"{pointer} p", body)

    def misaligned_store(self, type: Type, space: Space) -> str:
        body = f"{self._bytes(type)}\nu.value = v;\nfor (int k = 0; k < {type.size}; k++) p[k] = u.bytes[k];"
        return self.define(f"store_{space}_{type}", "void", f"{self.pointer(Type.U8, space)} p, {type} v", body)

    def _bytes(self, type: Type) -> str:
        return f"union {{ {self.type(type)} value; {self.type(Type.U8)} bytes[{type.size}]; }} u;"

    def atomic(self, op: str, type: Type, space: Space, combined: str) -> str:
        """An atomic update. `combined` is the new value, in terms of the present one, `x`, and the operand `v`."""
        native = self.dialect.atomics.get((op, type), "")
        body = native if native.endswith("return;") else f"{native}\n{self._swap_loop(type, space, combined)}".strip()
        parameters = f"{self.pointer(type, space)} p, {self.type(type)} v"
        return self.define(f"atomic_{op}_{space}_{type}", "void", parameters, body)

    def _swap_loop(self, type: Type, space: Space, combined: str) -> str:
        word = wrapping(type)
        name, pointer = self.type(word), self.pointer(word, space)
        if type.size >= 4:
            start = f"{pointer} word = ({pointer})p;"
            present, new = self.bitcast("old", word, type), self.bitcast(combined, type, word)
        else:
            # The other bytes of the word go back as they were found.
            skipped, bytes_ = f"({self.type(Type.U64)})p & 3", self.pointer(Type.U8, space)
            start = f"int shift = 8 * ({skipped});\n{pointer} word = ({pointer})(({bytes_})p - shift / 8);"
            mask = f"{(1 << type.bits) - 1}u"
            present = f"({self.stored(type)})(old >> shift)"
            new = f"(old & ~({mask} << shift)) | ((({name})({combined}) & {mask}) << shift)"
        swap = self.dialect.compare_and_swap[word].format("word", "old", "next")
        return (
            f"{start}\n{name} old = *({self.pointer(word, space, 'volatile ')})word;\nfor (;;) {{\n"
            f"    {self.type(type)} x = {present};\n    {name} next = {new};\n    if (next == old) return;\n"
            f"    {name} seen = {swap};\n    if (seen == old) return;\n    old = seen;\n}}"
        )

    def record(self, count: int) -> str:
        """Writes an error record with `count` values, unless one is there already."""
        word, wide = self.pointer(Type.U32), self.type(Type.I64)
        parameters = [f"{self.pointer(Type.U8)} record", "u32 code", *(f"{wide} v{k}" for k in range(count))]
        body = [f"if ({self.dialect.compare_and_swap[Type.U32].format(f'({word})record', '0u', 'code')} != 0) return;"]
        body += [f"(({self.pointer(Type.I64)})record)[{k + 1}] = v{k};" for k in range(count)]
        return self.define(f"record_{count}", "void", ", ".join(parameters), "\n".join(body))
