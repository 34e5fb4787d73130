"""Running a section's top-level tasks as tasks of Dask, for a call that has no Dask array.

The client compiles the pieces, and a worker like it takes their artifacts. Any other lowers the same call for itself,
on arrays that have the caller's layouts and no contents, and cuts it into the same pieces. The contents travel as
Dask's values, one for each version of each buffer.

`@host` functions may change the other objects that were sent. So one piece holds all their calls, unpickles its own
copies each time that it runs, and sends back what changed.
"""

import functools
import hashlib
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pickle import PicklingError
from typing import Any, NamedTuple

import numpy as np

from offload import artifact
from offload.dask import tuning
from offload.dask.cluster import Cluster
from offload.driver import Compilation
from offload.errors import CompileError, OffloadError
from offload.ir import nodes as ir
from offload.ir.expr import Expr
from offload.ir.generated import CALL_OBJECTS
from offload.ir.lock import COMPILING
from offload.ir.printer import show
from offload.ir.report import Report
from offload.language.marks import Marked
from offload.memory.buffers import Buffer, Bytes, View, as_bytes
from offload.memory.resident import Resident, address
from offload.passes.tasks.partition import Piece, cut, may_call_hosts
from offload.rewrite.lower import Lowered
from offload.runtime.calls import pickling, warm
from offload.runtime.calls.compile import Specialisation
from offload.runtime.calls.cores import keep_to_share
from offload.runtime.jobs import workers
from offload.runtime.jobs.workers import Job
from offload.targets.base import Executable
from offload.targets.stacks import with_room_to_compile
from offload.tooling.reach import reach
from offload.tooling.snapshots import Snapshot, put_contents

_ALIGNMENT = 16


def submit(client: Any, section: Marked, arguments: Sequence[Any], target: str | None) -> Job[Any]:
    """Intermediates stay on the workers. The result, and the arguments that were written, come back at the end."""
    with COMPILING:
        # Not one of the section's own, which may have been shaped by calls that no worker has seen.
        specialisation = Specialisation(section, arguments, target, {})
    bound = specialisation.bind(*arguments)
    assert bound
    scalars, arrays, objects = bound
    memory = _Memory(specialisation.program, arrays)
    owners = _sent_owners(section, arguments, memory) if specialisation.calls_the_user else []
    with COMPILING:
        pieces = cut(specialisation.program, hosts_together=bool(owners))
    recipe = pickling.dumps((section, arguments, target, owners), memory.stand_in)
    call = _Call(recipe, _fingerprint(specialisation.program), tuple(scalars), memory.parts)

    def execute(*_: Any) -> tuple[int, Sequence[Any]]:
        key = hashlib.sha256(recipe).digest(), call.fingerprint
        with COMPILING:
            _BUILT[key] = built = _BUILT.pop(key, None) or _built(section, specialisation, pieces)
            if len(_BUILT) > tuning.PLANS:
                del _BUILT[next(iter(_BUILT))]
        return _execute(client, replace(call, built=built), pieces, memory, owners)

    work = functools.partial(specialisation.run, scalars, arrays, objects, execute)
    return workers.start(specialisation.program.name, specialisation.footprint(*bound), work, workers.on_own_thread)


class _Part(NamedTuple):
    """An array in the buffer that has this number among the parameters' buffers."""

    buffer: int
    view: View


@dataclass(frozen=True)
class _Call:
    """All that a worker needs but the contents of arrays. It has a part for each of the program's arrays."""

    recipe: bytes
    fingerprint: str
    scalars: tuple[Any, ...]
    parts: tuple[_Part, ...]
    built: "_Built | None" = None


class _Built(NamedTuple):
    """The pieces' artifacts, for a worker that has this `environment` for these `targets`."""

    targets: tuple[str, ...]
    environment: bytes
    data: bytes


# Equal calls send equal bytes, so that workers keep their plans.
_BUILT: dict[object, _Built | None] = {}


@with_room_to_compile
def _built(section: Marked, specialisation: Specialisation, pieces: Sequence[Piece]) -> _Built | None:
    """None where the workers must compile, or meet the error, for themselves."""
    lowered, targets = specialisation.compilation.lowered, tuple(specialisation.targets)
    with suppress(OffloadError, PicklingError, RecursionError):
        environment = warm.environment(targets)
        artifacts = [_compile(lowered, piece) for piece in pieces]
        data = artifact.dumps((_buffer_numbers(lowered.program), pieces, artifacts), section)
        return _Built(targets, environment, data)
    return None


def _compile(lowered: Lowered, piece: Piece) -> artifact.Artifact:
    return Compilation(replace(lowered, program=piece.program), Report()).artifact()


def _buffer_numbers(program: ir.Program) -> dict[Expr, int]:
    return {buffer: number for number, buffer in enumerate(dict.fromkeys(array.buffer for array in program.arrays))}


def _fingerprint(program: ir.Program) -> str:
    return hashlib.sha256(show(program).encode()).hexdigest()


def _elements(array: np.ndarray[Any, Any]) -> tuple[object, ...]:
    """Arguments that are equal in this are one array to the program."""
    return address(array), array.dtype, array.shape, array.strides


class _Memory:
    """The caller's arrays, as buffers."""

    def __init__(self, program: ir.Program, arrays: Sequence[Any]) -> None:
        if any(isinstance(array, Resident) for array in arrays):
            raise TypeError("a device array cannot go to a cluster: pass `offload.to_host(...)` of it")
        self.numbers, self._arrays = _buffer_numbers(program), arrays
        pairs = list(zip(program.arrays, arrays))
        self.buffers = [Buffer.holding([a for p, a in pairs if p.buffer is name], {}) for name in self.numbers]
        found = {id(a): _Part(k, view) for k, buffer in enumerate(self.buffers) for a, view in buffer.arguments}
        self.parts = tuple(found[id(array)] for array in arrays)
        # Host nodes may read globals for themselves, so those are pickled with their contents.
        self._blanks = {_elements(a): found[id(a)] for p, a in pairs if p.buffer not in program.globals}

    def stand_in(self, value: Any) -> tuple[_Part, int, int, bool] | None:
        if not isinstance(value, np.ndarray) or (part := self._blanks.get(_elements(value))) is None:
            return None
        memory = self.buffers[part.buffer].on_host()
        return part, memory.size, address(memory) % _ALIGNMENT if memory.size else 0, value.flags.writeable

    def holds(self, value: object) -> bool:
        return isinstance(value, np.ndarray) and any(np.may_share_memory(value, array) for array in self._arrays)

    def array(self, part: _Part) -> Any:
        for array, own in zip(self._arrays, self.parts):
            if own.buffer == part.buffer and own.view.same_elements(part.view):
                return array
        return part.view.of(self.buffers[part.buffer].on_host())


def _sent_owners(section: object, arguments: Sequence[Any], memory: _Memory) -> list[Any]:
    """What a worker gets a copy of and may change, other than the program's arrays."""
    sent: dict[int, object] = {}

    def note(value: object) -> object:
        sent[id(value)] = value
        return memory.stand_in(value)

    pickling.dumps((section, arguments), note)
    found = (owner for owner, _ in reach(section, {"arguments": tuple(arguments)}))
    return list({id(owner): owner for owner in found if id(owner) in sent and not memory.holds(owner)}.values())


def _execute(
    client: Any, call: _Call, pieces: Sequence[Piece], memory: _Memory, owners: Sequence[Any]
) -> tuple[int, Sequence[Any]]:
    endings, contents = _gathered(client, call, pieces, memory)
    for number, final in contents.items():
        buffer = memory.buffers[number]
        buffer.copy_elements(buffer.on_host(), final)
    for changes in (ending.changes for ending in endings if ending.changes):
        for position, new in pickling.loads(changes, lambda k: memory.array(k) if isinstance(k, _Part) else owners[k]):
            put_contents(owners[position], new)
    values = endings[-1].values
    return endings[-1].site, [memory.array(value) if isinstance(value, _Part) else value for value in values]


class _Ending(NamedTuple):
    """`changes` are the pickled new contents of the objects that a piece changed. Only the last piece has the rest."""

    changes: bytes
    site: int = 0
    values: Sequence[Any] = ()


def _gathered(
    client: Any, call: _Call, pieces: Sequence[Piece], memory: _Memory
) -> tuple[list[_Ending], dict[int, Bytes]]:
    def task(name: str, function: Callable[..., Any], *args: Any) -> Any:
        return client.submit(function, *args, key=f"{name}-{uuid.uuid4().hex}")

    # Inputs are tasks, not scattered data, so that the scheduler can make them again when a worker dies.
    used = dict.fromkeys(var for piece in pieces for var in piece.parameters)
    latest = {var: task(var.name, np.asarray, memory.buffers[memory.numbers[var]].on_host()) for var in used}
    endings: list[Any] = []
    for number, piece in enumerate(pieces):
        inputs = [latest[var] for var in (*piece.scalars, *piece.buffers, *piece.parameters)]
        outputs = task(piece.name, _run_piece, call, number, inputs, [endings[k] for k in piece.after])
        endings.append(task("end", operator.getitem, outputs, 0))
        for position, var in enumerate((*piece.writes, *piece.gives), 1):
            latest[var] = task(var.name, operator.getitem, outputs, position)
    written = {memory.numbers[var]: latest[var] for piece in pieces for var in piece.writes if var in memory.numbers}
    # Dask frees each intermediate once no future names it, and no task needs it.
    del latest, inputs, outputs
    try:
        Cluster(client, "").wait(endings[-1:])
    except KeyboardInterrupt:
        client.cancel([*endings, *written.values()])
        raise
    gathered, contents = client.gather([endings, written])
    return gathered, contents


class _Plan:
    """A call as a worker has it. The arrays of `buffers` have their contents, also where objects hold them."""

    def __init__(
        self, recipe: bytes, fingerprint: str, built: _Built | None, buffers: Mapping[int, Bytes] | None = None
    ) -> None:
        self._blanks = dict(buffers or {})
        self._stand_ins: dict[Any, Any] = {}
        self._executables: dict[int, Executable] = {}
        section, arguments, target, self.owners = pickling.loads(recipe, self._stand_in)
        with suppress(Exception):
            if built and built.environment == warm.environment(built.targets):
                self.numbers, self.pieces, artifacts = artifact.loads(built.data, section)
                if bound := artifacts[0].guards(*arguments):
                    (_, self.arrays, self.objects), self._artifact = bound, artifacts.__getitem__
                    return
        specialisation = Specialisation(section, arguments, target, {})
        if _fingerprint(specialisation.program) != fingerprint:
            cause = "this worker compiles the section differently from the client"
            raise CompileError(cause, specialisation.program.span, "give all the same code, globals and packages")
        bound = specialisation.bind(*arguments)
        assert bound
        _, self.arrays, self.objects = bound
        self.numbers = _buffer_numbers(specialisation.program)
        self.pieces = cut(specialisation.program, hosts_together=bool(self.owners))
        self._artifact = lambda number: _compile(specialisation.compilation.lowered, self.pieces[number])

    def _stand_in(self, key: tuple[_Part, int, int, bool]) -> Any:
        part, nbytes, skew, writable = key
        if key not in self._stand_ins:
            memory = self._blanks.setdefault(part.buffer, np.empty(skew + nbytes, np.uint8)[skew:])
            self._stand_ins[key] = array = part.view.of(memory)
            array.flags.writeable = writable
        return self._stand_ins[key]

    def pickled_changes(self, before: Snapshot) -> bytes:
        """The caller has the owners and the arrays already, so they go as references."""
        known = {id(array): key[0] for key, array in self._stand_ins.items()}
        known |= {id(owner): position for position, owner in enumerate(self.owners)}
        return pickling.dumps(list(before.changes()), lambda value: known.get(id(value)))

    def executable(self, number: int) -> Executable:
        if number not in self._executables:
            keep_to_share()
            self._executables[number] = self._artifact(number).link().execute
        return self._executables[number]


_plan = functools.lru_cache(maxsize=tuning.PLANS)(_Plan)


def _run_piece(call: _Call, number: int, inputs: Sequence[Any], _after: Sequence[Any]) -> list[Any]:
    """Gives the piece's ending; then its `writes` and `gives`."""
    with COMPILING:
        plan = _plan(call.recipe, call.fingerprint, call.built)
    piece = plan.pieces[number]
    values = dict(zip((*piece.scalars, *piece.buffers, *piece.parameters), inputs))
    for var in (*piece.buffers, *piece.parameters):
        # Dask's values are never changed, so a task that runs twice starts from the same bytes.
        if var in piece.writes or address(values[var]) % _ALIGNMENT:
            values[var] = values[var].copy()
    present = {plan.numbers[var]: values[var] for var in piece.parameters}
    changes_objects = bool(plan.owners) and may_call_hosts(piece.program.body)
    with COMPILING:
        if changes_objects:
            plan = _Plan(call.recipe, call.fingerprint, call.built, present)
        execute = plan.executable(number)
    before = Snapshot(plan.owners if changes_objects else ())
    arrays = [view.of(present[k]) if k in present else blank for (k, view), blank in zip(call.parts, plan.arrays)]
    token = CALL_OBJECTS.set(plan.objects)
    try:
        scalars = (*call.scalars, *(values[var] for var in piece.scalars))
        site, returned = execute(scalars, (*arrays, *(values[var] for var in piece.buffers)))
    finally:
        CALL_OBJECTS.reset(token)
    changed = [values[var] for var in piece.writes]
    changes = plan.pickled_changes(before) if changes_objects else b""
    if number == len(plan.pieces) - 1:
        return [_Ending(changes, site, [_located(value, present) for value in returned]), *changed]
    return [_Ending(changes), *changed, *(as_bytes(v) if isinstance(v, np.ndarray) else v for v in returned)]


def _located(value: Any, buffers: Mapping[int, Bytes]) -> Any:
    """A result that is a view of an argument must be one for the caller too."""
    if isinstance(value, np.ndarray):
        for number, memory in buffers.items():
            if np.may_share_memory(value, memory):
                return _Part(number, View(value.dtype, value.shape, value.strides, address(value) - address(memory)))
    return value
