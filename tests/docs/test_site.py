"""The built site, and the pages as they are read in a clone."""

import importlib
import re
import subprocess
import sys

import pytest
from docs.pages import PAGES, ROOT, prose


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The text of every page, by its path."""
    pytest.importorskip("mkdocs")
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {path: path.read_text(encoding="utf-8") for path in folder.rglob("*.html")}


def public_names():
    for path in (ROOT / "src").rglob("*.py"):
        if re.search(r"__all__ = ", path.read_text(encoding="utf-8")):
            parts = path.relative_to(ROOT / "src").with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            yield from (f"{module.__name__}.{name}" for name in module.__all__)


# One test, since each process that ran a part of it would build the site again.
def test_the_site_is_complete_and_stands_alone(site):
    anchors = {found for html in site.values() for found in re.findall(r' id="([\w.]+)"', html)}
    assert sorted(set(public_names()) - anchors) == []

    faults = {
        "fetches from elsewhere": r'<(?:script|link|img)[^>]* (?:src|href)="(?:\w+:)?//',
        "shows a doctest as a quotation": r"<blockquote>",
        "shows a table or a fence as text": r"<p>(?:\||```)",
        "runs a list into a paragraph": r"<p>[^<]*\n(?:- |1\. )",
    }
    found = [(p.name, fault) for p in site for fault in faults if re.search(faults[fault], site[p])]
    assert found == []


def test_links_lead_somewhere_in_a_clone():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]*)(?:#([\w.-]+))?\)", prose(page))
    ]
    assert links
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor and not anchor.startswith("shortcutlab."):  # Only the site has those.
            titles = re.findall(r"^#+ (.*)", prose(target), re.M)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{page.name} links to {path}#{anchor}"
