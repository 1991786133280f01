"""The stored formats of an audit, a comparison and a repair."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shortcutlab._core.folders import Format, ResultFolder, page_files
from shortcutlab._core.storage import read_parquet, write_parquet
from shortcutlab._version import __version__

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = "examples.parquet"
COMPARISON = Format("comparison", 1, page_files("comparison"))
AUDIT = Format(
    "audit", 1, ("groups.csv", "suspects.csv", EXAMPLES, *page_files("groups", "correlations"))
)
INFERRED = "inferred.parquet"
REPAIR = Format("repair", 1, ("head.npz", INFERRED, *page_files("repair")))


def redraw(directory: Path, format: Format, draw: Callable[[Path, Path], None]) -> Path:
    """Replace a result's report by what ``draw(directory, stage)`` makes, and return its path."""
    # An audit and a repair may share a folder, and then the page may be the other's.
    folder = ResultFolder(directory, format, overwrite=True)
    with folder.updating() as stage:
        draw(folder.path, stage)
    return folder.report


def write_with_examples(
    stage: Path, format: Format, body: dict[str, Any], examples: "pd.DataFrame | None"
) -> None:
    """Write a result's document and, unless they are to be hidden, its example rows."""
    head = {"version": __version__, "shows_inputs": examples is not None}
    format.write_document(stage, head | body)
    if examples is not None:
        write_parquet(stage / EXAMPLES, examples)


def read_examples(directory: Path, document: dict[str, Any]) -> "pd.DataFrame | None":
    """Return the stored example rows, or None if they were hidden or their file was deleted."""
    path = directory / EXAMPLES
    return read_parquet(path) if document.get("shows_inputs") and path.exists() else None


def examples_for_page(
    directory: Path, document: dict[str, Any], by: str
) -> dict[int, list[dict[str, Any]]]:
    """Return the stored examples by their value in the column ``by``, with thumbnails as URIs."""
    if (table := read_examples(directory, document)) is None:
        return {}
    found: dict[int, list[dict[str, Any]]] = {}
    for example in table.astype(object).where(table.notna(), None).to_dict("records"):
        if example["image"]:
            example["image"] = "data:image/jpeg;base64," + b64encode(example["image"]).decode()
        found.setdefault(example[by], []).append(example)
    return found
