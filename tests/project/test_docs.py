"""The README, the pages under docs/ and the example stay true."""

import re
import runpy

import pytest

from tests.project.layout import PAGES, ROOT
from tests.project.pages import run_page

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_python_blocks_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page.read_text(encoding="utf-8"), str(page))


@every_page
def test_relative_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_to_sections_lead_to_headings(page):
    links = re.findall(r"\]\(([\w./-]*)#([^)\s]+)\)", page.read_text(encoding="utf-8"))
    broken = [
        f"{name}#{anchor}"
        for name, anchor in links
        if anchor not in anchors(page.parent / name if name else page)
    ]
    assert broken == []


def test_metric_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "build_metrics.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "run `make docs`"


def test_example_prints_every_segment_and_finds_the_weak_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "segments.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "synthetic" in printed
    assert len(re.findall(r"^\w+ / \w+ +[\d,]+(?: +\d\.\d{3}){9}$", printed, re.MULTILINE)) == 12
    assert "weakest in west / partner" in printed


def test_runner_shares_names_and_skips_marked_blocks():
    page = (
        "```python\nx = 1\n```\n\n<!-- not run -->\n```python\nx = 2\n```\n\n"
        "```python\nprint(x)\n```\n\n<!-- output -->\n```text\n1\n```\n"
    )
    run_page(page, "page.md")


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```python\nprint(1)\n```\n<!-- output -->\n```text\n2\n```\n", "page.md:1 prints"),
        ("```python\nprint(1)\n```\nSo:\n<!-- output -->\n```text\n1\n```\n", "output marker"),
        ("- item\n\n  ```python\n  print(1)\n  ```\n", "indented"),
    ],
)
def test_runner_rejects_wrong_or_unchecked_blocks(page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_page(page, "page.md")
