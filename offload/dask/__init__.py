"""Running a section on a Dask cluster. `docs/guide/clusters.md` describes it.

With Dask arrays among the arguments, `plans` compiles a control program, `server` runs it on the client, `rounds`
groups its nests into tasks, and `worker` runs those. With plain values only, `tasks` sends out the top-level tasks.
"""

from collections.abc import Callable
from typing import Any

from offload.artifact import Runner
from offload.dask import tasks
from offload.dask.arguments import Arguments
from offload.dask.plans import planned
from offload.dask.server import Server
from offload.runtime.jobs import workers
from offload.runtime.jobs.hosts import HostFunction
from offload.runtime.jobs.launches import as_section, unwrapped
from offload.runtime.jobs.workers import Job
from offload.runtime.ordering.footprints import Footprint, keyed, objects_in
from offload.runtime.ordering.ledger import LEDGER

__all__ = ["submit"]


def submit(client: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Job[Any]:
    """As `launch`, but on the workers of a `distributed.Client`.

    Loops over Dask arrays are cut along the chunks of the first axis. Results of that length are Dask arrays too, and
    an argument that is written has its new contents when the job ends. With no Dask array, each top-level task is a
    task of Dask's.
    """
    if not hasattr(client, "gather"):
        raise TypeError(f"`submit` takes a `distributed.Client` first, not a {type(client).__name__}")
    plain, positional, named = unwrapped(function, args, kwargs)
    if isinstance(plain, HostFunction):
        raise TypeError("a `@host` function has no tasks to cut: use `client.submit`")
    section = as_section(plain)
    target = section.chosen_target()
    if section.is_interpreted(target):
        raise ValueError("only compiled code can be cut into tasks: use `client.submit` on the target 'python'")
    arguments = Arguments((tuple(positional), dict(named)), client)
    positional, named = arguments.values
    LEDGER.wait_for_fields(section, positional, named)
    values = section.flatten(*positional, **named)
    if not arguments.spread:
        return tasks.submit(client, section, values, target)
    plan, (scalars, arrays, objects) = planned(section, values, target, arguments)
    execute = Server(client, plan, arguments, plan.cut(arrays, arguments)).execute

    def work() -> Any:
        try:
            result = Runner(plan.lowered.guards, execute, plan.lowered.results).run(scalars, arrays, objects)
            return arguments.restored(result)
        finally:
            arguments.write_back()

    written = keyed(arrays[k] for k in plan.written)
    footprint = Footprint(keyed(arrays), written, objects_in(*objects) | arguments.footprint.objects)
    return workers.start(plan.control.program.name, footprint, work, workers.on_own_thread)
