"""A rough model of a pipelined loop: its initiation interval, what limits that, and the memory that it uses.

The latencies, in cycles, are typical of current devices. They are not any vendor's, and nothing depends on them
but the report and the number of partial sums.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.report import Report
from offload.targets.fpga import tuning
from offload.targets.fpga.memories import step_of, within_loops
from offload.targets.fpga.nodes import Memory, Receive, Send, copies

FLOAT_ADD = 8
_ON_FLOATS = {"add": FLOAT_ADD, "sub": FLOAT_ADD, "mul": 6, "fma": 12, "div": 30, "sqrt": 30, "fmod": 60, "cast": 4}
_ON_INTEGERS = {"mul": 3, "floordiv": 30, "mod": 30, "cast": 0, "bitcast": 0, "likely": 0}
_MATH, _LOGIC = 50, 0.15
_RAM, _GLOBAL = 1, 100

# The longest path to a value from each carried variable, and from each buffer that has a dependence.
Paths = dict[Expr, float]


def _latency(expr: Expr) -> float:
    if isinstance(expr, Poly):
        multiplies = any(len(monomial) > 1 for monomial, _ in expr.terms)
        return _ON_INTEGERS["mul"] * multiplies + _LOGIC
    assert isinstance(expr, Op)
    if expr.op in ops.MATH:
        return _MATH
    if any(value.type.is_float for value in (expr, *expr.args)) and expr.op in _ON_FLOATS:
        return _ON_FLOATS[expr.op]
    by_constant = expr.op in ("floordiv", "mod") and isinstance(expr.args[1], Const)
    return _ON_INTEGERS["mul"] if by_constant else _ON_INTEGERS.get(expr.op, _LOGIC)


def _latest(inputs: Iterable[Paths], delay: float = 0) -> Paths:
    found: Paths = {}
    for paths in inputs:
        for source, time in paths.items():
            found[source] = max(found.get(source, 0), time + delay)
    return found


class _Recurrences:
    """Follows one copy of a loop's body. `to` has the paths to each variable's next value and each buffer's stores."""

    def __init__(self, loop: ir.For | ir.Loop, dependent: Iterable[Expr], on_chip: Mapping[Expr, Memory]) -> None:
        self._on_chip, self._carried = on_chip, loop.carried
        self.to: dict[Expr, Paths] = {source: {} for source in (*loop.carried, *dependent)}
        self._vars: dict[Expr, Paths] = {var: {var: 0} for var in loop.carried}
        self._exits = effects(loop.body).exits
        self._follow(loop.body, {}, {})

    def _paths(self, values: Iterable[Expr], known: dict[Expr, Paths]) -> Paths:
        values = tuple(values)
        for expr in walk.subexpressions(*values):
            if expr not in known:
                inputs = (known[arg] for arg in expr.args)
                known[expr] = _latest(inputs, _latency(expr)) if expr.args else self._vars.get(expr, {})
        return _latest(known[value] for value in values)

    def _access_time(self, array: ir.Array) -> float:
        memory = self._on_chip.get(array.buffer)
        return _GLOBAL if memory is None else 0 if memory.registers else _RAM

    def _follow(self, body: ir.Body, control: Paths, known: dict[Expr, Paths]) -> None:
        for stmt in body:
            match stmt:
                case ir.Let(var, value):
                    self._vars[var] = self._paths([value], known)
                case ir.Load() | ir.Store() | ir.Update():
                    self._access(stmt, control, known)
                case ir.Assign(variables, values):
                    arriving = [_latest([control, self._paths([value], known)]) for value in values]
                    for var, paths in zip(variables, arriving):
                        table = self.to if var in self._carried else self._vars
                        table[var] = _latest([table.get(var, {}), paths])
                case ir.Exit(label) if label in self._exits:
                    # The next iteration cannot start until it is known to be wanted.
                    self.to.update({var: _latest([self.to[var], control]) for var in self._carried})
                case ir.For():
                    self._vars.update({var: self._paths([x], known) for var, x in zip(stmt.carried, stmt.initial)})
                    for _ in range(copies(stmt) if stmt.carried else 1):
                        self._follow(stmt.body, control, {})
                case _:
                    inner = (
                        _latest([control, self._paths([stmt.condition], known)]) if isinstance(stmt, ir.If) else control
                    )
                    for branch in walk.bodies(stmt):
                        self._follow(branch, inner, known)

    def _access(self, stmt: ir.Access, control: Paths, known: dict[Expr, Paths]) -> None:
        buffer, delay = stmt.array.buffer, self._access_time(stmt.array)
        own: Paths = {buffer: 0} if buffer in self.to and not isinstance(stmt, ir.Store) else {}
        loaded = _latest([own, self._paths(stmt.index, known)], delay)
        if isinstance(stmt, ir.Load):
            self._vars[stmt.var] = loaded
        elif buffer in self.to:
            if isinstance(stmt, ir.Update):
                loaded = _latest([loaded], _latency(Op(stmt.op, (stmt.value, stmt.value), stmt.value.type)))
            self.to[buffer] = _latest([self.to[buffer], control, loaded, self._paths([stmt.value], known)])

    def cycle(self, source: Expr) -> float:
        """The most cycles for each iteration that a value takes to come round to `source` again."""
        worst, reached = 0.0, {source: 0.0}
        for steps in range(1, len(self.to) + 1):
            reached = _latest({origin: time} for end, at in reached.items() for origin, time in self._into(end, at))
            worst = max(worst, reached.get(source, 0) / steps)
        return worst

    def _into(self, end: Expr, later: float) -> Iterable[tuple[Expr, float]]:
        return _latest([self.to[end]], later).items()


def _name(source: Expr) -> str:
    return f"`{source.name}`" if isinstance(source, Var) else "an array"


def _accesses(loop: ir.For | ir.Loop) -> Iterable[tuple[ir.Access, int, int]]:
    """Each access, with the elements that it touches in one iteration, and the runs of neighbours that they form."""
    for stmt, loops in within_loops((loop,)):
        if isinstance(stmt, ir.Access):
            steps = [(step_of(stmt, each), copies(each)) for each in loops if isinstance(each, ir.For)]
            yield (
                stmt,
                math.prod(n for step, n in steps if step != 0),
                math.prod(n for s, n in steps if s not in (0, 1)),
            )


def _limits(
    loop: ir.For | ir.Loop, distances: Mapping[Expr, int | None], on_chip: Mapping[Expr, Memory]
) -> Iterable[tuple[float, str, str]]:
    """Lower bounds on the initiation interval, each with its cause and what might lift it."""
    written = (array.buffer for array in effects(loop.body).writes)
    dependent = {buffer: gap for buffer in written if (gap := distances.get(buffer, isinstance(loop, ir.Loop)))}
    recurrences = _Recurrences(loop, dependent, on_chip)
    for source in recurrences.to:
        cycles = recurrences.cycle(source) * copies(loop) / dependent.get(source, 1)
        if source in dependent:
            advice = "" if source in on_chip else "work in a local array of constant size"
            yield cycles, f"the dependence through {_name(source)} in memory", advice
        else:
            is_sum = source.type.is_float and recurrences.cycle(source) == FLOAT_ADD
            advice = "sum over a `parallel_loop`, which may be reordered" if is_sum else ""
            yield cycles, f"the dependence through {_name(source)}", advice
    ports: Counter[tuple[Expr, bool]] = Counter()
    for access, elements, runs in _accesses(loop):
        buffer = access.array.buffer
        if buffer not in on_chip:
            ports[buffer, isinstance(access, ir.Load)] += runs
        elif not on_chip[buffer].registers:
            ports[buffer, False] += elements * (1 + isinstance(access, ir.Update))
    for (buffer, _), count in ports.items():
        if buffer in on_chip:
            yield (
                count / (tuning.PORTS_PER_BANK * on_chip[buffer].banks),
                f"the ports of {_name(buffer)} on the chip",
                "",
            )
        else:
            yield count, f"the global-memory port of {_name(buffer)}", ""


def report_on(
    loop: ir.For | ir.Loop, distances: Mapping[Expr, int | None], on_chip: Mapping[Expr, Memory], report: Report
) -> None:
    """`distances` has the least between dependent iterations for each buffer that a `For` writes."""
    if loop.span is NOWHERE:
        return
    bound, cause, advice = max(_limits(loop, distances, on_chip), default=(1, "", ""), key=lambda limit: limit[0])
    interval = max(math.ceil(round(bound, 6)), 1)
    text = f"estimated initiation interval (II) {interval}" + (f", limited by {cause}" if interval > 1 else "")
    if isinstance(loop, ir.For) and loop.hints.pipeline and loop.hints.pipeline < interval:
        text += f"; `pipeline={loop.hints.pipeline}` may not be met, which fails an Intel build"
    if copies(loop) > 1:
        text += f"; an iteration is {copies(loop)} copies of the body"
    report.note(loop.span, "hardware", f"{text}; {_memory_use(loop, on_chip)}", advice if interval > 1 else "")


def _memory_use(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> str:
    read = written = 0
    used: dict[Expr, int] = {}
    for access, elements, _ in _accesses(loop):
        if memory := on_chip.get(access.array.buffer):
            used[access.array.buffer] = memory.array.size.low * memory.array.unit
        else:
            read += elements * access.array.type.size * (not isinstance(access, ir.Store))
            written += elements * access.array.type.size * (not isinstance(access, ir.Load))
    ends = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Send | Receive))
    chip = sum(used.values()) + sum(end.channel.depth * end.channel.type.size for end in ends if isinstance(end, Send))
    return f"on-chip bytes: {chip}; global-memory bytes each iteration: up to {read} read, {written} written"
