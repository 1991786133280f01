"""The chosen rows of a table, as the arguments of `audit` and its relatives."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.auditing.class_order import named_class
from shortcutlab.auditing.inputs import PARTIAL_ADVICE
from shortcutlab.cli.columns import Columns, is_pattern, split_condition
from shortcutlab.cli.output import note
from shortcutlab.discovery.reading import KINDS, TEXT
from shortcutlab.readers.cells import whole_if_possible
from shortcutlab.readers.containers import encode, match_levels
from shortcutlab.readers.embeddings import matrix_of_columns, read_embeddings, select_columns
from shortcutlab.readers.faults import split_key
from shortcutlab.readers.headers import fold
from shortcutlab.readers.listings import Listing
from shortcutlab.stats.metrics import Codes


@dataclass(frozen=True, eq=False)
class TableRows:
    """The rows of ``frame`` that ``chosen`` marks. Any image paths start at ``root``."""

    columns: Columns
    frame: pd.DataFrame
    chosen: NDArray[np.bool_]
    root: Path | None = None

    @property
    def numbers(self) -> Codes:
        """Each chosen row's number in the table."""
        return np.flatnonzero(self.chosen)

    def with_columns(self, **roles: Any) -> "TableRows":
        return replace(self, columns=replace(self.columns, **roles))

    def arrays(self) -> dict[str, Any]:
        """Return the arguments that describe the rows, whatever the model."""
        columns, names = self.columns, self.columns.attributes
        single = {"y": columns.label, "subjects": columns.subject, "edited_y": columns.edited_label}
        found: dict[str, Any] = {key: self._column(name) for key, name in single.items() if name}
        if columns.partial:
            found["partial_attribute"] = True
        if names and columns.partial:
            found["attribute"] = self.frame.loc[self.chosen, names].reset_index(drop=True)
        elif names:
            found["attribute"] = part_of(self.frame, self.chosen, names, PARTIAL_ADVICE)
        if columns.controls:
            found["controls"] = part_of(self.frame, self.chosen, columns.controls)
        return found

    def embeddings(self, source: str | None) -> Any:
        if source is None:
            return None
        matrix, label = read_embeddings(source, table=self.frame), self.columns.label.lower()
        if any(fnmatchcase(label, pattern.strip()) for pattern in source.lower().split(",")):
            raise InputError(f"The embeddings {source!r} include the label. Narrow the pattern.")
        return matrix if self.chosen.all() else matrix[self.chosen]

    def inputs(self) -> Any:
        """Return the texts as tuples, or the images' paths, or None."""
        columns, file = self.columns, split_key(self.columns.table)[0]
        if columns.image:
            listing = Listing(file.name, self.frame[self.chosen], file.parent, image=columns.image)
            return listing.paths(self.root or (file if columns.is_folder else None))
        if columns.text:
            texts = self.frame.loc[self.chosen, columns.text].fillna("")
            return list(texts.itertuples(index=False, name=None))
        return None

    def to_search(self, names: list[str]) -> pd.DataFrame:
        """Return these columns as the inputs of `discover`, with whole image paths."""
        table = self.frame.loc[self.chosen, names].reset_index(drop=True)
        if self.columns.image in names:
            table[self.columns.image] = self.inputs()
        table.attrs[KINDS] = dict.fromkeys(self.columns.text, TEXT)
        return table

    def outputs(self) -> dict[str, dict[str, Any]]:
        """Return the ``predictions`` and ``scores`` of each model, by its name: one, or two."""
        names = self.columns.predictions
        predictions = list(map(self._column, names))
        scores = list(map(self._scores, self.columns.scores))
        if not names and len(scores) == 2 and self._are_two_models(*scores):
            names = self.columns.scores
        if len(names) < 2:
            joined = pd.concat(scores, axis=1) if scores else None
            if joined is not None and not joined.columns.is_unique:
                raise InputError("--score names a column twice.")
            return {"model": {"predictions": next(iter(predictions), None), "scores": joined}}
        if len(names) > 2 or len(scores) not in (0, 2) or len(set(map(fold, names))) < 2:
            raise InputError(
                "Two models can be compared at a time, each with its own --prediction, its own "
                "--score, or both. Give a model's score columns together, as in --score 'old_*'."
            )
        return {
            name: {"predictions": predictions[at] if predictions else None}
            | {"scores": scores[at] if scores else None}
            for at, name in enumerate(names)
        }

    def _column(self, name: str) -> pd.Series:
        return part_of(self.frame, self.chosen, [name])[name]

    def _scores(self, given: str) -> pd.DataFrame:
        columns = self.columns
        names = select_columns(self.frame, given.split(",")) if is_pattern(given) else [given]
        named = {columns.label, *columns.attributes, *columns.predictions, columns.subject}
        if taken := named & set(names):
            raise InputError(f"--score {given!r} includes the column {taken.pop()!r}. Narrow it.")
        part = self.frame.loc[self.chosen, names]
        for name in names:
            if part[name].isna().any():
                encode(part[name], name=name, rows=self.numbers)  # Names the first gap.
        part = part.reset_index(drop=True)
        for name in names:
            if part[name].dtype.kind not in "biuf":
                never = part[name].astype(str).str.lower().isin(["-inf", "-infinity"])
                numbers = matrix_of_columns(part[[name]].mask(never, "0"), [name])
                if numbers.shape[1] > 1:  # A column of lists.
                    return pd.DataFrame(numbers)
                part[name] = np.where(never, -np.inf, numbers[:, 0])
        return part

    def _are_two_models(self, first: pd.DataFrame, second: pd.DataFrame) -> bool:
        """Two classes' scores are named for them or move apart; two models' move together."""
        if first.shape[1] > 1 or second.shape[1] > 1:
            return True
        label = self.columns.label
        levels = encode(self.frame[label][self.chosen], name=label).levels
        a, b = (each.iloc[:, 0] for each in (first, second))
        if {named_class(str(each.name), levels) for each in (a, b)} == {0, 1}:
            return False
        if np.allclose(a + b, 1, atol=1e-2):
            return False
        if a.nunique() == 1 or b.nunique() == 1 or a.rank().corr(b.rank()) > 0:
            return True
        note(
            f"Warning: {a.name} falls as {b.name} rises, so they were read as one model's scores "
            "for two classes, and not as two models."
        )
        return False


def select(frame: pd.DataFrame, condition: str | None) -> Any:
    """Mark the rows that meet ``COL=VALUE``, or ``COL=A,B`` for either."""
    if condition is None:
        return np.ones(len(frame), bool)
    name, text = split_condition(condition)
    codes, levels = encode(frame[name], name=name)
    values = [text] if text in levels.tolist() else text.split(",")
    found = match_levels(np.array(values, dtype=object), levels)
    if (found < 0).any():
        value = values[found.argmin()]
        raise InputError(f"No row has {name} = {value!r}. {suggest(value, levels)}")
    return np.isin(codes, found)


def part_of(frame: pd.DataFrame, chosen: Any, names: list[str], advice: str = "") -> pd.DataFrame:
    """Return some columns of the chosen rows. A gap among them is named by its row in the table."""
    if chosen.all():
        return frame[names]
    part = {}
    for name in names:
        rows = chosen.nonzero()[0]
        codes, levels = encode(frame[name][chosen], name=name, rows=rows, advice=advice)
        column = pd.Series(levels[codes])
        # Gaps in the other rows have made 1.0 of 1.
        part[name] = whole_if_possible(column) if column.dtype == float else column
    return pd.DataFrame(part)
