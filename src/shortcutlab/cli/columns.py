"""Which column of a table holds what, as a command's flags say."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from shortcutlab._core.errors import InputError
from shortcutlab.readers.class_folders import list_class_folders
from shortcutlab.readers.headers import fold
from shortcutlab.readers.tables import read_table


@dataclass(frozen=True)
class Columns:
    """Which column of ``table`` holds what. ``scores`` may be patterns."""

    table: str
    label: str
    attributes: list[str] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    subject: str | None = None
    controls: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    image: str | None = None
    partial: bool = False
    is_folder: bool = False  # `table` holds a folder of images for each class.
    edited: list[str] = field(default_factory=list)  # Edited copies of `text` or `image`.
    edited_label: str | None = None

    def read(self, *conditions: str | None, texts: Sequence[str] = ()) -> pd.DataFrame:
        """Read the table, which must also have the columns of these ``COL=VALUE``.

        Any columns of ``texts`` that it has are read just as they are written.
        """
        wanted = [self.label, *self.attributes, *self.controls]
        if len(set(map(fold, wanted))) < len(wanted):
            raise InputError(
                "The label, each attribute and each control must be different columns."
            )
        if self.text and self.image:
            raise InputError("Give --text or --image, not both.")
        wanted += [*self.predictions, *filter(None, [self.subject, self.edited_label])]
        wanted += [name for name in self.scores if not is_pattern(name)]
        wanted += [split_condition(condition)[0] for condition in conditions if condition]
        verbatim = list(dict.fromkeys([*self.text, *filter(None, [self.image]), *self.edited]))
        if self.is_folder:
            return list_class_folders(Path(self.table).expanduser(), [*wanted, *verbatim])
        wanted = list(dict.fromkeys(wanted))
        table = read_table(self.table, wanted=wanted, verbatim=verbatim)
        if more := [name for name in texts if name in table and name not in (*verbatim, *wanted)]:
            return read_table(self.table, wanted=wanted, verbatim=[*verbatim, *more])
        return table


def is_pattern(text: str) -> bool:
    return bool(set(text) & set("*?,"))


def split_condition(condition: str) -> tuple[str, str]:
    name, equals, value = condition.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"Choose rows with COL=VALUE, as in split=test, not {condition!r}.")
    return name.strip(), value.strip()
