"""`python -m offload.explain MODULE[:name]`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from offload.errors import CompileError
from offload.explain import formats
from offload.explain.explanation import Explanation, explain_call, render
from offload.explain.formats import text
from offload.language.marks import TARGETS
from offload.rewrite.graph.parts import parts_of
from offload.tooling.command import UsageError, short_errors
from offload.tooling.loading import AnySection, load_sections, sample_arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m offload.explain",
        description="Show the graph of each section and, given sample arguments, what the compiler makes of it.",
    )
    parser.add_argument("spec", metavar="MODULE[:name]", help="a dotted name or a file, and one section in it")
    parser.add_argument("--format", choices=formats.NAMES, default="text")
    parser.add_argument("--target", choices=(*TARGETS, "auto"), help="the target to compile for; it needs no device")
    parser.add_argument("--args", metavar="EXPR", help='sample arguments, such as "np.zeros(8), 2.0"')
    parser.add_argument("--stage", help="show code: python, ir, source, or the IR after a pass (`list` names them all)")
    parser.add_argument("-v", "--verbose", action="store_true", help="every remark, and not one verdict for each line")
    parser.add_argument("--no-run", action="store_true", help="do not time the sample call")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write to this file")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.stage and options.format != "text":
        parser.error("--stage shows code, which has no --format")
    with short_errors():
        sections = _outermost(load_sections(options.spec))
        refusals: list[CompileError] = []
        explanations = [_explained(s.on(options.target) if options.target else s, options, refusals) for s in sections]
        _show(explanations, options)
    if refusals:
        sys.exit("\n".join(f"{type(error).__name__}: {error}" for error in refusals))


def _outermost(sections: Sequence[AnySection]) -> list[AnySection]:
    """A task that a section calls shows inside that section, so it is not listed again."""
    parts = [parts_of(section) for section in sections]
    called = {callee for part in parts if part.kind == "section" for callee in part.names.reached(part.code)}
    return [s for s, part in zip(sections, parts) if s.kind == "section" or part.callee not in called]


def _explained(section: AnySection, options: argparse.Namespace, refusals: list[CompileError]) -> Explanation:
    """A section that does not compile still has a graph to show."""
    arguments = None if options.stage == "python" else sample_arguments(section, options.args)
    try:
        return explain_call(section, arguments, {}, timed=not (options.no_run or options.stage))
    except CompileError as error:
        if options.stage:
            raise
        refusals.append(error)
        return explain_call(section, None, {})


def _show(explanations: Sequence[Explanation], options: argparse.Namespace) -> None:
    if options.stage == "list":
        shown = "\n".join(dict.fromkeys(name for explanation in explanations for name in explanation.stages()))
    elif options.stage:
        shown = "\n\n\n".join(explanation.stage(options.stage) for explanation in explanations)
    elif options.format == "text" and sys.stdout.isatty() and not options.output:
        return text.print_in_colour([explanation.graph for explanation in explanations], options.verbose)
    else:
        shown = render(explanations, options.format, options.verbose)
    if options.output is None:
        return print(shown)
    try:
        options.output.write_text(shown + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from error


if __name__ == "__main__":
    # The documents say that they are UTF-8, whatever the locale of a pipe is.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
