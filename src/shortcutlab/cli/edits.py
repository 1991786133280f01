"""What ``--edit`` and ``--edited`` add to intervene and repair."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli import candidates, models

if TYPE_CHECKING:
    from shortcutlab.cli.columns import Columns
    from shortcutlab.cli.rows import TableRows

EDIT_HELP = (
    "remove=WORDS, insert=WORDS, a discovered candidate as DIR:N, or your own function of one "
    "input as module:name."
)
EditedLabel = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Column of the edited rows' labels, if they differ."),
]


def read_edit(text: str) -> Any:
    """Return what ``remove=WORDS``, ``insert=WORDS``, ``DIR:N`` or ``module:name`` stands for."""
    from shortcutlab._core import plugins
    from shortcutlab.auditing.edits.base import as_function
    from shortcutlab.edits import InsertWords, RemoveWords

    verb, equals, words = text.partition("=")
    if equals and verb in ("remove", "insert"):
        return (RemoveWords if verb == "remove" else InsertWords)(words)
    if text.rpartition(":")[2].isdecimal():
        candidate = candidates.load([text], None)[0].candidate
        if candidate.edit is None:
            raise InputError(f"{candidate.name!r} has no edit. Give it as --candidate instead.")
        return candidate.edit
    if not plugins.split(text):
        raise InputError(f"{text!r} is no edit. Give {EDIT_HELP}")
    return as_function(plugins.resolve(text))


def with_edited(columns: "Columns", edited: list[str], label: str | None) -> "Columns":
    """Return the columns with those of the edited inputs and labels, for the table to be read."""
    wanted = 1 if columns.image else len(columns.text)
    if edited and wanted and len(edited) != wanted:
        raise InputError(
            "Give --edited once for each --text, or once for --image. For a text that stays as it "
            "is, name its own column again."
        )
    return replace(columns, edited=edited, edited_label=label)


def edited_inputs(rows: "TableRows") -> Any:
    """Return the edited texts or images, as ``--model`` reads them."""
    if not (edited := rows.columns.edited):
        return None
    moved = {"image": edited[0]} if rows.columns.image else {"text": edited}
    return models.inputs(rows.with_columns(**moved))
