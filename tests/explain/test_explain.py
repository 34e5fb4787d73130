"""`python -m offload.explain`, `fn.explain` and `python -m offload`."""

import ast
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offload import host, parallel_loop, section
from offload.explain import costs, formats
from offload.explain.__main__ import main
from offload.explain.formats.layout import lay_out
from offload.ir.graph import Conflict, Lines, Node, link

ODD_NAME = '</script><b id="x">[red]"é\\ #1;'
MODULE = f"""
import numpy as np
from offload import parallel_loop, section, task

print("noise at import")

@task(ins=["a", "b"], outs=["a"])
def scale(a, b):
    for i in parallel_loop(len(a)):
        a[i] *= b[i]

@section(example=lambda: tuple(np.ones(8) for _ in range(4)))
def mac(p1, p2, p3, p4):
    scale(p1, p4)
    scale(p2, p3)
    with task(ins=[p1, p2], outs=[p1], name={ODD_NAME!r}):
        p1 += p2

@section
def scan(a, picks):
    for i in range(1, len(a)):
        a[i] += a[i - 1] * a[picks[i]]
    while a[0] > 1:
        a[0] /= 2

class Grid:
    @section
    def racy(self, a):
        for i in parallel_loop(1, len(a)):
            a[i] = a[i - 1]

def plain():
    pass
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    (tmp_path / "sample.py").write_text(MODULE, encoding="utf-8")
    (tmp_path / "empty.py").write_text("x = 1")
    (tmp_path / "broken.py").write_text("x = 1\nimport nothing_of_this_name")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(*args):
        main(args)
        return capsys.readouterr().out

    yield run
    sys.modules.pop("sample", None), sys.modules.pop("empty", None)


def test_json_has_each_section_with_its_edges_and_remarks(cli):
    mac, scan, racy = json.loads(cli("sample", "--format", "json"))["sections"]
    assert [(s["name"], s["kind"], s["line"]) for s in (mac, scan, racy)] == [
        ("mac", "section", 13),
        ("scan", "section", 20),
        ("racy", "section", 28),
    ]
    assert [(n["name"], n["line"], n["ins"], n["outs"], n["after"]) for n in mac["nodes"]] == [
        ("scale", 14, ["p1", "p4"], ["p1"], []),
        ("scale#2", 15, ["p2", "p3"], ["p2"], []),
        (ODD_NAME, 16, ["p1", "p2"], ["p1"], ["scale", "scale#2"]),
    ]
    assert mac["nodes"][0]["nodes"][0]["verdict"] == "parallel"
    assert scan["nodes"][0]["verdict"] is None


def test_text_says_why_a_loop_is_in_order_and_which_checks_remain(cli):
    text = cli("sample.py:scan", "--args", "np.ones(4), np.arange(4)")
    assert "[sequential] the loop over `i` runs in order" in text
    assert "[checks] line 22" in text
    assert "a `while` loop runs in order" in text
    assert "\x1b" not in text


def test_each_line_has_one_verdict_in_the_users_words():
    @section
    def invert(x):
        x[x > 0] = x[x > 0] ** -1.5
        return x.sum(axis=0).max()

    for target in ("cpu", "cuda"):
        explanation = invert.on(target).explain(np.ones((9, 9)))
        tree = explanation[explanation.index("section invert") :]
        assert tree.count("[parallel]") == 2 and "[mapping]" not in tree and "[mapping]" in explanation.verbose
        assert set(re.findall(r"`(\w+)`", explanation.verbose)) <= {"x"}


def test_it_leads_with_the_line_that_takes_the_time_and_stops_a_long_call(monkeypatch):
    monkeypatch.setattr(costs, "_MOST_SECONDS", 0.2)

    @section
    def endless(a, n):
        a[0] = 7
        total = 0.0
        for i in range(n):
            total += a[i % 2] / (i + 1)
        return total

    explanation = endless.explain(a := np.ones(2), 10**15)
    [cost] = explanation.graph.costs
    assert explanation.startswith("The sample call was stopped") and a[0] == 1
    assert cost.verdict.span.line == explanation.graph.line + 3 and "use parallel_loop" in cost.verdict.advice


def test_a_call_with_effects_is_not_run():
    sent = []

    @host
    def send(x):
        sent.append(x)

    assert "not timed, as `send` may have effects" in section(lambda x: send(x)).explain(1) and not sent


def test_a_device_is_explained_without_one(cli):
    text = cli("sample:mac", "--target", "cuda")
    assert "`p3`, `p4`: copied to cuda, and not back" in text
    assert "`p1`, `p2`: copied to cuda and back" in text
    assert ODD_NAME in text
    assert "__global__" in cli("sample:mac", "--target", "cuda", "--stage", "source")


def test_arguments_with_which_a_call_must_fail_are_pointed_out(cli):
    assert "this line can only raise TypeError" in cli("sample:mac", "--args", "1, 2, 3, 4")
    assert "can only raise" not in cli("sample:mac")


def test_a_script_does_not_see_the_tools_command_line(script):
    start = script("""
        import argparse, offload
        argparse.ArgumentParser().parse_args()

        @offload.section
        def größe(a):
            with offload.task(name="é"):
                a += 1
            with offload.task(name="?"):
                a *= 2
    """)
    outlined = ast.parse(start("-m", "offload.explain", "main.py", "--stage", "python").output()).body
    assert [function.name for function in outlined] == ["größe_é", "_größe", "größe"]


def test_stages(cli):
    stages = cli("sample:mac", "--stage", "list").split()
    assert {"python", "lower", "simplify", "simplify#2", "parallelise", "source"} <= set(stages)
    assert "claimed(" in cli("sample:mac", "--stage", "lower")
    assert "claimed(" not in cli("sample:mac", "--stage", "parallelise")
    outlined = ast.parse(cli("sample:scan", "--stage", "python")).body
    assert [function.name for function in outlined] == ["scan_loop_21", "scan_while_23", "scan"]


@pytest.mark.parametrize(
    "args, message",
    [
        (["no_such_module"], "there is no module no_such_module"),
        (["."], "neither a module's dotted name nor a `.py` file"),
        (["absent.py"], "there is no file absent.py"),
        (["broken"], "importing broken failed: ModuleNotFoundError: .*broken.py:2"),
        (["empty.py"], "defines no sections"),
        (["sample:nope"], "has no `nope`; its sections are: scale, mac, scan, Grid.racy"),
        (["sample:plain"], "is not a section"),
        (["sample:scan", "--args", "1 +"], "--args failed for `scan`: SyntaxError"),
        (["sample:scan", "--args", "np.ones(3)"], r"does not fit `scan\(a, picks\)`"),
        (["sample:scan", "--stage", "ir"], "needs sample arguments"),
        (["sample:mac", "--stage", "nope"], "there is no stage `nope`; choose from python"),
        (["sample:mac", "-o", "no/such/folder"], "cannot write"),
    ],
)
def test_mistakes_get_one_line(cli, args, message):
    with pytest.raises(SystemExit, match=message) as exit:
        cli(*args)
    assert "\n" not in exit.value.code


def test_a_section_that_is_refused_still_shows_its_graph(cli, capsys):
    with pytest.raises(SystemExit, match="RaceError"):
        cli("sample:Grid.racy", "--args", "Grid(), np.ones(4)")
    assert "parallel_loop@29" in capsys.readouterr().out


def test_as_a_command(script):
    start = script(MODULE, "sample.py")
    assert len(json.loads(start("-m", "offload.explain", "sample:scale", "--format=json").output())["sections"]) == 1
    failing = start("-m", "offload.explain", "nowhere")
    assert (failing.communicate(), failing.returncode) == (("", "error: there is no module nowhere\n"), 1)


def test_mermaid_keeps_names_as_text(cli):
    lines = cli("sample:mac", "--format", "mermaid").splitlines()
    assert [line.strip() for line in lines if "-->" in line] == ['n0_0 -->|"p1"| n0_2', 'n0_1 -->|"p2"| n0_2']
    assert all(line.count('"') in (0, 2) and "<b " not in line for line in lines)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_graphviz_draws_the_dot(cli):
    drawn = subprocess.run(["dot", "-Tsvg"], input=cli("sample:mac", "--format", "dot").encode(), capture_output=True)
    picture = ElementTree.fromstring(drawn.stdout)
    assert drawn.stderr == b""
    assert f"task {ODD_NAME}" in picture.itertext()
    assert len(picture.findall(".//*[@class='edge']")) == 2


def test_a_lambda_is_outlined_as_python_and_its_explanation_pickles():
    explanation = section(lambda a: 2 * a).explain()
    assert explanation.stage("python") == "def lambda_(a):\n    return 2 * a"
    assert pickle.loads(pickle.dumps(explanation)) == explanation


def test_from_python_and_in_a_notebook():
    @section
    def double(a, by=2):
        for i in parallel_loop(len(a)):
            a[i] *= by

    a = np.ones(3)
    assert "is parallel" not in double.explain()
    explanation = double.on("opencl").explain(a, by=3)
    assert "is parallel" in repr(explanation)
    assert "__kernel" in explanation.stage("source")
    assert ElementTree.fromstring(explanation._repr_html_()).find(".//svg//rect") is not None
    assert a.tolist() == [1, 1, 1]


@settings(max_examples=60, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8))), st.lists(st.text("ab界", max_size=30), min_size=9))
def test_edges_are_reduced_and_boxes_never_overlap(pairs, names):
    lines = Lines("nowhere.py", 1, 1)
    nodes = link([Node(name, "task", lines) for name in names[:9]], lambda *pair: [Conflict("order")] * (pair in pairs))
    index = {node.name: k for k, node in enumerate(nodes)}
    kept = {(index[source], k) for k, node in enumerate(nodes) for source in node.after}
    assert closure(kept) == closure({(a, b) for a, b in pairs if a < b})
    assert all(edge not in closure(kept - {edge}) for edge in kept)

    graph = Node("root", "section", lines, nodes=nodes)
    outer = lay_out(graph, "n")
    assert len(outer.arrows) == len(kept)
    assert all(outer.boxes[a].y + outer.boxes[a].height < outer.boxes[b].y for a, b in kept)
    assert all(0 < box.x < outer.width - box.width and 0 < box.y < outer.height - box.height for box in outer.boxes)
    for a, b in combinations(outer.boxes, 2):
        assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y
    assert formats.render([graph], "html") == formats.render([graph], "html")


def closure(edges):
    more = edges | {(a, d) for a, b in edges for c, d in edges if b == c}
    return edges if more == edges else closure(more)


@pytest.fixture
def browser(tmp_path):
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "window-size=1400,900"]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in (*flags, f"user-data-dir={tmp_path / 'profile'}"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page_links_a_node_to_its_source_and_its_kernel(cli, browser, tmp_path):
    def shown(selector):
        return [item.text.strip() for item in browser.find_elements("css selector", selector) if item.is_displayed()]

    cli("sample:mac", "--format", "html", "--target", "cuda", "-o", "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    assert len(browser.find_elements("css selector", ".edge")) == 2

    browser.find_element("css selector", ".node[data-key=n0_2]").click()
    assert shown("h2") == [f"task {ODD_NAME} line 16"]
    assert shown(".source .marked")[1:] == ["p1 += p2"]
    assert "p1 += p2" in shown(".generated .marked")

    browser.find_element("css selector", ".node[data-key=n0_0_0]").click()
    assert shown(".source .marked") == ["for i in parallel_loop(len(a)):", "a[i] *= b[i]"]
    next(tab for tab in browser.find_elements("css selector", ".linked") if tab.text.endswith(".cu")).click()
    assert "__global__" in browser.find_element("css selector", ".generated .listing:not([hidden])").text

    spills = """return [...document.querySelectorAll(".node text")].filter((text) =>
        text.getBBox().x + text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width).length"""
    assert browser.execute_script(spills) == 0
    assert browser.execute_script("const svg = document.querySelector('svg'); return svg.getScreenCTM().a") >= 0.99
    assert browser.find_elements("id", "x") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_the_report_of_this_machine_and_clearing_the_cache(script, tmp_path, monkeypatch):
    from offload import cache

    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path / "cache"))
    cache.cached(("key",), lambda: b"code")
    start = script("")
    lines = [line.split() for line in start("-m", "offload", OFFLOAD_NUM_THREADS="1").output().splitlines() if line]
    report = {words[0]: words[1:] for words in lines}
    assert report["cpu"][0] == "available" and report["threads"][0] == "1"
    assert report["cuda"][0] == "available" or "install" in report["cuda"]
    assert report["cache"][0] == f"{tmp_path / 'cache'},"
    start("-m", "offload", "--clear-cache").output()
    assert not any((tmp_path / "cache").iterdir())
