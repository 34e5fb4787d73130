"""Splits a scheduled program into kernels, and a host program that has only control flow and scalars.

Neighbouring statements that touch memory outside any kernel become one kernel of a single block. The scalars that they
define stay on the device, in slots, until the host program itself needs one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from offload.analysis import joins
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, pure
from offload.analysis.memory.liveness import live_buffers
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import target_inside
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import Type
from offload.search import reachable
from offload.targets.cfamily.nodes import Barrier
from offload.targets.gpu import kernels, requests, survey
from offload.targets.gpu.code import Code
from offload.targets.gpu.invariants import with_costly_named
from offload.targets.gpu.nodes import CPU, STATE, WIDE, Chain, Circuit, Kernel, Machine
from offload.targets.gpu.returns import is_assertion
from offload.targets.gpu.state import State


@pure
class _Keep(ir.Stmt):
    """Keeps buffers live while the CPU works on their host copies."""

    buffers: tuple[Var, ...]


@dataclass
class Split:
    """`host` takes `requests.CALL` and the program's `parameters`, with a handle for each buffer.

    Its returns are numbered as in `returns`, and give each array as its `exprs`.
    """

    host: ir.Program
    state: State
    codes: list[Code] = field(default_factory=list)
    returns: list[ir.Return] = field(default_factory=list)


MakeCode = Callable[[str, Kernel, ir.Body, State], Code]


def split(program: ir.Program, target: str, machines: Callable[[str], Machine], make_code: MakeCode = Code) -> Split:
    result = Split(program, State(program))
    shared = _Shared(result, machines, make_code, Aliasing(program), _loaded(program.body, target))
    shared.addresses.update(var for var in walk.defined_in(program.body) if isinstance(var, survey.Address))
    body = _Sequence(shared, target, {}, {}).run(program.body)
    host = ir.Program(
        program.name, (requests.CALL, *program.parameters), (), body, program.assumptions, program.functions
    )
    result.host = _with_handles(replace(host, span=program.span), shared.addresses)
    return result


def _loaded(body: ir.Body, target: str) -> set[Var]:
    """The variables whose values come from a device's memory."""
    starts: list[Var] = []
    flows: defaultdict[Var, list[Var]] = defaultdict(list)

    def scan(body: ir.Body, target: str) -> None:
        for stmt in body:
            if target != CPU and _uses_device(stmt) and survey.self_contained(stmt, target, ()):
                starts.extend(var for var in survey.outlives(stmt) if var.type is not Type.BUFFER)
            elif target != CPU or not isinstance(stmt, ir.Assign):
                for var, value in joins.assignments(stmt):
                    for source in value.free:
                        flows[source].append(var)
            for inner in [] if isinstance(stmt, Kernel) else walk.bodies(stmt):
                scan(inner, target_inside(stmt, target))

    scan(body, target)
    return set(reachable(starts, lambda source: (var for var in flows[source] if var.type is not Type.BUFFER)))


def _uses_device(stmt: ir.Stmt) -> bool:
    inside = walk.statements([stmt])
    return any(_touches_memory(s) or isinstance(s, ir.Verbatim) or survey.is_parallel(s) for s in inside)


def _touches_memory(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Access) or (isinstance(stmt, ir.Apply | ir.Foreign) and bool(effects(stmt).reads))


def _with_handles(host: ir.Program, addresses: set[Var]) -> ir.Program:
    """Tell each request for a buffer which ones are live, and then make buffers plain numbers."""
    live, parameters = live_buffers(host.body), set(host.scalars)
    buffers = (var for var in (*host.scalars, *walk.defined_in(host.body)) if var.type is Type.BUFFER)
    handles = {var: Var(var.name, Type.I64) for var in ordered(buffers) if var not in addresses}
    change = walk.Substitution({**handles, Const(0, Type.BUFFER): ops.ZERO})

    def convert(stmt: ir.Stmt) -> ir.Body:
        if not addresses.isdisjoint(stmt.vars if isinstance(stmt, ir.Assign) else walk.defines(stmt)):
            # In the CPU's own code, the null buffer stays an address.
            return (walk.map_exprs(stmt, walk.Substitution(handles)),)
        if isinstance(stmt, ir.Host) and any(result in handles for result in stmt.results):
            others = (var for var in live[stmt] if var in handles and var not in parameters)
            stmt = replace(stmt, operands=(*stmt.operands, *others))
        return () if isinstance(stmt, _Keep) else (walk.map_exprs(stmt, change),)

    scalars, assumptions = walk.map_parts((host.scalars, host.assumptions), change)
    return replace(host, scalars=scalars, body=walk.rewrite(host.body, convert), assumptions=assumptions)


@dataclass
class _Shared:
    result: Split
    machines: Callable[[str], Machine]
    make_code: MakeCode
    aliasing: Aliasing
    loaded: set[Var]
    # The device on which each variable lives, if it is not the host's.
    homes: dict[Var, str] = field(default_factory=dict)
    # The buffer variables of the host program that name the CPU's memory, not a handle.
    addresses: set[Var] = field(default_factory=set)


class _Sequence:
    """Translates one list of statements.

    `fetched` has the host's copies of variables that live on a device, and `acquired` those of buffers.
    """

    def __init__(self, shared: _Shared, target: str, fetched: dict[Var, Var], acquired: dict[Var, Expr]) -> None:
        self.shared, self.target, self.fetched, self.acquired = shared, target, dict(fetched), acquired
        self.homes, self.state = shared.homes, shared.result.state
        self.out: list[ir.Stmt] = []
        # Statements that wait to become one kernel. The host's own may overtake them, if they need nothing of theirs.
        self.waiting: list[ir.Stmt] = []
        self.last_use: dict[Var, int] = {}
        self.position = 0

    def run(self, body: ir.Body) -> ir.Body:
        self.last_use = survey.last_uses(body)
        for self.position, stmt in enumerate(body):
            self.statement(stmt)
        self.position += 1
        self.flush()
        return tuple(self.out)

    def statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case Kernel():
                self.flush()
                self.launch(stmt)
            case Chain():
                self.chain(stmt)
            case ir.Assign(variables, values):
                if on_host := self.assign(variables, values):
                    self.out.append(ir.Assign(*zip(*on_host), span=stmt.span))
            case ir.Alloc():
                self.emit(requests.allocate(stmt.array))
                self.out.append(_Keep(tuple(self.acquired)))
            case ir.Exit():
                self.flush()
                self.out.append(stmt)
            case ir.Return(values):
                self.flush()
                self.emit(ir.Return(tuple(walk.parts(values)), len(self.shared.result.returns), span=stmt.span))
                self.shared.result.returns.append(stmt)
            case ir.Foreign() if not _touches_memory(stmt):
                self.flush()
                self.emit(stmt)
            case ir.Call() | ir.Foreign() | ir.Load() | ir.Store() | ir.Update() if survey.cpu_only(stmt):
                self.flush()
                self.on_cpu(stmt)
            case ir.Host():
                self.flush()
                self.emit(replace(requests.routine(stmt, self.target), span=stmt.span))
            case _ if self.target == CPU:
                self.on_cpu(stmt)
            case _:
                self.on_device(stmt)

    def chain(self, mark: Chain) -> None:
        """No fork is worth waiting for the device, to learn whether it pays."""
        if mark.pays.free.isdisjoint(self.homes):
            self.flush()
            self.out.append(ir.If(mark.pays, (requests.chain(mark.device, mark.number),), span=mark.span))

    def is_self_contained(self, stmt: ir.Stmt) -> bool:
        live = (var for var in survey.outlives(stmt) if var in self.last_use)
        return survey.self_contained(stmt, self.target if stmt.BODIES or not survey.cpu_only(stmt) else CPU, live)

    def on_device(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, Circuit):
            self.wait(stmt)
        elif not walk.falls_through((stmt,)):
            self.flush()
            self.enter(stmt, {})
        elif not self.is_self_contained(stmt) or survey.free_allocation(stmt) or survey.forks(stmt):
            self.enter(stmt, {})
        elif self.needs_device(stmt):
            self.wait(stmt)
        else:
            self.emit(stmt)

    def wait(self, stmt: ir.Stmt) -> None:
        circuits = [each for each in (*self.waiting, stmt) if isinstance(each, Circuit)]
        if len(circuits) > 1 or any(circuit.alone for circuit in circuits):
            self.flush()
        self.waiting.append(stmt)
        self.homes.update(dict.fromkeys(survey.outlives(stmt), self.target))

    def needs_device(self, stmt: ir.Stmt) -> bool:
        """Whether the statement touches memory, or is a short computation on values that are there already."""
        if _uses_device(stmt):
            return True
        done, inputs = effects(stmt), walk.free_vars([stmt]).difference(self.fetched)
        return not done.loops and not done.host and any(self.homes.get(var) == self.target for var in inputs)

    def on_cpu(self, stmt: ir.Stmt) -> None:
        if survey.needs_host(stmt, CPU) or not (stmt.BODIES or _touches_memory(stmt) or isinstance(stmt, ir.Call)):
            self.enter(stmt, {})
            return
        acquired = self.acquire(stmt)
        if self.is_self_contained(stmt):
            self.shared.addresses.update(walk.defined_in([stmt]))
            self.emit(walk.substitute_body([stmt], acquired)[0])
        else:
            self.enter(stmt, acquired)

    def acquire(self, stmt: ir.Stmt) -> dict[Var, Expr]:
        aliasing, acquired = self.shared.aliasing, dict(self.acquired)
        written = aliasing.roots_of(effects(stmt).writes)
        for buffer in ordered(walk.free_vars([stmt])):
            if buffer.type is Type.BUFFER and buffer not in acquired and not isinstance(buffer, survey.Address):
                asking, memory = requests.acquire(buffer, not written.isdisjoint(aliasing.roots(buffer)))
                # The same address either way, but the CPU's compiler must see that the two may be one.
                for other in (other for other in acquired if aliasing.may_alias(buffer, other)):
                    memory = ops.select(ops.eq(buffer, other), acquired[other], memory)
                acquired[buffer] = named = buffer.fresh()
                self.out += [*asking, ir.Let(named, memory)]
                self.shared.addresses.update([named, *walk.defined_in(asking)])
        return acquired

    def enter(self, stmt: ir.Stmt, acquired: dict[Var, Expr]) -> None:
        """The host runs the statement, and what is inside is translated in turn."""
        if not stmt.BODIES:
            self.emit(stmt)
            return
        target = target_inside(stmt, self.target)
        if target != CPU:
            # The host needs a size in every iteration, so it may as well carry that.
            made = (inner for body in walk.bodies(stmt) for inner in body if isinstance(inner, ir.Alloc))
            loaded = self.shared.loaded - walk.free_vars(made)
            self.homes.update((var, target) for var in walk.joined(stmt) if var in loaded)
        on_host = tuple(var for var in walk.joined(stmt) if var not in self.homes)
        heading = walk.map_bodies(stmt, lambda _: ())
        if isinstance(heading, ir.For | ir.Loop):
            bounds = self.on_host(replace(heading, carried=(), initial=()))
            initial = tuple(value for _, value in self.assign(heading.carried, heading.initial, self.position))
            heading = replace(bounds, carried=on_host, initial=initial)
        else:
            assert isinstance(heading, ir.If | ir.Block | ir.Task)
            if isinstance(stmt, ir.If) and is_assertion(stmt) and isinstance(stmt.condition, Var):
                self.fetch([stmt.condition], is_assertion=True)
            heading = self.on_host(replace(heading, results=on_host))
        self.flush()
        if isinstance(stmt, ir.If | ir.Block | ir.Task):
            for body in walk.bodies(stmt):
                self.share_slots(body, stmt.results)
        bodies = iter(walk.bodies(stmt))
        heading = replace(heading, target=None) if isinstance(heading, ir.Task) else heading
        self.out.append(
            walk.map_bodies(heading, lambda _: _Sequence(self.shared, target, self.fetched, acquired).run(next(bodies)))
        )

    def share_slots(self, body: ir.Body, results: tuple[Var, ...]) -> None:
        """A value that only becomes a result is written straight to that result's slot, which saves a launch."""
        own = {var for stmt in body for var in survey.outlives(stmt)}
        if body and isinstance(last := body[-1], ir.Assign):
            for var, value in zip(results, last.values):
                if var in self.homes and isinstance(value, Var) and value in own:
                    self.state.share(value, var)

    def is_stored(self, var: Var, value: Expr) -> bool:
        """Whether the variable's slot holds the value already."""
        if not isinstance(value, Var) or self.homes.get(value) != self.homes[var]:
            return False
        launched = all(value not in survey.outlives(stmt) for stmt in self.waiting)
        return launched and self.state.slot(value) == self.state.slot(var)

    def assign(
        self, variables: Sequence[Var], values: Sequence[Expr], needed_from: int | None = None
    ) -> list[tuple[Var, Expr]]:
        """Set the variables that live on a device. Gives the others, with their values."""
        pairs = list(zip(variables, values))
        self.fetch(var for own, value in pairs if own not in self.homes for var in value.free)
        for home in dict.fromkeys([self.target, *(self.homes[var] for var in variables if var in self.homes)]):
            changed = (
                (var, value) for var, value in pairs if self.homes.get(var) == home and not self.is_stored(var, value)
            )
            stores = [ir.Store(self.state.array(var), (), value) for var, value in changed]
            if home == self.target:
                self.fetch(var for own, value in pairs if self.homes.get(own, home) != home for var in value.free)
                self.waiting += stores
                self.flush(self.position + 1 if needed_from is None else needed_from)
            elif stores:
                self.solo(tuple(stores), home)
        return [(var, walk.substitute(value, self.fetched)) for var, value in pairs if var not in self.homes]

    def flush(self, needed_from: int | None = None) -> None:
        """Launch the waiting statements, and keep those of their values that are used from this position on."""
        body, self.waiting = tuple(self.waiting), []
        kept = survey.used_from(self.position if needed_from is None else needed_from, body, self.last_use)
        if body:
            self.solo((*body, *(ir.Store(self.state.array(var), (), var) for var in kept)), self.target)

    def solo(self, body: ir.Body, target: str) -> None:
        for stmt in kernels.solo(body, self.shared.machines(target), self.shared.aliasing):
            if isinstance(stmt, Kernel):
                self.launch(stmt)
            else:
                self.emit(requests.allocate(stmt.array) if isinstance(stmt, ir.Alloc) else stmt)

    def launch(self, kernel: Kernel) -> None:
        inputs = walk.free_vars(kernel.body) - {STATE, WIDE}
        target = kernel.machine.target
        there = [var for var in ordered(inputs) if self.homes.get(var) == target and var not in self.fetched]
        body, fixed = with_costly_named(kernel.body, inputs.difference(there))
        loads: ir.Body = tuple(ir.Load(var, self.state.array(var), ()) for var in there)
        if loads and kernel.threads > 1 and any(array.buffer is STATE for array in effects(body).writes):
            loads += (Barrier("block"),)
        result = self.shared.result
        code = self.shared.make_code(f"{result.host.name}_{len(result.codes)}", kernel, loads + body, self.state)
        result.codes.append(code)
        arguments = (fixed.get(var, var) for var in code.parameters)
        request = requests.launch(code, (kernel.blocks, kernel.extent, *code.fills.values(), *arguments))
        self.emit(replace(request, span=kernel.span))

    def fetch(self, variables: Iterable[Var], is_assertion: bool = False) -> None:
        wanted = ordered({var for var in variables if var in self.homes and var not in self.fetched})
        if wanted:
            self.flush()
        for home in dict.fromkeys(self.homes[var] for var in wanted):
            copies = {var: var.fresh() for var in wanted if self.homes[var] == home}
            slots = [self.state.slot(var) for var in copies]
            self.out.append(requests.fetch(home, slots, list(copies.values()), is_assertion))
            self.fetched.update(copies)

    def on_host(self, stmt: walk.S) -> walk.S:
        inputs = walk.free_vars([stmt])
        self.fetch(inputs)
        if inputs.isdisjoint(self.fetched):
            return stmt
        [changed] = walk.substitute_body([stmt], self.fetched)
        assert isinstance(changed, type(stmt))
        return changed

    def emit(self, stmt: ir.Stmt) -> None:
        stmt = self.on_host(stmt)
        self.out.append(stmt)
