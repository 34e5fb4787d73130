"""From one call to a specialisation that serves every call like it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from offload import driver
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.artifact import Runner
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.lock import COMPILING
from offload.language.marks import Marked
from offload.runtime.calls.cores import keep_to_share
from offload.runtime.ordering.footprints import Footprint, keyed, objects_in
from offload.runtime.profiling import profiles
from offload.runtime.profiling.recording import Instrumented
from offload.targets import require
from offload.targets.base import Executable
from offload.targets.stacks import with_room_to_compile


class Specialisation(Runner):
    """It is lowered at once, which tells what it reads and writes, and built by whichever thread first runs it."""

    def __init__(self, marked: Marked, arguments: Sequence[Any], target: str | None, settled: dict[str, Any]) -> None:
        if target:
            require(target)
        self.compilation = driver.start(marked, arguments, target, settled=settled)
        lowered = self.compilation.lowered
        self.program, self.target = lowered.program, lowered.target
        super().__init__(lowered.guards, self._build_and_execute, lowered.results)
        self._instrumented: Instrumented | None = None

    def run_watched(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Any:
        """As `run`, but for the profiles that are open here, if any."""
        if not profiles.OPEN.get():
            return self.run(scalars, arrays, objects)
        if self._instrumented is None:
            self._instrument()
        return self.run(scalars, arrays, objects, self._instrumented)

    @with_room_to_compile
    def _instrument(self) -> None:
        with COMPILING:
            if self._instrumented is None:
                with profiles.timing(self.program.name, "compile", self.target, self.program.span):
                    self._instrumented = Instrumented(self.compilation.optimise(), self.target, self._build)

    def _build_and_execute(self, scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
        self._build_once()
        return self.execute(scalars, arrays)

    @with_room_to_compile
    def _build_once(self) -> None:
        with COMPILING:
            if self.execute == self._build_and_execute:
                self.execute = self._build()

    def _build(self, optimised: ir.Program | None = None) -> Executable:
        keep_to_share()
        artifact = self.compilation.artifact(optimised)
        has_warned = self._instrumented or self.execute != self._build_and_execute
        return (replace(artifact, warnings=()) if has_warned else artifact).link().execute

    @cached_property
    def targets(self) -> list[str]:
        return driver.targets_of(self.program, self.target)

    @cached_property
    def calls_the_user(self) -> bool:
        hosts = (stmt for stmt in walk.statements(self.program.body) if isinstance(stmt, ir.Host))
        return any(stmt.routine.kind == "host" for stmt in hosts)

    @cached_property
    def can_start_again(self) -> bool:
        """Whether a call that failed has changed nothing that another would read, and has shown nothing."""
        reads, writes = self._touched
        return set(reads).isdisjoint(writes) and not self.calls_the_user

    @cached_property
    def _touched(self) -> list[list[int]]:
        """The positions of the arrays that are read, and of those that are written."""
        program = self.program
        aliasing = Aliasing(program)
        done = effects(stmt for part in (program, *program.functions) for stmt in part.body)  # type: ignore[attr-defined]
        touched = aliasing.roots_of(done.reads), aliasing.roots_of(done.writes)
        return [[k for k, array in enumerate(program.arrays) if array.buffer in buffers] for buffers in touched]

    def footprint(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Footprint:
        reads, writes = (keyed(arrays[k] for k in positions) for positions in self._touched)
        return Footprint(reads, writes, objects_in(*objects))
