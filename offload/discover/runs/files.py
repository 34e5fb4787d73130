"""Which files are the user's own, and running other code in their place."""

import os
import sysconfig
from collections.abc import Callable
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType
from unittest.mock import patch

import offload

_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(offload.__file__) + os.sep)


@cache
def is_users(file: str) -> bool:
    """All source but the standard library, installed packages and offload."""
    installed = {"site-packages", "dist-packages"}.intersection(file.split(os.sep))
    return os.path.isfile(file) and not installed and not file.startswith(_LIBRARIES)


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
