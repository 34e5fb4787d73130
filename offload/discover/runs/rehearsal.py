"""The last run: the script as the patch would leave it. The user's files stay as they are."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from types import CodeType
from typing import Any
from unittest.mock import patch

from offload.discover.runs.importing import load_instead
from offload.runtime.calls.sections import Section
from offload.runtime.calls.sources import keep_source
from offload.tooling.loading import AnySection

# The first error of each compiled function that raised, by its file and its qualified name.
Raised = dict[tuple[str, str], str]


@dataclass
class Rehearsal:
    """`sources` has the patched contents of each file."""

    sources: Mapping[str, bytes]

    def start(self) -> None:
        self._raised: Raised = {}
        call = Section.__call__

        def noting_errors(section: AnySection, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return call(section, *args, **kwargs)
            except Exception as error:
                function = section.function
                key = function.__code__.co_filename, function.__qualname__.replace("<locals>.", "")
                self._raised.setdefault(key, f"{type(error).__name__}: {error}".partition("\n")[0])
            # Going on shows what else would fail.
            return section.function(*args, **kwargs)

        load_instead(self._code)
        patch.object(Section, "__call__", noting_errors).start()
        # A process that the script spawns reads the file itself, and has the plain function under this name.
        patch.object(Section, "__reduce__", lambda section: section.__qualname__).start()

    def _code(self, file: str, module: str) -> CodeType | None:
        if file not in self.sources:
            return None
        keep_source(file, decode_source(self.sources[file]))
        return compile(self.sources[file], file, "exec", dont_inherit=True)

    def finish(self) -> Raised:
        return self._raised
