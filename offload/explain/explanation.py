"""One section, explained."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

from offload.errors import CompileError
from offload.explain import formats, listings
from offload.explain.compilation import Compilation, compile_call
from offload.explain.costs import with_costs
from offload.explain.formats.page import Listing, notebook_cell
from offload.explain.outline import outline
from offload.explain.remarks import attach, certain_errors, transfers
from offload.ir.graph import Node
from offload.ir.printer import show
from offload.ir.report import Remark
from offload.memory.holdings import parts
from offload.rewrite.graph.names import graph_of
from offload.rewrite.graph.parts import Part, parts_of
from offload.tooling.command import UsageError
from offload.tooling.loading import AnySection, sample_arguments


class Explanation(str):
    """The text of `python -m offload.explain`. In a notebook it draws the graph too.

    Example:
        print(section(lambda a: 2 * a).explain(np.ones(8)).stage("ir"))
    """

    _root: Part
    graph: Node
    compilation: Compilation | None

    def __new__(cls, section: AnySection, graph: Node, compilation: Compilation | None = None) -> Self:
        self = super().__new__(cls, formats.render([graph], "text"))
        self._root, self.graph, self.compilation = parts_of(section), graph, compilation
        return self

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, such as a worker sends back, is the text alone."""
        return str, (str(self),)

    def _repr_html_(self) -> str:
        return notebook_cell(self.graph, str(self))

    @property
    def verbose(self) -> str:
        """The text with every remark of the compiler, in place of one verdict for each line."""
        return formats.render([self.graph], "text", verbose=True)

    def render(self, format: str) -> str:
        """As "text", "json", "dot", "mermaid" or "html"."""
        return render([self], format)

    def stage(self, name: str) -> str:
        """One of `stages()`."""
        if name == "python":
            return "\n\n\n".join(text for _, text in outline(self._root))
        if self.compilation is None:
            fix = "give it `example=`, or pass --args, and choose a target other than python"
            raise UsageError(f"the stage `{name}` of `{self.graph.name}` needs sample arguments: {fix}")
        if name == "source":
            return listings.joined(self.compilation.sources)
        programs = {"ir": self.compilation.program, **self.compilation.stages}
        if name not in programs:
            raise UsageError(f"there is no stage `{name}`; choose from {', '.join(self.stages())}")
        return show(programs[name])

    def stages(self) -> list[str]:
        return ["python", "ir", *self.compilation.stages, "source"] if self.compilation else ["python"]

    def listings(self) -> list[Listing]:
        """The generated code, for the page."""
        python = listings.of_outline(outline(self._root))
        return [python, *(listings.of_compilation(self.compilation) if self.compilation else ())]


def explain(section: AnySection, /, *args: Any, **kwargs: Any) -> Explanation:
    """With no arguments, those of `example=` if there is one. The target is the one that a call would take.

    Example:
        print(explain(section(lambda a: 2 * a), np.ones(8)).verbose)
    """
    return explain_call(section, args if args or kwargs else sample_arguments(section), kwargs)


def explain_call(
    section: AnySection, args: Sequence[Any] | None, kwargs: Mapping[str, Any], timed: bool = True
) -> Explanation:
    """With `args` of None, the graph alone."""
    if args is None:
        return Explanation(section, graph_of(section))
    if section.is_interpreted(target := section.chosen_target()):
        try:
            return Explanation(section, compile_call(section, args, kwargs, "cpu").graph)
        except CompileError:
            return Explanation(section, graph_of(section))
    on_cluster: list[Remark] = []
    if "dask.array" in sys.modules and any(hasattr(part, "__dask_keys__") for part in parts((args, kwargs), False)):
        from offload.dask.remarks import for_explain

        args, kwargs, on_cluster = for_explain(section, args, kwargs, target)
        timed = timed and not on_cluster
    compilation = compile_call(section, args, kwargs, target)
    remarks = [*on_cluster, *compilation.remarks, *transfers(compilation), *certain_errors(compilation)]
    graph = attach(compilation.graph, compilation.target, remarks)
    return Explanation(section, with_costs(graph, compilation, section, args, kwargs) if timed else graph, compilation)


def render(explanations: Sequence[Explanation], format: str, verbose: bool = False) -> str:
    code = [explanation.listings() for explanation in explanations] if format == "html" else ()
    return formats.render([explanation.graph for explanation in explanations], format, code, verbose)
