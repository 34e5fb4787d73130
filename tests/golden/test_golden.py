"""The compiler's output for the sample programs is what was last accepted."""

import sys

import golden
import pytest


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="other Pythons lower `sum` otherwise")
@pytest.mark.parametrize("name", golden.PROGRAMS)
def test_the_output_is_unchanged(name):
    new = {file: golden.condensed(text) for file, text in golden.generate(name).items()}
    diff = golden.changes(golden.of([name], golden.recorded()), new)
    assert not diff, f"if this is meant, run `python run.py golden --accept`\n{diff}"
