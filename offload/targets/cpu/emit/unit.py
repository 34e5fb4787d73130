"""What the functions of one program share while they are written."""

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.analysis.memory.liveness import live_buffers
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var, ordered
from offload.ir.types import Type
from offload.targets.cpu.emit.llvm import Module
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.protocol import Outcome, Service, types_of


class Unit:
    def __init__(self, program: ir.Program, machine: Machine, arrays_on_stack: bool, is_entry: bool = False) -> None:
        # An entry is called by other machine code, so it has no Python to ask for memory, or to give results to.
        self.program, self.machine, self.is_entry = program, machine, is_entry
        self.arrays_on_stack, self.stack_bytes = arrays_on_stack, 0
        self.module, self.borrows = Module(), False
        self.outcomes: dict[Outcome, int] = {}
        self.services: list[Service] = []
        # The name of each form of an outlined helper.
        self.outlined: dict[object, str] = {}
        self.roots = Aliasing(program).roots
        bodies = [program.body, *(function.body for function in program.functions)]
        self.live = {stmt: live for body in bodies for stmt, live in live_buffers(body).items()}
        # The parameters of the program that recursive functions use.
        inherited = {var for f in program.functions for var in walk.free_vars(f.body).difference(f.parameters)}
        self.inherited = ordered(inherited)

        # Buffers that the program makes, those of them that Python sees, and those that the user's code may keep.
        self.made: set[Expr] = set()
        self.escaping: set[Var] = set()
        self.exposed: set[Var] = set()
        # Roots are of one family if an access may be to either.
        self._families: dict[Var, frozenset[Var]] = {}
        outlined = walk.outlined(stmt for body in bodies for stmt in body)
        for body in (*bodies, *(function.body for function in outlined)):
            self._note_buffers(body)

    def _note_buffers(self, body: ir.Body) -> None:
        for stmt in walk.statements(body):
            if isinstance(stmt, ir.Alloc):
                self.made.add(stmt.array.buffer)
            if isinstance(stmt, ir.Host):
                self.made.update(result.buffer for result in stmt.results if isinstance(result, ir.Array))
            if isinstance(stmt, ir.Host | ir.Return):
                seen = {root for expr in walk.uses(stmt) for root in self._roots_of_buffer(expr)}
                self.escaping |= seen
                if isinstance(stmt, ir.Host) and stmt.routine.kind == "host":
                    self.exposed |= seen
        touched = effects(body)
        for array in touched.arrays:
            family = frozenset[Var]().union(*(self._families.get(root, {root}) for root in self.roots(array.buffer)))
            self._families.update(dict.fromkeys(family, family))

    def _roots_of_buffer(self, expr: Expr) -> frozenset[Var]:
        return self.roots(expr) if expr.type is Type.BUFFER else frozenset()

    def alias_tag(self, buffer: Expr) -> str:
        roots = self.roots(buffer)
        return self.module.alias_tag(self._families[next(iter(roots))]) if roots else ""

    def outcome(self, outcome: Outcome) -> int:
        return self.outcomes.setdefault(outcome, len(self.outcomes) + 1)

    def service(self, service: Service) -> int:
        self.services.append(service)
        return len(self.services) - 1

    @property
    def longest_outcome(self) -> int:
        """In words."""
        return 1 + max((len(types_of(outcome.values)) for outcome in self.outcomes), default=0)
