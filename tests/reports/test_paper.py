import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import jaxlb
import toy
from commands import run
from jaxlb.reports import latex_text, paper, wording
from jaxlb.reports.tables import TextColumn, TextTable

NASTY = r"[a]_b & 5% $x^2$ #1 {c} ~ \input|<i>*e* `q` -- ε"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("swept")
    jaxlb.sweep(
        toy.boxes, learner=[replace(toy.walk, name=NASTY), toy.scan], bits=[3, 12], budget=1500, out=out
    )
    return out


def test_latex_has_booktabs_intervals_censored_cells_and_escaped_text(folder):
    text = run("summary", folder, "--format", "latex").out
    first = jaxlb.load(folder).summary().iloc[0]
    rules = [line for line in text.splitlines() if line.endswith("rule")]
    assert rules == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert "$> 1{,}500$" in text
    assert "{:g} [{:g}, {:g}]".format(*first[["complexity", "complexity_low", "complexity_high"]]) in text
    assert r"[a]\_b \& 5\% \$x\textasciicircum{}2\$ \#1 \{c\} \textasciitilde{} \textbackslash{}input" in text
    assert text.isascii()
    assert "inf" not in text.replace("infty", "")
    assert "nan" not in text.lower()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(folder, tmp_path):
    one = jaxlb.load(folder).select(bits=3)
    tables = [jaxlb.load(folder).table(), one.table(), one.table(against="scan")]
    tables += [each.table(table="comparison") for each in (jaxlb.load(folder), one)]
    tables.append(jaxlb.sweep(toy.boxes, bits=[2, 3], runs=20).table(table="rates"))
    every_kind = [*range(0x250), *range(0x370, 0x400), *range(0x2000, 0x2300), 0x4E2D, 0x1D6C6, 0x1F600]
    tables += [f"{latex_text.escaped(chr(code))} x" for code in every_kind]
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text("\n\n".join([start, *tables, r"\end{document}"]))
    ended = subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout


def test_markdown_is_read_back_as_the_same_text(folder):
    text = run("summary", folder, "--format", "markdown", "--column", "complexity,secret").out
    tokens = MarkdownIt("js-default").parse(text)
    inline = [token.children for token in tokens if token.type == "inline"][:20]
    assert {child.type for children in inline for child in children} == {"text"}
    cells = ["".join(child.content for child in children) for children in inline]
    assert cells[:4] == ["Bits", "Learner", "Samples for 90% success", "Mean secret"]
    assert cells[5] == NASTY
    assert cells[14] == "> 1,500"


def test_numbers_are_set_as_mathematics_only_where_they_need_it():
    columns = [TextColumn("a", [cell]) for cell in ("-0.5 [1.2e-07, ∞]", "1,024*", "-")]
    text = paper.latex(TextTable("", columns), [])
    assert r"$-0.5$ [$1.2 \times 10^{-7}$, $\infty$] & 1,024* & -- \\" in text


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("237 [234.8, 239.2]", "237.0 [234.8, 239.2]"),
        ("9.995 [-0.1, 10.2]", "9.995 [-0.100, 10.20]"),
        ("1,000 [999.5, ∞]", "1,000 [999.5, ∞]"),
        ("10 [7, 12]", "10 [7, 12]"),
        ("0.5 [1e-07, 2]", "0.5 [1e-07, 2]"),
    ],
)
def test_an_intervals_numbers_have_even_decimals_but_no_digit_that_was_rounded_away(cell, expected):
    assert wording.worded(TextTable("", [TextColumn("a", [cell])]), {}).columns[0].cells == [expected]


def test_a_wide_table_keeps_its_subject_and_says_what_it_left_out():
    wide = replace(toy.walk, name="a learner whose name takes up half of the page")
    results = jaxlb.sweep(toy.boxes, learner=wide, bits=[3, 4])
    assert "Left out for width, unless asked for as columns: mean" in results.table()
    assert "Mean samples" in results.table(columns=["complexity", "mean"])
    assert "Mean samples" in results.table("markdown")


def test_bad_choices_are_named(folder):
    assert "has no column 'speed'" in run("summary", folder, "--format", "latex", "--column", "speed").err
    with pytest.raises(ValueError, match="format must be"):
        jaxlb.load(folder).table("html")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("1e+05", "1e+05"),
        ("-", "-"),
        ("ϵ≈ℓ₂", r"$\epsilon$$\approx$$\ell$\textsubscript{2}"),
        ("Erdős", r"Erd\H{o}s"),
        ("µ²", r"$\mu$\textsuperscript{2}"),
    ],
)
def test_a_learners_name_is_set_as_text(name, expected):
    table = jaxlb.sweep(toy.boxes, learner=replace(toy.scan, name=name), budget=20, runs=2).table()
    assert f"\n{expected} & " in table


@given(st.text())
def test_any_text_becomes_one_line_of_printable_ascii(text):
    escaped = latex_text.escaped(text)
    assert escaped.isascii()
    assert escaped.isprintable()
