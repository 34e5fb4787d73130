"""The files of a project, by name."""

import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import resources
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Any

from offload import driver
from offload.emit import figures
from offload.emit.example import example
from offload.emit.host import HostProgram
from offload.emit.library import Library
from offload.emit.vectors import Vectors
from offload.ir.expr import Expr
from offload.ir.lock import COMPILING
from offload.ir.report import Remark, Report
from offload.rewrite.lower import lower
from offload.targets.cfamily.printer import signature
from offload.targets.fpga.design import Design, FpgaCode
from offload.targets.fpga.estimates import CLOCK_MHZ
from offload.targets.fpga.sampling import Sample, sample
from offload.targets.fpga.vitis import VITIS_CPP, VitisSource
from offload.testing.tolerance import tolerance_for
from offload.tooling.loading import AnySection
from offload.tooling.reach import reach
from offload.tooling.snapshots import Snapshot

TARGETS = ("fpga", "cpu", "cuda", "opencl")
VENDORS = ("intel", "amd")
Files = dict[str, str | bytes]

_REPORT, _HEADING = "report.txt", "What offload made of each line.\n"
_ESTIMATES = f"""\
The cycles, initiation intervals (II), traffic and area below are estimates, from a rough model with typical latencies
at {CLOCK_MHZ} MHz. No vendor's compiler has seen these kernels: its own report is the one to trust.
"""


def project(section: AnySection, arguments: Sequence[Any], target: str = "fpga", vendor: str = "intel") -> Files:
    """It needs no device. Plain Python may run once, to make test vectors; what it writes is put back."""
    if target not in TARGETS or vendor not in VENDORS:
        raise ValueError(f"the target is one of {TARGETS}, and the vendor one of {VENDORS}")
    if target == "cpu":
        return _for_c(section, arguments)
    call = driver.start(section, section.flatten(*arguments), target)
    code, report = call.generate(), call.report
    with COMPILING:
        if not isinstance(code, FpgaCode):
            return {**code.sources(), _REPORT: f"{_HEADING}\n{_report(report.remarks)}"}
        bound = call.lowered.guards(*section.flatten(*arguments))
        assert bound, "the call was lowered from these arguments"
        counted = sample(code.design.built, bound[0], bound[1], partial(_put_back, section, arguments))
        files = _for_fpga(code.design, vendor, section, arguments, call, counted)
        head = f"{_HEADING}{_ESTIMATES}\n{figures.summary(code.design, counted, vendor)}"
    remarks = [remark for remark in report.remarks if remark.topic == "hardware"]
    return {**files, _REPORT: f"{head}\n{_report(remarks)}"}


def _for_c(section: AnySection, arguments: Sequence[Any]) -> Files:
    flat, report = section.flatten(*arguments), Report()
    with COMPILING:
        call = driver.Compilation(lower(section, flat, "cpu", report, standalone=True), report)
        library = Library(call, section.function, flat)
        files, tolerance = library.files(), tolerance_for([call], arguments).of_largest
    with _put_back(section, arguments):
        files["example.c"] = "\n".join(example(library, partial(section.on("python"), *arguments), tolerance))
    return {
        **files,
        **{name: _shipped(name) for name in ("offload-library.h", "offload-example.h")},
        "build.sh": _Script(_shipped("library.sh")).substitute(name=library.name),
        _REPORT: f"{_HEADING}\n{_report(report.remarks)}",
    }


@contextmanager
def _put_back(section: AnySection, arguments: Sequence[Any]) -> Iterator[None]:
    """Undoes what a plain call writes."""
    given = inspect.signature(section).bind(*arguments)
    given.apply_defaults()
    before = Snapshot(owner for owner, _ in reach(section, given.arguments))
    try:
        yield
    finally:
        before.restore()


def _for_fpga(
    design: Design,
    vendor: str,
    section: AnySection,
    arguments: Sequence[Any],
    call: driver.Compilation,
    counted: Sample | None,
) -> Files:
    host = HostProgram(design, one_kernel_a_launch=vendor == "amd")
    with _put_back(section, arguments):
        vectors = Vectors(design, section, arguments, call)
    if vendor == "intel":
        kernels: Files = {f"{design.name}.cl": design.image.text}
    else:
        source = VitisSource(
            design.launches, partial(_bytes_of, design, vectors.sizes | (counted.sizes if counted else {}))
        )
        headings = (signature(VITIS_CPP.kernel.format(name=name), ports) for name, ports in source.parameters.items())
        declarations = "".join(f"\n{heading};\n" for heading in headings)
        kernels = {
            f"{design.name}.cpp": source.text,
            "kernels.h": f'// The top functions.\n#pragma once\n\n#include "scalars.h"\n{declarations}',
            "testbench.cpp": _shipped("testbench.cpp"),
        }
        for launch in design.launches:
            settings = {"name": design.name, "kernel": launch.name, "clock": CLOCK_MHZ}
            kernels[f"{launch.name}.cfg"] = _Script(_shipped("amd.cfg")).substitute(settings)
    limits = [*vectors.limits, *(f"The C++ host stops at `{name}`, which needs Python." for name in host.python_nodes)]
    fields = {
        "name": design.name,
        "kernels": " ".join(launch.name for launch in design.launches),
        "limits": "".join(f"- {limit}\n" for limit in limits),
    }
    return {
        **kernels,
        "program.h": f"{host.source}\n{vectors.checker}",
        **{name: _shipped(name) for name in ("host.cpp", "buffers.h", "scalars.h")},
        "build.sh": _Script(_shipped(f"{vendor}.sh")).substitute(fields),
        "README.md": _Script(_shipped(f"{vendor}.md")).substitute(fields),
        **vectors.files,
    }


def _bytes_of(design: Design, sizes: Mapping[Expr, int], buffer: Expr) -> int:
    """The most that a port's buffer has in the sample call; where that is not known, the most that any has."""
    return max(sizes.get(root, max(sizes.values())) for root in design.aliasing.roots(buffer))


class _Script(Template):
    delimiter = "@"


def _shipped(name: str) -> str:
    return (resources.files("offload.emit") / "files" / name).read_text(encoding="utf-8")


def _report(remarks: Sequence[Remark]) -> str:
    def line_of(remark: Remark) -> tuple[str, int]:
        return remark.span.file, remark.span.line

    lines = []
    for (file, line), group in groupby(sorted(remarks, key=line_of), line_of):
        here = list(group)
        source = here[0].span.excerpt().splitlines()[1:2]
        lines.append(f"{os.path.basename(file)}:{line}: {''.join(source).strip()}")
        texts = (f"    {remark.text}" + (f" (try: {remark.advice})" if remark.advice else "") for remark in here)
        lines += dict.fromkeys(texts)
    return "".join(f"{line}\n" for line in lines)


def write(files: Mapping[str, str | bytes], folder: str | os.PathLike[str]) -> None:
    """It replaces the files of an earlier project, which it knows by its report, and no others."""
    folder = Path(folder)
    if not _holds_a_project(folder) and (taken := [name for name in files if (folder / name).exists()]):
        raise FileExistsError(f"it has its own {', '.join(taken)}; name a new folder")
    source = next(iter(files))
    # Vitis's figures are only for the source that it was given.
    if (
        _REPORT in files
        and (folder / source).is_file()
        and (folder / source).read_text("utf-8", "replace") == files[source]
    ):
        files = {**files, _REPORT: figures.with_synthesis(str(files[_REPORT]), folder)}
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.suffix == ".sh":
            path.chmod(path.stat().st_mode | 0o111)


def _holds_a_project(folder: Path) -> bool:
    report = folder / _REPORT
    return report.is_file() and report.read_bytes().startswith(_HEADING.encode())
