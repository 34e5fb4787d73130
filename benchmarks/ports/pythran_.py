"""A program's own source under Pythran, exported for the types of its inputs."""

import ast
import hashlib
import importlib.util
import subprocess
import sys

import numpy as np
import platformdirs

from benchmarks import programs

# Pythran uses OpenBLAS if the package scipy-openblas64 is installed, and its own loops otherwise.
FLAGS = "-O3", "-march=native", "-DUSE_XSIMD", "-fopenmp", "--config", "compiler.blas=scipy-openblas"


def _type(value):
    if not isinstance(value, np.ndarray):
        return type(value).__name__
    return f"{value.dtype}[{','.join(':' * value.ndim)}]" + " order(F)" * np.isfortran(value)


def _source(path):
    kept = []
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        if getattr(node, "module", None) != "offload" and getattr(node, "name", None) != "inputs":
            kept.append(ast.unparse(node))
    types = ", ".join(map(_type, programs.load(path).inputs("small")))
    return "\n".join([*kept, f"# pythran export main({types})\n"])


def build(path):
    """A build takes far longer than a race, so its module, or its error, is kept on disk."""
    source = _source(path)
    name = f"{path.stem}_{hashlib.sha256(repr((source, FLAGS, sys.version)).encode()).hexdigest()[:12]}"
    file = platformdirs.user_cache_path("offload-benchmarks", ensure_exists=True) / f"{name}.py"
    library, log = file.with_suffix(".so"), file.with_suffix(".log")
    if not log.exists():
        file.write_text(source)
        command = [sys.executable, "-m", "pythran.run", *FLAGS, file, "-o", library]
        log.write_text(subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout)
    if not library.exists():
        errors = [line for line in log.read_text().splitlines() if "error" in line.lower()]
        raise RuntimeError(f"{errors[0][-150:] if errors else 'no module'}; delete {log} to try again")
    return importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, library)).main
