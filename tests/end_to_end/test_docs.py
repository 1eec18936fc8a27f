"""The manual agrees with the program and with itself."""

import re
import subprocess
import sys

import pytest
from harness import PROGRAMS, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose_of(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_the_reference_is_fresh():
    check = [sys.executable, ROOT / "tools" / "reference.py", PROGRAMS / "jostle", "--check"]
    result = subprocess.run(check, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose_of(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_sources_name_only_pages_that_exist():
    folders = ("bench", "cmake", "examples", "python", "src", "tests", "tools", "workers")
    suffixes = (".cmake", ".cpp", ".hpp", ".py", ".sh", ".toml")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in suffixes]
    named = {
        (file, link)
        for file in files
        for link in re.findall(r"(?<!main/)\bdocs/[\w-]+\.md", file.read_text())
    }
    assert [(file, link) for file, link in named if not (ROOT / link).exists()] == []
