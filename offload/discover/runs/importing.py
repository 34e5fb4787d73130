"""Running other code in place of a module's own."""

from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from unittest.mock import patch


def load_instead(code_of: Callable[[str, str], CodeType | None]) -> None:
    """From now on, a module runs the code that this gives for its file and its name, if any.

    Bytecode files are neither read nor written for it.
    """
    usual, known = SourceFileLoader.get_code, dict[str, CodeType | None]()

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if loader.path not in known:
            known[loader.path] = code_of(loader.path, name)
        return known[loader.path] or usual(loader, name)

    patch.object(SourceFileLoader, "get_code", get_code).start()
