"""The manual's pages, read as sections, tables and blocks of code."""

import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^(?:<!-- ([a-z ]+): ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)


class Block(NamedTuple):
    """Code, and the comment ``<!-- note: detail -->`` before it, if there is one."""

    note: str
    detail: str
    language: str
    code: str

    @property
    def commands(self):
        lines = self.code.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        ours = [line for line in lines if line.startswith("shortcutlab ")]
        return [shlex.split(line, comments=True)[1:] for line in ours]


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(text_of(page))]


def prose(page):
    return _BLOCK.sub("", text_of(page))


def section(page, title):
    """Return the text under a heading, up to the next heading of any level."""
    found = re.search(rf"^#+ {re.escape(title)}\n(.*?)(?=^#+ |\Z)", text_of(page), re.M | re.S)
    assert found, f"docs/{page} has no section {title!r}."
    return found[1]


def rows(text):
    """Return the cells of each row of every table."""
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def listed(text):
    """Return what is in backticks in the first column of the tables."""
    return {name for row in rows(text) for name in quoted(row[0])}


def undocumented_in(folder):
    """Return the files and keys of the results under a folder that docs/formats.md lacks."""
    missing = set()
    for path in (each for each in Path(folder).rglob("*.json") if ".shortcutlab" not in each.parts):
        document = json.loads(path.read_text(encoding="utf-8"))
        if isinstance(document, dict) and document.get("format") == f"shortcutlab.{path.stem}":
            known = listed(section("formats.md", path.stem.title()))
            known |= {"format", "format_version", "report.html", ".lock"}
            files = {each.name for each in path.parent.iterdir() if each.is_file()}
            missing |= {f"{path.stem}: {name}" for name in {*document, *files} - known}
    return missing
