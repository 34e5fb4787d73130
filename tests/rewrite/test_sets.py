"""A set of literals has the order that this very process gives it."""

MODULE = """
from offload import section

def orders():
    pair, many = 0, 0
    for x in {8, 0}:
        pair = pair * 10 + x
    held = {64, 8, 0, 16, 24, 32}
    for x in held:
        many = many * 100 + x
    return pair, many, [x for x in {30, 1, 9, 17, 25, -1}], list({30, 1, 9, 17, 25, -1}), list({8, 0})

print(section(orders)() == orders())
"""


def test_order_is_pythons_from_source_and_from_bytecode(script):
    start = script(MODULE, "literals.py")
    assert start("-c", "import literals").output() == "True"
    start("-m", "py_compile", "literals.py").output()
    assert start("-c", "import literals").output() == "True"
