"""The second run: the user's modules are instrumented as they load."""

import builtins
import os
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any
from unittest.mock import patch

from offload.discover.records import Trace
from offload.discover.runs.files import is_users
from offload.discover.runs.script import Script
from offload.discover.trace.hooks import Hooks
from offload.discover.trace.instrument import instrumented
from offload.discover.trace.memory import HOOKS


@dataclass
class Tracer:
    """A loop is sampled once `budget` of its accesses have been watched."""

    budget: int

    def start(self, script: Script) -> None:
        hooks = self._hooks = Hooks(self.budget)
        setattr(builtins, HOOKS, hooks)
        get_code, compiled = SourceFileLoader.get_code, dict[str, CodeType]()

        def instrumented_code(loader: SourceFileLoader, name: str) -> Any:
            """Bytecode files are neither read nor written for these modules."""
            path = loader.path
            if not is_users(path):
                return get_code(loader, name)
            if path not in compiled:
                tree = instrumented(path, hooks, is_main=name == "__main__")
                compiled[path] = compile(tree, path, "exec", dont_inherit=True)
            return compiled[path]

        patch.object(SourceFileLoader, "get_code", instrumented_code).start()
        # What the script compiles already is interpreted, since its code no longer matches its source.
        os.environ.update(OFFLOAD_TARGET="python", NUMBA_DISABLE_JIT="1")
        patch("offload.runtime.sections._check").start()

    def finish(self) -> Trace:
        return self._hooks.finish()
