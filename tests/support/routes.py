"""How a section makes its calls into Numba and C."""

from kit import assert_agree

from offload import driver, section
from offload.analysis.joins import all_statements
from offload.ir import nodes as ir


def route(function, *args):
    statements = all_statements(driver.start(section(function), args, "cpu").lowered.program)
    if any(isinstance(stmt, ir.Host) for stmt in statements):
        return "python"
    return "native" if any(isinstance(stmt, ir.Foreign) for stmt in statements) else "source"


def agree(function, way, *calls, errors=(), rtol=0.0, target="cpu"):
    """The first call goes this `way`, and all agree with plain Python."""
    assert_agree(section(function).on(target), function, *calls, errors=errors, rtol=rtol)
    assert route(function, *calls[0]) == way
