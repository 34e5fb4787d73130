"""A kernel as a function of its own: its parameters, what it does to them, and its source."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import CompileError, InternalError, TargetUnavailable
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var, ordered
from offload.ir.lock import COMPILING
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.nodes import Declare
from offload.targets.cfamily.printer import Printer, Promises, Source, print_verbatim
from offload.targets.gpu.cooperative_groups import votes_in_memory
from offload.targets.gpu.driver import BuildFailure, Queue
from offload.targets.gpu.nodes import STATE, WIDE, Kernel
from offload.targets.gpu.parameters import bytes_needed, print_with_table
from offload.targets.gpu.speculation import speculate
from offload.targets.gpu.state import WORD, State


class Code:
    """A launch gives the blocks, the extent, a count for each of `fills`, then a value for each of `parameters`.

    `reads`, `writes`, `fills` and `choices` are positions among the parameters.
    """

    def __init__(self, name: str, kernel: Kernel, body: ir.Body, state: State) -> None:
        self.name, self.span, self.machine, self.threads = name, kernel.span, kernel.machine, kernel.threads
        self.body, self._state = body, state
        self._loaded: dict[tuple[Hashable, Promises], Any] = {}
        state.number_faults(body)
        self.parameters = tuple(ordered(walk.free_vars(body) - {STATE, WIDE}))
        self.buffers = [k for k, var in enumerate(self.parameters) if var.type is Type.BUFFER]
        self.choices = [k for k, var in enumerate(self.parameters) if var in kernel.choices]
        self.fills = {self.parameters.index(b): count for b, count in kernel.fills if b in self.parameters}

        aliasing, done = Aliasing(ir.Program(name, self.parameters, (), body)), effects(body)
        read, written = aliasing.roots_of(done.reads), aliasing.roots_of(done.writes)
        self.reads = [k for k in self.buffers if self.parameters[k] in read]
        self.writes = [k for k in self.buffers if self.parameters[k] in written]
        units = (array.unit for array in (*done.reads, *done.writes) if array.buffer is not STATE)
        self.smallest_unit = min(units, default=1)

    @cached_property
    def _final(self) -> ir.Body:
        body = self._state.with_errors_recorded(self.body)
        body = self.machine.idioms(body) if self.machine.idioms else body
        body = speculate(body) if self.machine.threaded else body
        return body if self.machine.warp else votes_in_memory(body)

    @cached_property
    def takes_state(self) -> bool:
        return STATE in walk.free_vars(self._final)

    @cached_property
    def signature(self) -> tuple[Var, ...]:
        return (*self.parameters, STATE) if self.takes_state else self.parameters

    @cached_property
    def types(self) -> tuple[Type, ...]:
        return tuple(var.type for var in self.signature)

    def source(self, promises: Promises, dialect: Dialect | None = None) -> Source:
        body = self._keeping(promises)
        return Printer(dialect or self.machine.dialect, body, promises).kernel(self.name, self.signature, self.threads)

    def _keeping(self, promises: Promises) -> ir.Body:
        known: dict[Expr, int] = {self.parameters[k]: value for k, value in zip(self.choices, promises.chosen)}

        def pruned(stmt: ir.Stmt) -> ir.Stmt:
            if isinstance(stmt, ir.If) and stmt.condition in known:
                return ir.Task("chosen", stmt.then if known[stmt.condition] else stmt.orelse, stmt.results)
            return stmt

        body = walk.rewrite(self._final, pruned) if known else self._final
        return walk.substitute_body(body, {WIDE: ops.FALSE if promises.narrow else ops.TRUE})

    def source_for(self, queue: Queue, promises: Promises) -> Source:
        """The source in a form that stays within the device's limits."""
        limits, dialect, body = queue.limits(), queue.dialect, self._keeping(promises)
        shared = (s.array for s in walk.statements(body) if isinstance(s, Declare) and s.space == "shared")
        self.check_limit("shared memory", sum(array.size.high * array.unit for array in shared), limits.shared_bytes)
        if bytes_needed(self.signature, dialect) <= limits.parameter_bytes:
            return self.source(promises, dialect)
        least = WORD * (self.types.count(Type.BUFFER) + 1 if dialect.buffer_offsets else len(self.types))
        self.check_limit("parameters", least, limits.parameter_bytes)
        return print_with_table(dialect, self.name, self.signature, body, self.threads, promises)

    def check_limit(self, resource: str, needed: int, available: int) -> None:
        if needed > available:
            raise TargetUnavailable(
                f"this loop needs {needed:,} bytes of {resource}, and the {self.machine.target} device has "
                f"{available:,}\n{self.span.excerpt()}\n  fix: split it into loops that use fewer arrays and variables"
            )

    def loaded(self, queue: Queue, promises: Promises) -> Any:
        """The compiled kernel. Most versions of a loop never run, so each is compiled at its first launch."""
        key = queue.context, promises
        if key not in self._loaded:
            with COMPILING:
                if key not in self._loaded:
                    self._loaded[key] = self._load(queue, promises)
        return self._loaded[key]

    def _load(self, queue: Queue, promises: Promises) -> Any:
        source = self.source_for(queue, promises)
        try:
            return queue.load(source, self.threads)
        except BuildFailure as failure:
            self._blame_variants(queue)
            raise InternalError(f"a generated kernel does not compile:\n{failure}\n{source.text}") from None

    def _blame_variants(self, queue: Queue) -> None:
        for call in walk.statements(self.body):
            if isinstance(call, ir.Verbatim):
                try:
                    queue.check(print_verbatim(self.machine.dialect, call))
                except BuildFailure as failure:
                    cause = f"the {self.machine.target} source of this variant does not compile:\n{failure}"
                    raise CompileError(cause, call.span, "mend the text given as `source=`") from None
