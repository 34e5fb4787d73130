"""From one call to a specialisation that serves every call like it.

A warm start needs no part of the compiler, so each is imported where it is used.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from offload.artifact import Artifact, Runner
from offload.errors import OrderMatters
from offload.ir import nodes as ir
from offload.ir.generated import Later
from offload.ir.lock import COMPILING, tenure
from offload.ir.progress import Progress
from offload.language.marks import Marked
from offload.memory.generators import Loan
from offload.runtime.calls.cores import keep_to_share
from offload.runtime.ordering.footprints import Footprint, keyed, objects_in
from offload.runtime.profiling import profiles
from offload.targets import require
from offload.targets.base import Executable
from offload.targets.stacks import with_room_to_compile

if TYPE_CHECKING:
    from offload.driver import Compilation


@cache
def _import_compiler(for_cpu: bool) -> None:
    """All at once, so that the collector need not walk the modules."""
    import_module("offload.driver")
    import_module("offload.rewrite.core.registry").load_common()
    if for_cpu:
        import_module("offload.targets.cpu.versions")
    tenure()


class Specialisation(Runner):
    """It is lowered at once, which tells what it reads and writes, and built by whichever thread first runs it."""

    # It is given the artifact, before any of that has run.
    keep: Callable[["Stored"], None] | None = None
    _instrumented: Executable | None = None

    def __init__(self, marked: Marked, arguments: Sequence[Any], target: str | None, settled: dict[str, Any]) -> None:
        from offload.targets.cpu import native

        if target:
            require(target)
        self._progress = Progress(marked.options.name or marked.function.__qualname__)
        native.load_ahead()
        with self._progress.stage():
            _import_compiler(for_cpu=(target or marked.options.target) in (None, "auto", "cpu"))
            from offload import driver

            self.compilation = driver.start(marked, arguments, target, settled=settled)
        lowered = self.compilation.lowered
        self.name, self.target, self.guards = lowered.program.name, lowered.target, lowered.guards
        super().__init__(lowered.guards, self._build_and_execute, lowered.results)

    @property
    def program(self) -> ir.Program:
        return self.compilation.lowered.program

    def run_watched(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Any:
        """As `run`, but for the profiles that are open here, if any."""
        if not profiles.OPEN.get():
            return self.run(scalars, arrays, objects)
        if self._instrumented is None:
            self._instrument()
        return self.run(scalars, arrays, objects, self._instrumented)

    def serve(self, bound: Any, again: "Again") -> Any:
        try:
            return self.run_watched(*bound)
        except OrderMatters as error:
            return self.start_again(error, again)

    def start_again(self, error: OrderMatters, again: "Again") -> Any:
        """Only a call that has changed nothing that another would read, and has shown nothing, can do so."""
        reads, writes = self._touched
        prepared = again() if set(reads).isdisjoint(writes) and not self.calls_the_user else None
        if not prepared:
            raise error
        specialisation, bound = prepared
        return specialisation.run_watched(*bound)

    @with_room_to_compile
    def _instrument(self) -> None:
        from offload.runtime.profiling.recording import Instrumented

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
        has_warned = self._instrumented or self.execute != self._build_and_execute
        with self._progress.stage():
            artifact = self._artifact(optimised)
            return (replace(artifact, warnings=()) if has_warned else artifact).link().execute

    def _artifact(self, optimised: ir.Program | None) -> Artifact:
        artifact = self.compilation.artifact(optimised)
        if self.keep and not (optimised or self._instrumented):
            from offload.targets.cpu import native
            from offload.targets.cpu.executable import CpuCode

            # LLVM works while the artifact is stored.
            native.load_ahead(artifact.code.emitted.source if isinstance(artifact.code, CpuCode) else "")
            self.keep(self.stored(artifact))
        return artifact

    def stored(self, artifact: Artifact) -> "Stored":
        facts = {name: getattr(self, name) for name in ("name", "target", "targets", "calls_the_user", "_touched")}
        # The sample is the user's data, and only `emit`, which lowers afresh, reads the binding.
        lowered = replace(self.compilation.lowered, sample={}, binding=cast(Any, None))
        return Stored(artifact, facts, Later(type(self.compilation), lowered, self.compilation.report))

    @cached_property
    def targets(self) -> list[str]:
        from offload import driver

        return driver.targets_of(self.program, self.target)

    @cached_property
    def calls_the_user(self) -> bool:
        from offload.analysis.memory.effects import effects

        return effects(self.program.body).ordered

    @cached_property
    def _touched(self) -> list[list[int]]:
        """The positions of the arrays that are read, and of those that are written."""
        from offload.analysis.memory.aliasing import Aliasing
        from offload.analysis.memory.effects import effects

        program = self.program
        aliasing = Aliasing(program)
        done = effects(stmt for part in (program, *program.functions) for stmt in part.body)  # type: ignore[attr-defined]
        touched = aliasing.roots_of(done.reads), aliasing.roots_of(done.writes)
        return [[k for k, array in enumerate(program.arrays) if array.buffer in buffers] for buffers in touched]

    def footprint(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Footprint:
        reads, writes = (keyed(arrays[k] for k in positions) for positions in self._touched)
        # Calls that draw from one stream keep their order.
        streams = {id(each.lock): each.lock for each in objects if isinstance(each, Loan)}
        return Footprint(reads, writes, objects_in(*objects) | streams)


# Prepares a call once more, with NumPy doing its sums. It gives None if the call can no longer be repeated.
Again = Callable[[], tuple[Specialisation, Any] | None]


class Stored(NamedTuple):
    """A specialisation as data. `facts` are the attributes that a call may need. Only tools need the `compilation`."""

    artifact: Artifact
    facts: dict[str, Any]
    compilation: "Later[Compilation]"


class Restored(Specialisation):
    """One that another process compiled."""

    def __init__(self, stored: Stored) -> None:
        self._stored, self.guards = stored, stored.artifact.guards
        vars(self).update(stored.facts)
        self._progress = Progress(self.name)
        Runner.__init__(self, stored.artifact.guards, self._build_and_execute, stored.artifact.results)

    @cached_property
    def compilation(self) -> "Compilation":  # type: ignore[override]
        return self._stored.compilation()

    def _artifact(self, optimised: ir.Program | None) -> Artifact:
        return super()._artifact(optimised) if optimised else self._stored.artifact
