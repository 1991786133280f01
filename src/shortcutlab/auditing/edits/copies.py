"""Get a model's outputs on the edited copies of its rows: from an edit, or from the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.auditing import models
from shortcutlab.auditing.alignment import RowOrder
from shortcutlab.auditing.edits.base import as_function, describe
from shortcutlab.auditing.edits.inputs import refuse_streams, row_inputs
from shortcutlab.auditing.edits.running import changed_rows, run_edited
from shortcutlab.auditing.edits.tables import SetColumns, unseen_values
from shortcutlab.auditing.inputs import EncodedRows, check_length
from shortcutlab.auditing.outputs import plain
from shortcutlab.learners.adapters import Adapter, ModelPass
from shortcutlab.learners.base import Outputs
from shortcutlab.readers.containers import encode, match_levels
from shortcutlab.stats.groups import cell_means
from shortcutlab.stats.metrics import Codes, Floats

_MIN_CHECKED, _MAX_CHECKED, _CLEAR = 50, 5_000, 3.0


class Copies(NamedTuple):
    """One edited copy of each row, in the rows' order."""

    outputs: Outputs
    changed: NDArray[np.bool_]
    y: Codes
    description: str | None = None  # Of the edit. The user's own rows have none.


def check_edits(model: Any, data: Any, edit: Any, edited: Any, edited_y: Any) -> None:
    """Refuse arguments that do not go together, before a long pass over the data."""
    if edit is not None and edited is not None:
        raise InputError("Give an edit, or the rows that are edited already, not both.")
    if edited_y is not None and edited is None:
        raise InputError("edited_y labels the rows of edited, so it has no effect without them.")
    if edited is not None and is_edit(edited):
        raise InputError("edited is for rows that are edited already. Give a function as edit=.")
    if isinstance(edited, str):
        raise InputError(f"edited must hold the edited rows, as in edited=table[{edited!r:.40}].")
    if edit is not None and model is None:
        raise InputError(
            "An edit needs a model to run on the edited rows. Without one, edit them yourself, and "
            "give the model's outputs for them as edited=."
        )
    if edit is not None:
        for each in several(edit):
            as_function(each)
        refuse_streams(data)


def several(edit: Any) -> list[Any]:
    return list(edit) if isinstance(edit, list | tuple) and edit else [edit]


def is_edit(value: Any) -> bool:
    return callable(value) or (hasattr(value, "edit") and not isinstance(value, pd.DataFrame))


@dataclass(frozen=True)
class Originals:
    """The rows before any edit. ``y`` is the argument as the user gave it."""

    rows: EncodedRows
    y: Any
    network: Adapter | None = None
    found: ModelPass | None = None

    def edited_by(self, edit: Any, *, embeddings: bool = False) -> Copies:
        assert self.network is not None
        assert self.found is not None
        outputs, changed = run_edited(self.network, self.found, edit, embeddings=embeddings)
        if not changed.any():
            raise InputError(
                f"The edit ({describe(edit)}) changed none of the {len(changed):,} rows. Give rows "
                "that have the cue, or an edit that adds it."
            )
        if isinstance(function := as_function(edit), SetColumns):
            inputs = map(row_inputs(self.network, self.found).get, range(len(changed)))
            self.rows.warnings.extend(unseen_values(function, inputs))
        return Copies(outputs, changed, self.rows.y, describe(edit))

    def run_on(self, edited: Any, edited_y: Any, name: str = "edited") -> Copies:
        """Run the model on a second data set. Its labels are found as those of the first were."""
        assert self.network is not None
        assert self.found is not None
        edited, count = self.aligned(edited, name), len(self.rows.y)
        if isinstance(edited, pd.DataFrame | pd.Series | np.ndarray):
            check_length(name, len(edited), count)
        columns = edited if isinstance(edited, pd.DataFrame | Mapping) else ()
        columns = getattr(edited, "column_names", columns)
        label = self.y.name if isinstance(self.y, pd.Series) else self.y
        if edited_y is None and isinstance(label, str) and label in columns:
            edited_y = label
        # Labels beside the data also tell a pair of texts from a text with its label.
        are_pairs = self.found.inputs is not None and isinstance(self.found.inputs[0], tuple)
        are_pairs = are_pairs and isinstance(edited, list) and all(map(_is_pair, edited))
        given = None if self.y is None and not are_pairs else self.rows.classes[self.rows.y]
        column = edited_y if isinstance(edited_y, str) else None
        second = models.run_again(self.network, edited, column or given)
        check_length(name, len(second.outputs.logits), count)
        if column or (edited_y is None and given is None):
            edited_y = None if second.y is None else encode(second.y, name=name)
            edited_y = None if edited_y is None else edited_y.levels[edited_y.codes]
        changed = changed_rows(self.network, self.found, second)
        if not changed.any():
            raise InputError(f"The rows of {name} are the same as those of data. Edit them first.")
        return Copies(second.outputs, changed, self.labels(edited_y))

    def labels(self, edited_y: Any) -> Codes:
        """Return the edited rows' labels as codes. Unless given, they are the originals'."""
        if edited_y is None:
            return self.rows.y
        codes, levels = encode(self.aligned(edited_y, "edited_y"), name="edited_y")
        check_length("edited_y", len(codes), len(self.rows.y))
        known = match_levels(levels, self.rows.classes)
        if (known < 0).any():
            raise InputError(
                f"An edited row has the label {plain(levels[known.argmin()])!r}, which no original "
                "has. Write both in the same way, and give originals of every class."
            )
        return np.asarray(known[codes])

    def aligned(self, values: Any, name: str) -> Any:
        """Pair rows by their ids if they share any with the originals, and else by position."""
        own = (self.y, None if self.found is None else self.found.data)
        first = next((each for each in own if isinstance(each, pd.Series | pd.DataFrame)), None)
        if first is None or not isinstance(values, pd.Series | pd.DataFrame):
            return self.rows.align(values, name)
        if not values.index.isin(first.index).any():
            return values
        order = RowOrder(first, self.rows.y)
        values = order.align(values, name)
        self.rows.warnings.extend(order.warnings)
        return values


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and all(isinstance(part, str) for part in item)


def pairing_warnings(y: Codes, before: Floats | None, after: Floats | None) -> list[str]:
    """Warn if rows are no more like their copies than like other copies of their label.

    ``before`` and ``after`` are their embeddings, or else the ranks of their probabilities.
    """
    if before is None or after is None or len(y) < _MIN_CHECKED:
        return []
    rows = slice(None, None, -(-len(y) // _MAX_CHECKED))
    old, new = (x[rows] - cell_means(x[rows], y[rows]) for x in (before, after))
    lengths = np.linalg.norm(old, axis=1) * np.linalg.norm(new, axis=1)
    cosines = np.einsum("ij,ij->i", old, new) / lengths.clip(1e-30)
    if abs(cosines.mean()) >= _CLEAR * cosines.std() / np.sqrt(len(cosines)):
        return []
    return [
        "The edited rows are no more like their originals than like other rows, so they may be in "
        "another order. Row i of edited must be the copy of row i."
    ]
