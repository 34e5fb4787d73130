"""Which files are the user's own."""

import csv
import os
import sysconfig
from functools import cache
from pathlib import Path

_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(__file__) + os.sep)


@cache
def is_users(file: str) -> bool:
    return os.path.isfile(file) and not is_installed(file)


@cache
def is_installed(file: str) -> bool:
    """Whether it is part of the standard library, of offload, or of a package that an installer put anywhere."""
    path = Path(file)
    if file.startswith(_LIBRARIES) or {"site-packages", "dist-packages"}.intersection(path.parts):
        return True
    return any(path.relative_to(folder).as_posix() in _recorded(folder) for folder in path.parents)


@cache
def _recorded(folder: Path) -> frozenset[str]:
    """The files that wheels have put there, as with `pip install --target`. An editable install lists no source."""
    texts = (record.read_text("utf-8", "replace") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(row[0] for text in texts for row in csv.reader(text.splitlines()) if row)
