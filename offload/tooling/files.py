"""Which files are the user's own."""

import os
import sysconfig
from functools import cache
from pathlib import Path

_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parents[1]) + os.sep)


@cache
def is_users(file: str) -> bool:
    """All source but the standard library, installed packages and offload."""
    installed = {"site-packages", "dist-packages"}.intersection(file.split(os.sep))
    return os.path.isfile(file) and not installed and not file.startswith(_LIBRARIES)
