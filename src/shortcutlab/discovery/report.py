"""The report of a discovery, drawn from its stored results."""

from itertools import chain, pairwise
from pathlib import Path

from shortcutlab.auditing.store import examples_for_page, redraw
from shortcutlab.discovery import sentences
from shortcutlab.discovery.results import DOCUMENT
from shortcutlab.discovery.searcher import MAX_DETAILED
from shortcutlab.discovery.store import DISCOVERY
from shortcutlab.reports.pages import write_page


def write_report(directory: Path) -> Path:
    """Draw the report of the discovery in ``directory`` again, and return its path."""
    return redraw(directory, DISCOVERY, draw_report)


def draw_report(directory: Path, stage: Path) -> None:
    """Write the page of the discovery in ``directory`` into ``stage``."""
    found = DISCOVERY.read_document(directory, DOCUMENT)
    examples = examples_for_page(directory, found, "candidate")
    for example in chain.from_iterable(examples.values()):  # Every second piece is marked.
        text = example["text"] or ""
        example["pieces"] = [text[a:b] for a, b in pairwise([0, *example["marks"], len(text)])]
    detailed = [
        at
        for at, each in enumerate(found["candidates"])
        if (each["confirmed"] and at < MAX_DETAILED) or at in examples or each["goes_with"]
    ]
    page = "discovery/templates/discovery.html"
    write_page(stage, page, found=found, examples=examples, detailed=detailed, say=sentences)
