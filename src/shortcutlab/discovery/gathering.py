"""Gather all that can be read of each row: from the model's data, and from the user's inputs."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError
from shortcutlab._core.text import first_few
from shortcutlab.auditing.edits.inputs import row_inputs
from shortcutlab.auditing.edits.pixels import is_image
from shortcutlab.auditing.inputs import EncodedRows, check_length
from shortcutlab.discovery.inputs import Inputs
from shortcutlab.discovery.reading import UNREAD, read_inputs
from shortcutlab.discovery.restating import leaks, own_outputs
from shortcutlab.learners.adapters import Adapter, ModelPass


class LazyRows(Sequence[Any]):
    """Inputs that are read only when they are asked for."""

    def __init__(self, get: Callable[[int], Any], count: int) -> None:
        self._get, self._numbers = get, range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, row: Any) -> Any:
        numbers = self._numbers[row]
        return list(map(self._get, numbers)) if isinstance(row, slice) else self._get(numbers)


def without_labels(inputs: Any) -> Any:
    """Return the inputs alone of a PyTorch dataset whose items also hold a label."""
    is_dataset = hasattr(inputs, "__getitem__") and hasattr(inputs, "__len__")
    if (
        not is_dataset
        or isinstance(inputs, str | os.PathLike | Mapping)
        or hasattr(inputs, "shape")
    ):
        return inputs
    first = inputs[0] if len(inputs) else None
    if isinstance(first, tuple | list) and len(first) > 1 and not isinstance(first[1], str):
        is_nested = getattr(first[0], "ndim", 0) or hasattr(first[0], "getbands")
        return LazyRows(lambda row: inputs[row][0], len(inputs)) if is_nested else inputs
    return inputs


def gather(
    given: Any,
    rows: EncodedRows,
    passed: tuple[Adapter, ModelPass] | None,
    without: Sequence[pd.Series],
) -> tuple[Inputs, list[str]]:
    """Return the ``given`` inputs together with the model's, and warnings about them.

    Columns that are in ``without`` are left out.
    """
    inputs, warnings = Inputs(0), list[str]()
    if given is not None:
        inputs = read_inputs(rows.align(given, "inputs"), without=without)
        check_length("inputs", inputs.rows, len(rows.y))
        if restated := own_outputs(inputs.table, rows):
            inputs.table = inputs.table.drop(columns=restated)
            for name in restated:
                del inputs.kinds[name], inputs.cells[name]
            warnings.append(
                f"Not searched, since they restate the model's outputs: {', '.join(restated)}."
            )
    first_row = _first(inputs)
    if passed is not None:
        try:
            get = row_inputs(*passed).get
            own = read_inputs(_model_inputs(passed[1], get), without=without)
            first_row, inputs = get(0), own if given is None else _merged(inputs, own)
        except InputError as error:
            if given is None:
                advice = f"The model's inputs cannot be searched. {error} Give them as inputs."
                if rows.embeddings is None:
                    raise InputError(advice) from error
                warnings.append(advice)
    if leaked := leaks(inputs.table, rows):
        warnings.append(
            f"The label, or one class, can all but be read from: {first_few(leaked, 5)}. Few rows "
            "or none can show whether the model follows such a column, so the search may miss it. "
            "If the model can read it, check that it is no leak."
        )
    inputs.rows, inputs.embeddings = len(rows.y), rows.embeddings
    inputs.places = _places(inputs, first_row)
    return inputs, warnings


def _model_inputs(found: ModelPass, get: Callable[[int], Any]) -> Any:
    """Return a table that the model was given, or else each row's input."""
    if isinstance(found.data, pd.DataFrame):
        return found.data.reset_index(drop=True)
    if found.inputs is not None:
        return found.inputs
    if isinstance(first := get(0), Mapping) and "input_ids" in first:
        raise InputError("Its rows are tokenised already.")
    return LazyRows(get, len(found.outputs.logits))


def _merged(given: Inputs, model: Inputs) -> Inputs:
    """Add to the user's inputs those of the model's that they lack, by name or by content."""
    texts = {
        name: column
        for name, column in model.texts.items()
        if name not in given.texts and column not in given.texts.values()
    }
    images = {} if given.images else model.images
    table = model.table.drop(columns=given.table.columns, errors="ignore")
    added = {*texts, *images, *model.table}
    kinds = {name: kind for name, kind in model.kinds.items() if name in added or kind == UNREAD}
    return replace(
        given,
        texts=given.texts | texts,
        images=given.images | images,
        table=pd.concat([given.table, table], axis=1),
        kinds=kinds | given.kinds,
        notes=given.notes + model.notes,
        cells=given.cells | model.cells,  # An edit must set a cell as the model reads it.
    )


def _first(inputs: Inputs) -> Any:
    """Return the first row as a model would take it, were it given these inputs."""
    if isinstance(given := inputs.given, pd.DataFrame | Mapping):
        return dict.fromkeys(given)
    if inputs.images:
        return Path()
    if inputs.texts:
        return [texts[0] for texts in inputs.texts.values()]
    return np.zeros(inputs.table.shape[1])


def _places(inputs: Inputs, row: Any) -> dict[str, Any]:
    """Return `Inputs.places`, given the first row as the model takes it."""
    if isinstance(row, Mapping):
        keys = {str(key): key for key in row}
        fields = [name for name in (*inputs.texts, *inputs.images) if name in keys]
        return keys | {name: {"column": keys[name]} for name in fields}
    texts = [row] if isinstance(row, str) else row if isinstance(row, tuple | list) else []
    if texts and all(isinstance(each, str) for each in texts) and len(texts) <= 2:
        places: dict[str, Any] = {}
        for side, text in enumerate(texts):
            alike = (
                name for name, own in inputs.texts.items() if own[0] == text and name not in places
            )
            if name := next(alike, None):
                places[name] = {"side": side} if len(texts) == 2 else {}
        return places
    if is_image(row) or isinstance(row, os.PathLike):
        return {name: {} for name in list(inputs.images)[:1]}
    return {f"column {at}": at for at in range(len(row) if np.ndim(row) == 1 else 0)}
