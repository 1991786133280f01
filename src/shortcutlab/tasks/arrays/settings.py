"""The ``[task]`` table for plain labelled data."""

import zipfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from shortcutlab._core.errors import InputError
from shortcutlab._core.storage import read_arrays
from shortcutlab.readers.faults import names_a_table
from shortcutlab.tasks.arrays.task import ArrayTask
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.images.planted import HELD_OUT_SHARE, VALIDATION_SHARE
from shortcutlab.tasks.images.sources import ImageSource
from shortcutlab.tasks.settings import BuiltInSettings, ImageData


class ArraySettings(BuiltInSettings):
    kind: Literal["labelled"] = "labelled"
    data: ImageData
    test_data: ImageData | None = None
    classes: list[int | str] | None = None
    size: int | None = Field(None, ge=1)
    label: str | None = None
    features: list[str] | None = Field(None, min_length=1)
    samples: int | None = Field(None, ge=2)
    evaluation_rows: int | None = Field(None, ge=2)
    held_out: float = Field(HELD_OUT_SHARE, gt=0, lt=1)
    validation: float = Field(VALIDATION_SHARE, ge=0, lt=1)
    standardise: bool = True

    def _make(self, seed: int) -> Task:
        shared = {"samples", "evaluation_rows", "held_out", "validation", "standardise"}
        options = self.model_dump(include=shared)
        path = Path(self.data)
        if self.label or names_a_table(path):
            self._refuse("a table", "classes", "size")
            train, test = self._tables()
        elif _holds_rows(path):
            self._refuse("rows of numbers", "classes", "size", "features")
            train, test = _pair(self.data), _pair(self.test_data) if self.test_data else None
        else:
            self._refuse("images", "features")
            source = ImageSource(self.data, self.classes, test_data=self.test_data, size=self.size)
            return ArrayTask(source, **options, seed=seed)
        return ArrayTask(train, test=test, **options, name=path.name, seed=seed)

    def _refuse(self, what: str, *keys: str) -> None:
        for key in keys:
            if getattr(self, key) is not None:
                raise InputError(f"task.{key} has no effect, as task.data holds {what}. Remove it.")

    def _tables(self) -> tuple[tuple[Any, Any], tuple[Any, Any] | None]:
        from shortcutlab.readers.embeddings import matrix_of_columns, select_columns
        from shortcutlab.readers.tables import read_table

        label = self.label or "label"
        table = read_table(self.data, wanted=[label])
        # In a table sorted by class, the row numbers that pandas saves would give the label away.
        unwanted = {label, "Unnamed: 0"}
        names = [n for n in select_columns(table, self.features or ["*"]) if n not in unwanted]
        if not names:
            raise InputError(f"{self.data} has no column of features beside {label!r}.")

        def pair(rows: Any) -> tuple[Any, Any]:
            columns = select_columns(rows, names)
            if gaps := [name for name in columns if rows[name].isna().any()]:
                raise InputError(
                    f"Column {gaps[0]!r} has empty cells. Fill them in, or leave the column out "
                    "with task.features."
                )
            return matrix_of_columns(rows, columns), rows[label]

        test = pair(read_table(self.test_data, wanted=[label])) if self.test_data else None
        return pair(table), test


def _holds_rows(path: Path) -> bool:
    """Tell from its header alone whether ``path`` is an NPZ file whose ``x`` is a matrix."""
    try:
        with zipfile.ZipFile(path) as archive:
            stored = {name.lower(): name for name in archive.namelist()}
            with archive.open(stored["x.npy"]) as member:
                np.lib.format.read_magic(member)
                return len(np.lib.format.read_array_header_1_0(member)[0]) == 2
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return False  # The image reader says what is wrong with it.


def _pair(path: str) -> tuple[Any, Any]:
    arrays = {name.lower(): array for name, array in read_arrays(Path(path)).items()}
    if not {"x", "y"} <= arrays.keys():
        raise InputError(f"{path} should hold 'x' and 'y', but holds: {', '.join(arrays)}.")
    return arrays["x"], arrays["y"]
