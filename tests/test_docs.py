"""The examples in the docs run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from duetime.sources.sched_parser import parse_sched

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = sorted(
    {*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *ROOT.glob("examples/*/*.md")}
)

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)")


def blocks(page, language):
    """The line where each block begins, and its text."""
    text = page.read_text()
    found = (block for block in BLOCK.finditer(text) if block[1] == language)
    return [(text.count("\n", 0, block.start(2)), dedent(block[2])) for block in found]


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in MANUAL if blocks(page, "python")])
def test_python_examples_run(page, tmp_path):
    script = ""
    for line, code in blocks(page, "python"):
        # Padded, so that a traceback's line numbers are the page's.
        script += "\n" * (line - script.count("\n")) + code
    (tmp_path / "example.py").write_text(script)
    result = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr


@each([page for page in MANUAL if blocks(page, "sched")])
def test_schedule_examples_parse(page):
    for line, text in blocks(page, "sched"):
        declared, problems = parse_sched("\n" * line + text, page.name)
        assert declared and not problems, "\n".join(map(str, problems))


@each(PAGES)
def test_relative_links_resolve(page):
    for path, anchor in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), f"there is no {path}"
        if anchor and target.suffix == ".md":
            assert anchor in anchors(target), f"{target.name} has no heading for #{anchor}"
