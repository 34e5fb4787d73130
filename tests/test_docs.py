"""Every Python block of the manual runs, and every link in it leads somewhere."""

import inspect
import re
import textwrap
from pathlib import Path

import pytest

import offload.explain
import offload.testing

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def title(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=title)
def test_code_runs(page, script):
    assert script("\n".join([*blocks(page), "print('the end')"]))().output().endswith("the end")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=title)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)]+)", re.sub(r"`.*?`", "", prose(page), flags=re.DOTALL))
    assert [link for link in links if "://" not in link and not leads_somewhere(page, link)] == []


def test_pages_that_the_source_names_exist():
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("offload/**/*.py"))
    named = {page for source in sources for page in re.findall(r"docs/[\w/]+\.md", source)}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_first_example_prints_its_speed_and_saves_its_picture(script, tmp_path):
    assert "the same result" in script("")(str(ROOT / "examples" / "mandelbrot.py")).output()
    assert (tmp_path / "mandelbrot.png").exists()


def test_every_public_name_has_a_docstring_with_an_example_that_runs(script):
    modules = offload, offload.random, offload.explain, offload.testing
    texts = {name: inspect.getdoc(getattr(module, name)) for module in modules for name in module.__all__}
    assert [name for name, text in texts.items() if "\n    " not in text] == []
    examples = (textwrap.dedent(text.partition("\nExample:\n")[2]) for text in texts.values())
    imports = "import math, warnings, numpy as np", *(f"from {module.__name__} import *" for module in modules)
    assert script("\n".join([*imports, *examples, "print('the end')"]))().output().endswith("the end")
