"""Take the labels and attributes out of a table that also holds a model's inputs."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.auditing.alignment import RowOrder
from shortcutlab.learners.adapters import LABEL_KEYS, is_instance
from shortcutlab.readers.containers import encode


class SplitData(NamedTuple):
    inputs: Any
    y: Any
    attribute: Any
    label_names: Sequence[str] | None = None  # What a dataset says its numbers stand for.


def split_data(
    data: Any,
    y: Any,
    attribute: Any,
    *,
    features: Collection[str] = (),
    others: Mapping[str, Any] | None = None,
) -> SplitData:
    """Look up ``y`` and ``attribute`` where they name columns, and leave those out of the inputs.

    ``features`` are columns that the model reads in any case. ``others`` are the further
    arguments with a value for each row, whose indexes must fit too.
    """
    # Many projects have a module of their own called datasets, so the inner names are used.
    if is_instance(data, "datasets.dataset_dict", "DatasetDict"):
        raise InputError(f"data holds several splits. Choose one, as in data[{list(data)[-1]!r}].")
    if is_instance(data, "datasets.arrow_dataset", "Dataset"):
        return _split_dataset(data, y, attribute)
    if isinstance(data, pd.DataFrame | pd.Series) and not isinstance(y, str | None):
        data = _in_order(data, y, {"attribute": attribute, **(others or {})})
    if not isinstance(data, pd.DataFrame | Mapping):
        if isinstance(y, str) or isinstance(attribute, str):
            raise InputError("y and attribute can name columns only if data is a table.")
        return SplitData(data, y, attribute)
    label, attributes = _named(y, list(data)), _named(attribute, list(data))
    y = data[label[0]] if label else y
    attribute = {name: data[name] for name in attributes} or attribute
    rest = [name for name in data if name in features or name not in (*label, *attributes)]
    if isinstance(data, Mapping):
        return SplitData({name: data[name] for name in rest}, y, attribute)
    return SplitData(data[rest] if label or attributes else data, y, attribute)


def _split_dataset(data: Any, y: Any, attribute: Any) -> SplitData:
    columns, plain = data.column_names, data.with_format(None)
    is_transformed = data.format["type"] == "custom"  # Its items may be other than its columns.
    if y is None and not is_transformed:
        y = next((name for name in LABEL_KEYS if name in columns), None)
    label, attributes = _named(y, columns), _named(attribute, columns)
    names = getattr(data.features[label[0]], "names", None) if label else None
    y = plain[label[0]][:] if label else y
    attribute = {name: _values(plain, name) for name in attributes} or attribute
    if not is_transformed:
        data = data.remove_columns(list({*label, *attributes}))
        if not data.column_names:
            raise InputError("data has no column left for the model to read.")
        if data.format["type"] is None and all(
            hasattr(feature, "feature") for feature in data.features.values()
        ):
            data = data.with_format("numpy")  # A loader would transpose lists of numbers.
    return SplitData(data, y, attribute, names)


def _values(data: Any, name: str) -> list[Any]:
    values, names = data[name][:], getattr(data.features[name], "names", None)
    if names is None:
        return list(values)
    return [None if value is None or value < 0 else names[value] for value in values]


def _named(value: Any, columns: list[Any]) -> list[str]:
    """Return the columns that an argument names, or none if it holds the values themselves."""
    if isinstance(value, str):
        if value not in columns:
            raise InputError(f"data has no column {value!r}. {suggest(value, columns)}")
        return [value]
    is_list = isinstance(value, list | tuple) and len(value) <= len(columns)
    return (
        list(value) if is_list and all(isinstance(v, str) and v in columns for v in value) else []
    )


def _in_order(data: Any, y: Any, others: Mapping[str, Any]) -> Any:
    """Pair rows with their labels by index, as the other arguments are."""
    if np.ndim(y) != 1:
        return data
    order = RowOrder(y, encode(y, name="y").codes)
    data = order.align(data, "data")
    for sentence in order.warnings:
        warnings.warn(sentence, stacklevel=6)
    if not isinstance(y, pd.Series):  # Then the index of data is the one that others must fit.
        order.align(others, "")
    return data
