"""A table that lists examples: image paths or texts, perhaps with labels and splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError, check_choice
from shortcutlab.readers.faults import existing, split_key
from shortcutlab.readers.headers import fold
from shortcutlab.readers.tables import read_table

SPLITS = ("train", "validation", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("0", "tr", "train", "training"), "train"),
    **dict.fromkeys(("1", "va", "val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("2", "te", "test", "testing"), "test"),
}


@dataclass(frozen=True, eq=False)
class Listing:
    """A table, and which of its columns hold the inputs.

    Attributes:
        name: What to call the data.
        table: One row an example. A benchmark's has the columns label, attribute and split.
        folder: Where the image paths start.
        image: The column of image paths, if the inputs are images.
        text: The column of texts, or the two of text pairs.
        overlapping: Columns of truth values, if the groups are each of them × the label.
    """

    name: str
    table: pd.DataFrame
    folder: Path
    image: str | None = None
    text: tuple[str, ...] = ()
    overlapping: tuple[str, ...] = ()

    def only(self, split: str) -> Self:
        """Return the rows of one split."""
        check_choice("split", split, SPLITS)
        if "split" not in self.table:
            raise InputError(f"{self.name} has no column 'split', so no split can be chosen.")
        rows = self.table[split_names(self.table["split"]) == split]
        if rows.empty:
            raise InputError(f"{self.name} has no {split} rows.")
        return replace(self, table=rows.reset_index(drop=True))

    def paths(self, root: str | Path | None = None) -> list[Path]:
        """Return the image files, all of which exist. ``root`` stands in for ``folder``."""
        listed, folder = (
            self._filled(str(self.image)),
            self.folder if root is None else existing(root),
        )
        paths = [folder / name.replace("\\", "/") for name in listed]
        if absent := [path for path in paths if not path.is_file()]:
            raise InputError(
                f"{len(absent):,} of the {len(paths):,} images that {self.name} lists are not "
                f"there, such as {absent[0]}. Name the folder where the paths start as `root`."
            )
        return paths

    def texts(self) -> list[tuple[str, ...]]:
        """Return each row's text, or pair of texts."""
        return list(zip(*map(self._filled, self.text), strict=True))

    def _filled(self, column: str) -> list[str]:
        refuse_gaps(self.table[column], column)
        return [str(cell) for cell in self.table[column].tolist()]


def list_table(
    path: Path, *, image: str | None, text: Sequence[str], wanted: Sequence[str] = ()
) -> Listing:
    """Read a user's table. A column called split, in any letter case, comes back as ``split``."""
    table = read_table(path, wanted=wanted, verbatim=[*text, *filter(None, [image])])
    splits = [name for name in table if fold(name) == "split"]
    if splits and "split" not in table:
        table["split"] = table[splits[0]]
    file = split_key(path)[0]
    return Listing(file.name, table, file.parent, image=image, text=tuple(text))


def refuse_gaps(column: pd.Series, name: str) -> None:
    if (gaps := np.flatnonzero(column.isna())).size:
        raise InputError(
            f"Column {name!r} is empty in {len(gaps):,} of {len(column):,} rows, first in row "
            f"{gaps[0]:,} (counting from 0). Fill those rows in, or remove them."
        )


def split_names(column: pd.Series) -> pd.Series:
    """Return train, validation or test for each code (0, 1, 2) or word in ``column``."""
    refuse_gaps(column, str(column.name))
    names = column.astype(str).str.strip().str.lower().map(_SPLIT_WORDS)
    if names.isna().any():
        raise InputError(
            f"Column {column.name!r} should hold train, validation and test, or 0, 1 and 2, "
            f"not {str(column[names.isna()].iloc[0])!r}."
        )
    return names


def named(column: pd.Series, codes: Sequence[object], names: Sequence[str]) -> pd.Series:
    """Replace each of ``codes`` by its name, and refuse any other value."""
    refuse_gaps(column, str(column.name))
    values = column.map(dict(zip(codes, names, strict=True)))
    if values.isna().any():
        raise InputError(
            f"Column {column.name!r} should hold only {', '.join(map(str, codes))}, "
            f"not {str(column[values.isna()].iloc[0])!r}."
        )
    return values
