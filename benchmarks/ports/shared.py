"""The programs' own pure helpers, which ports call on their own array types."""

from benchmarks import programs


def original(name, xp=None):
    module = programs.load(next(path for folder in programs.FOLDERS.values() for path in folder.glob(f"{name}.py")))
    module.np = xp or module.np
    return module
