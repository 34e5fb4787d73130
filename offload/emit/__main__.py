"""The command line of `offload.emit`."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from offload.emit.project import TARGETS, VENDORS, project, write
from offload.tooling.command import UsageError, short_errors
from offload.tooling.loading import load_sections, required_arguments


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m offload.emit", description="Write a section's kernels, an FPGA project or a C library."
    )
    parser.add_argument("section", metavar="MODULE:name", help="a dotted name or a file, and a section in it")
    parser.add_argument("--target", choices=TARGETS, default="fpga")
    parser.add_argument("--vendor", choices=VENDORS, default="intel", help="OpenCL for aoc, or Vitis HLS C++")
    parser.add_argument("--args", metavar="EXPR", help="sample arguments, in place of the section's `example=`")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    options = parser.parse_args(arguments)
    with short_errors():
        section, *others = load_sections(options.section)
        if others:
            names = ", ".join(each.function.__qualname__ for each in (section, *others))
            raise UsageError(f"{options.section} has several sections; name one, as MODULE:name: {names}")
        # What the sample call prints must not mix with the list of files.
        with redirect_stdout(sys.stderr):
            files = project(section, required_arguments(section, options.args), options.target, options.vendor)
        try:
            write(files, options.output)
        except OSError as error:
            raise UsageError(f"cannot write to {options.output}: {error}") from error
        print(*(options.output / name for name in files), sep="\n")


if __name__ == "__main__":
    main()
