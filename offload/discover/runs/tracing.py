"""The second run: the user's modules are instrumented as they load."""

import builtins
import os
from dataclasses import dataclass
from types import CodeType
from unittest.mock import patch

from offload.discover.records import Trace
from offload.discover.runs.importing import load_instead
from offload.discover.trace.hooks import Hooks
from offload.discover.trace.instrument import instrumented
from offload.discover.trace.introspection import HOOKS
from offload.files import is_users


@dataclass
class Tracer:
    """A loop is sampled once `budget` of its accesses have been watched."""

    budget: int

    def start(self) -> None:
        hooks = self._hooks = Hooks(self.budget)
        setattr(builtins, HOOKS, hooks)

        def instrumented_code(file: str, module: str) -> CodeType | None:
            if not is_users(file):
                return None
            return compile(instrumented(file, hooks, is_main=module == "__main__"), file, "exec", dont_inherit=True)

        load_instead(instrumented_code)
        # What the script compiles already is interpreted, since its code no longer matches its source.
        os.environ.update(OFFLOAD_TARGET="python", NUMBA_DISABLE_JIT="1")
        patch("offload.runtime.calls.sections._check_source").start()

    def finish(self) -> Trace:
        return self._hooks.finish()
