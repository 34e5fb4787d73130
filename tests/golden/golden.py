"""Golden files: the optimised IR and the generated code of every sample program.

`python run.py golden` shows what has changed, and `--accept` records it. A short text is kept whole, and a long one as
a digest; `--against REVISION` shows the changes in the long ones too, by compiling with that revision.
"""

import argparse
import difflib
import hashlib
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
TESTS = HERE.parent
EXPECTED = HERE / "expected"
DIGESTS = EXPECTED / "digests.txt"
sys.path.append(str(TESTS / "support"))

import kit  # noqa: E402
import paths  # noqa: E402

from offload import CompileError  # noqa: E402
from offload.explain.compilation import compile_call  # noqa: E402
from offload.ir.printer import show  # noqa: E402
from offload.targets import cpu  # noqa: E402
from offload.targets.cpu.machine import AVX2, AVX512  # noqa: E402

PROGRAMS = {f"{path.parent.name}/{path.stem}": path for path in paths.SAMPLES}
# The suffix of each text, its target, and the processor that it is made for.
OUTPUTS = {"avx2.ll": ("cpu", AVX2), "avx512.ll": ("cpu", AVX512), "cu": ("cuda", AVX2), "aoc.cl": ("fpga", AVX2)}
LONGEST_KEPT = 4000


def generate(name):
    """The texts of one program, by file name."""
    program, texts = kit.load(PROGRAMS[name]), {}
    for suffix, (target, machine) in OUTPUTS.items():
        if target == "fpga" and getattr(program, "STYLE", "") != "loops":
            continue
        with mock.patch.object(cpu, "host_machine", return_value=machine), warnings.catch_warnings(action="ignore"):
            try:
                compilation = compile_call(program.main, program.inputs("small"), {}, target)
            except CompileError as error:
                texts[f"{name}.{suffix}"] = f"refused: {error.cause}\n"
                continue
        texts.setdefault(f"{name}.ir", show(compilation.program) + "\n")
        code = (text for file, text in compilation.sources.items() if target == "cpu" or not file.endswith(".ll"))
        texts[f"{name}.{suffix}"] = "\n".join(code).replace(str(TESTS), "tests")
    return texts


def condensed(text):
    if len(text) <= LONGEST_KEPT:
        return text
    return f"{len(text.splitlines())} lines, {hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def recorded():
    found = {path.relative_to(EXPECTED).as_posix(): path.read_text() for path in EXPECTED.glob("*/*")}
    digests = DIGESTS.read_text().splitlines(keepends=True) if DIGESTS.exists() else []
    return found | dict(line.split(": ") for line in digests)


def record(texts):
    """Replace all that is recorded. Digests share one file."""
    for path in EXPECTED.glob("*/*"):
        path.unlink()
    digests = {name for name, text in texts.items() if " lines, " in text and text.count("\n") == 1}
    write(EXPECTED, {name: text for name, text in texts.items() if name not in digests})
    DIGESTS.write_text("".join(f"{name}: {texts[name]}" for name in sorted(digests)))


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def of(programs, texts):
    return {name: text for name, text in texts.items() if name.partition(".")[0] in programs}


def changes(old, new):
    diffs = (
        difflib.unified_diff(old.get(name, "").splitlines(True), new.get(name, "").splitlines(True), name, name, n=2)
        for name in sorted(old.keys() | new.keys())
    )
    return "".join(line for diff in diffs for line in diff)


def generated_by(revision, pattern):
    with tempfile.TemporaryDirectory() as folder:
        tree = subprocess.run(["git", "archive", revision], cwd=TESTS.parent, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
        out = Path(folder, "out")
        command = [sys.executable, "tests/golden/golden.py", "-k", pattern, "--write", out]
        subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": folder}, check=True)
        return {path.relative_to(out).as_posix(): path.read_text() for path in out.glob("*/*")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only programs whose name holds one of these comma-separated texts")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--accept", action="store_true", help="record the changes")
    mode.add_argument("--against", metavar="REVISION", help="compare whole texts with those of a git revision")
    mode.add_argument("--write", metavar="FOLDER", type=Path, help="write the whole texts there")
    options = parser.parse_args()
    programs = [name for name in PROGRAMS if any(part in name for part in options.k.split(","))]
    whole = {file: text for name in programs for file, text in generate(name).items()}
    if options.write:
        return write(options.write, whole)
    old, new = recorded(), {name: condensed(text) for name, text in whole.items()}
    diff = (
        changes(generated_by(options.against, options.k), whole) if options.against else changes(of(programs, old), new)
    )
    print(diff or "No changes.")
    if options.accept:
        record(of(PROGRAMS.keys() - programs, old) | new)
    return bool(diff) and not options.accept


if __name__ == "__main__":
    sys.exit(main())
