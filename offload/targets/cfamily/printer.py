"""One kernel as a complete source file."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from offload.errors import NOWHERE, InternalError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.cfamily.dialect import Dialect, Phases
from offload.targets.cfamily.expressions import Speller, operand
from offload.targets.cfamily.names import Names, citation
from offload.targets.cfamily.support import Support

_LONGEST_EXPRESSION = 100


@dataclass(frozen=True)
class Source:
    name: str
    text: str


@dataclass(frozen=True)
class Promises:
    """What a launch guarantees. `narrow`: no position reaches 2**30. `distinct`: no buffer is passed twice."""

    narrow: bool = True
    distinct: bool = True
    chosen: tuple[int, ...] = ()  # the values of the kernel's `choices`, if they are known


def signature(heading: str, parameters: Sequence[str]) -> str:
    return f"{heading}(" + ",".join(f"\n    {parameter}" for parameter in parameters) + ")"


def print_verbatim(dialect: Dialect, call: ir.Verbatim) -> str:
    """A file with nothing but the user's function, which tells whether a failed build is its fault."""
    support = Support(dialect)
    _define_verbatim(support, call, "variant")
    return support.text() + "\n"


def _define_verbatim(support: Support, call: ir.Verbatim, name: str) -> str:
    parameters = ", ".join(f"{support.type(arg.type)} {p}" for p, arg in zip(call.parameters, call.args))
    return support.define(name, support.type(call.var.type), parameters or "void", call.source)


def _waits(body: ir.Body) -> bool:
    return any(isinstance(stmt, c.Barrier) for stmt in walk.statements(body))


def _evaluated(stmt: ir.Stmt) -> list[Expr]:
    """The expressions that appear in the statement's text. An access does not mention its array's shape."""
    if isinstance(stmt, ir.Access):
        value = () if isinstance(stmt, ir.Load) else (stmt.value,)
        return [stmt.array.offset, *stmt.array.strides, *stmt.index, *value]
    return [] if isinstance(stmt, ir.Alloc) else walk.uses(stmt)


class Printer:
    FOREVER = "for (;;)"

    def __init__(self, dialect: Dialect, body: ir.Body, promises: Promises, support: Support | None = None) -> None:
        self.dialect, self.body, self.promises = dialect, body, promises
        self.support, self.names = support or Support(dialect), Names(dialect.keywords)
        self.spell = Speller(self.support, self.text)
        self.lines: list[str] = []
        self.depth = self.loops = 0
        self.cited: Span = NOWHERE
        self.texts: ChainMap[Expr, str] = ChainMap()
        self.labels: dict[ir.Label, str] = {}
        self.jumped: set[ir.Label] = set()
        self.variants: dict[object, str] = {}
        # The buffers that are declared as pointers to their elements; the others point to global bytes.
        self.elements: dict[Expr, Type] = {}
        self.spaces: dict[Expr, c.Space] = {}

        self.statements = list(walk.statements(body))
        self.waits = _waits(body)
        self.phases = dialect.phases if self.waits else None
        self.declarations: list[str] = []
        roots = [expr for stmt in self.statements for expr in _evaluated(stmt)]
        self.uses = Counter([*roots, *(arg for expr in walk.subexpressions(*roots) for arg in expr.args)])
        self.accesses: dict[Expr, list[ir.Access]] = {}
        for stmt in self.statements:
            if isinstance(stmt, ir.Access):
                self.accesses.setdefault(stmt.array.buffer, []).append(stmt)
                choice = walk.subexpressions(*stmt.array.buffer.args)
                self.uses.update({*stmt.array.buffer.args, *(part for part in choice if part.type is Type.BUFFER)})

    def kernel(self, wanted: str, parameters: Sequence[Var], threads: int) -> Source:
        # A kernel shares its scope with every function of the toolchain.
        name = self.names.fresh(f"{wanted}_kernel")
        with self.indented():
            declared = [self.parameter(var) for var in parameters]
            if self.phases is None:
                self.statement_list(self.body)
            else:
                self.in_phases(self.phases)
        heading = signature(self.dialect.kernel.format(name=name, threads=threads), declared)
        return Source(name, "\n".join([self.support.text(), "", heading, "{", *self.lines, "}", ""]))

    def in_phases(self, phases: Phases) -> None:
        start = len(self.lines)
        self.statement_list(self.body)
        self.lines[start:start] = (f"    {line}" for line in (*self.declarations, *phases.opening))
        self.lines += (f"    {line}" for line in phases.closing)

    def parameter(self, var: Var) -> str:
        name = self.name(var)
        if var.type is not Type.BUFFER:
            return f"{self.support.stored(var.type)} {name}"
        accesses = self.accesses.get(var, [])
        types = {Type.U8 if access.array.packed else access.array.type for access in accesses}
        if len(types) == 1 and not self.uses[var]:
            self.elements[var] = types.pop()
        read_only = not self.uses[var] and all(isinstance(access, ir.Load) for access in accesses)
        pointer = self.support.pointer(self.elements.get(var, Type.U8), "global", "const " if read_only else "")
        # `restrict` would let the compiler move an access past a barrier, and so past another thread's store.
        restrict = f" {self.dialect.restrict}" if self.promises.distinct and (read_only or not self.waits) else ""
        if not self.dialect.buffer_offsets:
            return f"{pointer}{restrict} {name}"
        memory, offset = self.names.fresh(f"{name}_memory"), self.names.fresh(f"{name}_offset")
        self.emit(f"{pointer} {name} = ({pointer})({memory} + {offset});")
        return f"{self.support.pointer(Type.U8)}{restrict} {memory}, {self.support.type(Type.I64)} {offset}"

    def emit(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    @contextmanager
    def indented(self) -> Iterator[None]:
        """A C scope: the names given to expressions inside are forgotten at its end."""
        self.depth += 1
        self.texts.maps.insert(0, {})
        yield
        del self.texts.maps[0]
        self.depth -= 1

    def name(self, var: Var) -> str:
        name = self.texts[var] = self.names.fresh(var.name)
        return name

    def declared(self, value: Expr, name: str) -> str:
        """The text for the left of a variable's first assignment."""
        type = value.type
        if self.phases is None:
            return f"{self.support.type(type)} {name}"
        self.declarations.append(f"{self.support.type(type)} {name};")
        return name

    def define(self, var: Var, value: str | None = None) -> None:
        left = self.declared(var, self.name(var))
        if value or self.phases is None:
            self.emit(f"{left} = {value};" if value else f"{left};")

    def text(self, expr: Expr, name_shared: bool = True) -> str:
        """The expression's text, after declaring those of its parts that are shared or long."""
        if expr in self.texts:
            return self.texts[expr]
        text = self.spell(expr)
        trivial = isinstance(expr, Const) or (isinstance(expr, Op) and expr.op == "likely")
        if name_shared and not trivial and (self.uses[expr] > 1 or len(text) > _LONGEST_EXPRESSION):
            name = self.names.fresh("t")
            self.emit(f"{self.declared(expr, name)} = {text};")
            text = name
        if name_shared:
            self.texts[expr] = text
        return text

    def statement_list(self, body: ir.Body) -> None:
        for stmt in body:
            if stmt.span is not NOWHERE and (stmt.span.file, stmt.span.line) != (self.cited.file, self.cited.line):
                self.cited = stmt.span
                self.emit(citation(stmt.span))
            if stmt.BODIES:
                self.compound(stmt)
            elif isinstance(stmt, ir.Access):
                self.access(stmt)
            else:
                self.simple(stmt)

    def nested(self, heading: str, body: ir.Body, directives: Iterable[str] = ()) -> None:
        self.emit(f"{heading} {{".lstrip())
        with self.indented():
            for line in directives:
                self.emit(line)
            self.statement_list(body)
        self.emit("}")

    def compound(self, stmt: ir.Stmt) -> None:
        for var in getattr(stmt, "results", ()):
            self.define(var)
        match stmt:
            case ir.If(condition, then, orelse):
                self.nested(f"if ({self.text(condition)})", then)
                if orelse:
                    self.lines.pop()
                    self.nested("} else", orelse)
            case ir.Block(label, body):
                self.labels[label] = self.names.fresh(f"after_{label.name}")
                self.nested("", body)
                if label in self.jumped:
                    self.emit(f"{self.labels[label]}:;")
            case ir.Task(_, body):
                self.nested("", body)
            case c.Speculation(body):
                self.speculation(body)
            case ir.For() | ir.Loop():
                self.loop(stmt)
            case _:
                raise InternalError(f"a kernel cannot hold a {type(stmt).__name__}")

    def speculation(self, body: ir.Body) -> None:
        usual, whole = Var("usual", Type.BOOL), self.spell
        self.define(usual, "true")
        self.spell = Speller(self.support, self.text, self.texts[usual])
        giving_up = (ir.Assign((usual,), (ops.FALSE,)),)
        self.nested("", tuple(replace(stmt, then=giving_up) if isinstance(stmt, ir.If) else stmt for stmt in body))
        self.spell = whole
        self.nested(f"if (!{self.texts[usual]})", body)

    def loop(self, loop: ir.For | ir.Loop) -> None:
        for var, value in zip(loop.carried, loop.initial):
            self.define(var, self.text(value))
        heading = self.FOREVER
        if isinstance(loop, ir.For):
            start, stop = self.text(loop.start), operand(self.text(loop.stop))
            step = f" += {self.text(loop.step)}" if isinstance(loop, c.Strided) else "++"
            index = self.name(loop.index)
            heading = f"for ({self.counter(loop, index)} = {start}; {index} < {stop}; {index}{step})"
        for line in self.before_loop(loop):
            self.emit(line)
        # Control jumps into a loop with phases. A way round it within one phase would be a cycle with two entries.
        pause = (c.Barrier("block"),) if self.phases and _waits(loop.body) else ()
        self.loops += 1
        self.nested(heading, pause + loop.body, self.inside_loop(loop))
        self.loops -= 1

    def counter(self, loop: ir.For, name: str) -> str:
        return self.declared(loop.index, name)

    def before_loop(self, loop: ir.For | ir.Loop) -> Iterable[str]:
        return [f"#pragma unroll {loop.hints.unroll}"] if isinstance(loop, ir.For) and loop.hints.unroll else ()

    def inside_loop(self, loop: ir.For | ir.Loop) -> Iterable[str]:
        return ()

    def array_declaration(self, stmt: c.Declare) -> str:
        array = stmt.array
        assert isinstance(array.buffer, Var)
        self.elements[array.buffer], self.spaces[array.buffer] = array.type, stmt.space
        kind = self.dialect.declarations[stmt.space] + self.support.stored(array.type)
        return f"{kind} {self.name(array.buffer)}[{max(array.size.high, 1)}]"

    def simple(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Let(var, value):
                self.define(var, self.text(value, name_shared=False))
                if value.args:
                    self.texts[value] = self.texts[var]
            case ir.Assign(variables, values):
                self.assign(variables, values)
            case ir.Exit(label):
                self.jumped.add(label)
                self.emit(f"goto {self.labels[label]};")
            case c.Leave():
                self.emit(self.phases.leave if self.phases else "return;")
            case ir.Verbatim(var, name, parameters, source, args):
                key = (parameters, source, var.type, *(arg.type for arg in args))
                if key not in self.variants:
                    self.variants[key] = _define_verbatim(self.support, stmt, self.names.fresh(f"variant_{name}"))
                self.define(var, f"{self.variants[key]}({', '.join(map(self.text, args))})")
            case ir.Apply(function, args, results):
                texts = list(map(self.text, args))
                for var in results:
                    self.define(var)
                texts += (f"&{self.texts[var]}" for var in results)
                self.emit(f"{self.outlined(function)}({', '.join(texts)});")
            case c.Declare():
                write = self.declarations.append if self.phases else self.emit
                write(f"{self.array_declaration(stmt)};")
            case c.Slice(var, buffer, offset):
                self.define(var, f"{operand(self.text(buffer))} + {operand(self.text(offset))}")
            case c.Record(buffer, code, values):
                operands = ", ".join([self.text(buffer), str(code), *map(self.text, values)])
                self.emit(f"{self.support.record(len(values))}({operands});")
            case _:
                self.cooperation(stmt)

    def outlined(self, function: ir.Function) -> str:
        """Gives its name. It takes a pointer for each result."""
        name = Names(frozenset()).fresh(f"helper_{function.name}")
        if defined := self.support.defined(name):
            return defined
        inner = Printer(self.dialect, function.body, Promises(narrow=False), self.support)
        parameters = [f"{self.support.type(var.type)} {inner.name(var)}" for var in function.parameters]
        inner.statement_list(function.body[:-1])
        for value in walk.uses(function.body[-1]):
            result = inner.names.fresh("result")
            parameters.append(f"{self.support.type(value.type)}* {result}")
            inner.emit(f"*{result} = {inner.text(value)};")
        return self.support.define(name, "void", ", ".join(parameters) or "void", "\n".join(inner.lines), rare=True)

    def cooperation(self, stmt: ir.Stmt) -> None:
        match stmt:
            case c.Position(var, coordinate):
                self.define(var, self.dialect.coordinates[coordinate])
            case c.Barrier(scope):
                self.emit(self.phases.barrier if self.phases else self.dialect.barriers[scope])
            case c.Vote(var, condition, scope):
                self.define(var, self.dialect.votes[scope].format(self.text(condition)))
            case c.Shuffle(var, value, lane):
                moved = self.text(value if value.type.size >= 4 else ops.cast(value, Type.I32))
                self.define(var, self.dialect.shuffle.format(moved, self.text(ops.cast(lane, Type.I32))))
            case _:
                raise InternalError(f"a kernel cannot hold a {type(stmt).__name__}")

    def assign(self, variables: tuple[Var, ...], values: tuple[Expr, ...]) -> None:
        """All at once: a value that reads a variable assigned before it is computed first."""
        changes = [(var, value) for var, value in zip(variables, values) if var is not value]
        lines: list[str] = []
        assigned: set[Var] = set()
        for var, value in changes:
            text = self.text(value)
            if not assigned.isdisjoint(value.free):
                held = self.names.fresh(f"next_{var.name}")
                self.emit(f"{self.declared(var, held)} = {text};")
                text = held
            lines.append(f"{self.texts[var]} = {text};")
            assigned.add(var)
        for line in lines:
            self.emit(line)

    def access(self, stmt: ir.Access) -> None:
        array = stmt.array
        type, space = array.type, self.spaces.get(array.buffer, "global")
        misaligned = array.packed and type.size > 1
        element = self.element(array, stmt.index)
        loaded = f"{self.support.misaligned_load(type, space)}(&{element})" if misaligned else element
        if isinstance(stmt, ir.Load):
            self.define(stmt.var, f"{loaded} != 0" if type is Type.BOOL else loaded)
            return
        value = self.text(stmt.value)
        if isinstance(stmt, c.Atomic):
            combined = self.combined(stmt.op, type, "x", "v")
            self.emit(f"{self.support.atomic(stmt.op, type, space, combined)}(&{element}, {value});")
            return
        if isinstance(stmt, ir.Update):
            value = self.combined(stmt.op, type, loaded, value)
        if misaligned:
            self.emit(f"{self.support.misaligned_store(type, space)}(&{element}, {value});")
        else:
            self.emit(f"{element} = {value};")

    def combined(self, op: str, type: Type, present: str, value: str) -> str:
        if type is Type.BOOL:
            op = {"add": "or", "max": "or", "mul": "and", "min": "and"}.get(op, op)
        a, b = Var("present", type), Var("value", type)
        texts: dict[Expr, str] = {a: present, b: value}
        return Speller(self.support, texts.__getitem__)(Op(op, (a, b), type))

    def element(self, array: ir.Array, index: tuple[Expr, ...]) -> str:
        buffer, unit = array.buffer, Type.U8 if array.packed else array.type
        base = operand(self.text(buffer))
        if self.elements.get(buffer, Type.U8) is not unit:
            base = f"(({self.support.pointer(unit, self.spaces.get(buffer, 'global'))}){base})"
        # In an inner loop, the C compiler does best by stepping a full-width pointer.
        narrow = self.promises.narrow and self.loops <= 1
        return f"{base}[{self.spell.position(array.offset, index, array.strides, narrow)}]"
