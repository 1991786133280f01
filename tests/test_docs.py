"""Run the snippets and commands that the docs show, the docstrings' examples, and check links."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import shortcutlab

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- (?:not run|file): .*? -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)
MODULES = [
    found.name
    for found in pkgutil.walk_packages(shortcutlab.__path__, "shortcutlab.")
    if ">>>" in Path(found.module_finder.find_spec(found.name).origin).read_text(encoding="utf-8")
]


def blocks(page):
    return [
        (note, language, code)
        for note, language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
        if "not run" not in note
        and (note or language == "python" or (language == "sh" and commands(code)))
    ]


def commands(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("shortcutlab ")]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_what_a_page_shows_runs(page, cli):
    """A block after ``<!-- file: NAME -->`` is saved under that name for the later ones."""
    namespace = {"__name__": "page"}
    for note, language, code in blocks(page):
        if note:
            Path(note.split()[2]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for words in commands(code):
                words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
                outcome = cli(*words[1:])
                assert outcome.code == 0, f"{shlex.join(words)}\n{outcome.err}"
                if target:
                    Path(target).write_text(outcome.out, encoding="utf-8")


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    failed, _ = doctest.testmod(importlib.import_module(name))
    assert not failed


def test_links_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []


def test_every_public_name_loads():
    assert all(getattr(shortcutlab, name) is not None for name in shortcutlab.__all__)
