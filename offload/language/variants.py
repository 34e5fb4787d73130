"""`@variant`: a tuned version of a helper, for one target."""

from collections.abc import Callable
from typing import Any, NamedTuple

from offload.language.marks import TARGETS, F, Marked


class Variant(NamedTuple):
    function: Callable[..., Any]
    source: str | None


def variant(*, of: Callable[..., Any], target: str, source: str | None = None) -> Callable[[F], F]:
    """Use the decorated function in place of the helper `of`, when compiling for `target`.

    With `source`, that text is the body of a C function with the helper's parameter names and types.
    It is taken on trust that the two agree.

    Example:
        def cube_root(x):
            return x ** (1 / 3)

        @variant(of=cube_root, target="cuda", source="return cbrt(x);")
        def cube_root_on_cuda(x: float) -> float: ...
    """
    if target not in TARGETS[1:]:
        raise ValueError(f"a variant's target is one of {', '.join(TARGETS[1:])}, not {target!r}")
    if source is not None and target == "cpu":
        raise ValueError("`source=` is C, which the target 'cpu' does not compile: write this variant in Python")

    def record(function: F) -> F:
        helper = of.function if isinstance(of, Marked) else of
        vars(helper).setdefault("__offload_variants__", {})[target] = Variant(function, source)
        return function

    return record


def variant_for(helper: Callable[..., Any], target: str) -> Variant | None:
    variants: dict[str, Variant] | None = helper.__dict__.get("__offload_variants__")
    return variants.get(target) if variants else None
