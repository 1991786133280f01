"""Check the arguments of an audit or a repair, and turn them into aligned codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.randomness import stream
from shortcutlab.readers.containers import Encoded, as_matrix, encode, match_levels, to_array
from shortcutlab.stats.groups import group_numbers
from shortcutlab.stats.metrics import Codes, Floats, cross_entropy

MAX_LEVELS = 2_000
MAX_GROUPS = 200_000
_MAX_FRACTIONS = 20  # More distinct non-whole numbers than this are a measurement, not labels.
# Only among more classes, and with fewer rows, is it no surprise that a label is never predicted.
_FEW_CLASSES = _FEW_ROWS = 10


class Attribute(NamedTuple):
    name: str
    codes: Codes
    levels: NDArray[Any]


@dataclass(frozen=True)
class EncodedRows:
    """A user's rows as codes. A prediction of −1 is a class that no row has as its label."""

    y: Codes
    classes: NDArray[Any]
    attributes: list[Attribute]
    predictions: Codes | None = None
    losses: Floats | None = None
    embeddings: Floats | None = None

    def cells(self, attribute: Attribute | None) -> Codes:
        """Return each row's group, or its class if there is no attribute."""
        if attribute is None:
            return self.y
        return group_numbers(self.y, attribute.codes, len(attribute.levels))

    def canonical_order(self) -> Codes:
        """Return an order that follows from the rows' content, for splits to be drawn in."""
        assert self.embeddings is not None
        direction = stream(0, "row order").normal(size=self.embeddings.shape[1])
        ties = [each.codes for each in self.attributes]
        ties += [] if self.predictions is None else [self.predictions]
        return np.lexsort([*ties[::-1], np.einsum("ij,j->i", self.embeddings, direction), self.y])


def read_rows(
    y: Any, attribute: Any, predictions: Any, embeddings: Any, classes: Any = None
) -> EncodedRows:
    if y is None:
        raise InputError("y is missing. Give each row's true label.")
    labels = _categories(y, column_name(y, "y"))
    if len(labels.levels) < 2:
        raise InputError(
            f"Every label is {labels.levels.tolist()[0]!r}. Give rows of two or more classes."
        )
    count = len(labels.codes)
    attributes = _read_attributes(attribute)
    for each in attributes:
        check_length(each.name, len(each.codes), count)
        _check_groups(each, labels.levels)
    if embeddings is not None:
        embeddings = as_matrix(embeddings, name="embeddings")
        check_length("embeddings", len(embeddings), count)
    losses = None
    if predictions is not None:
        predictions, losses = _read_predictions(predictions, labels, classes)
    return EncodedRows(labels.codes, labels.levels, attributes, predictions, losses, embeddings)


def check_length(name: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise InputError(
            f"There are {wanted:,} labels but {found:,} rows of {name}. "
            "Give one for each label, in the same order."
        )


def column_name(values: Any, default: str) -> str:
    name = values.name if isinstance(values, pd.Series) else None
    return name if isinstance(name, str) else default


def named_columns(attribute: Any) -> dict[str, Any]:
    """Return one attribute, or a mapping, a DataFrame or a matrix of several, by name."""
    if attribute is None:
        return {}
    if isinstance(attribute, Mapping | pd.DataFrame):
        columns = {str(name): column for name, column in attribute.items()}
        if len(columns) != len(attribute.keys()) or not columns:
            raise InputError("attribute must have one or more columns, each with its own name.")
        return columns
    array = to_array(attribute, name="attribute")
    if array.ndim == 2 and 1 < array.shape[1] <= len(array):
        return {f"attribute {index}": column for index, column in enumerate(array.T)}
    return {column_name(attribute, "attribute"): array}


def cross(attributes: list[Attribute], classes: NDArray[Any]) -> Attribute:
    """Return one attribute whose values are the combinations that occur."""
    if len(attributes) == 1:
        return attributes[0]
    codes = np.zeros(len(attributes[0].codes), np.intp)
    for each in attributes:
        joint = group_numbers(codes, each.codes, len(each.levels))
        _, first, codes = np.unique(joint, return_index=True, return_inverse=True)
    levels = [" × ".join(str(each.levels[each.codes[row]]) for each in attributes) for row in first]
    name = " × ".join(each.name for each in attributes)
    crossed = Attribute(name, codes, np.array(levels, dtype=object))
    _check_groups(crossed, classes)
    return crossed


def output_columns(levels: NDArray[Any], outputs: int, classes: Any = None) -> Codes:
    """Return which of a model's ``outputs`` stands for each label."""
    if classes is not None:
        named = encode(classes, name="classes")
        if not len(named.levels) == len(named.codes) == outputs:
            raise InputError(f"classes must name each of the model's {outputs:,} outputs once.")
        columns = match_levels(levels, named.levels[named.codes])
        if (columns < 0).any():
            raise InputError(f"classes lacks the label {levels[columns < 0].tolist()[0]!r}.")
        return columns
    if len(levels) == outputs:
        columns = match_levels(levels, np.arange(outputs))  # As text, "10" sorts before "2".
        return columns if len(set(columns.tolist()) - {-1}) == outputs else np.arange(outputs)
    columns = match_levels(levels, np.arange(outputs))
    if (columns < 0).any():
        raise InputError(
            f"The model has {outputs:,} outputs, and the labels are {_some(levels)}. "
            "Say which label each output stands for with classes=[...]."
        )
    return columns


def plain(level: Any) -> Any:
    """Return a label as JSON can hold it: a number, a truth value or else its text."""
    if isinstance(level, np.number | np.bool_ | np.str_):
        level = level.item()
    return level if isinstance(level, int | float | str) else str(level)


def _categories(values: Any, name: str) -> Encoded:
    encoded = encode(values, name=name)
    found = len(encoded.levels)
    if found > MAX_LEVELS or _fractions(encoded.levels) > _MAX_FRACTIONS:
        limit = f" The limit is {MAX_LEVELS:,} values." if found > MAX_LEVELS else ""
        raise InputError(
            f"{name} has {found:,} different values, so it looks like a measurement or an id. "
            f"Sort it into a few bins first.{limit}"
        )
    return encoded


def _fractions(levels: NDArray[Any]) -> int:
    return int((levels != levels.round()).sum()) if levels.dtype.kind == "f" else 0


def _read_attributes(attribute: Any) -> list[Attribute]:
    attributes = []
    for name, column in named_columns(attribute).items():
        codes, levels = _categories(column, name)
        if len(levels) < 2:
            raise InputError(
                f"{name} is {levels.tolist()[0]!r} in every row, so there is nothing to compare. "
                "Add rows with another value."
            )
        attributes.append(Attribute(name, codes, levels))
    return attributes


def _check_groups(attribute: Attribute, classes: NDArray[Any]) -> None:
    groups = len(classes) * len(attribute.levels)
    if groups > MAX_GROUPS:
        raise InputError(
            f"The labels and {attribute.name} make {groups:,} groups, past the limit of "
            f"{MAX_GROUPS:,}. Merge some values."
        )


def _read_predictions(values: Any, labels: Encoded, classes: Any) -> tuple[Codes, Floats | None]:
    """Read predicted labels, or a score for each class, which also gives each row's loss."""
    name = column_name(values, "predictions")
    array = to_array(values, name=name)
    check_length(name, len(array), len(labels.codes))
    if array.ndim != 2 or array.shape[1] == 1:
        return _match_predictions(encode(array, name=name), labels, name), None
    scores = as_matrix(array, name=name)
    if classes is None and isinstance(values, pd.DataFrame):
        named = np.asarray(values.columns, dtype=object)
        if values.columns.is_unique and (match_levels(labels.levels, named) >= 0).all():
            classes = named
    columns = output_columns(labels.levels, scores.shape[1], classes)
    if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-2):
        scores = np.log(scores.clip(1e-30))
    label_of = np.full(scores.shape[1], -1)
    label_of[columns] = np.arange(len(columns))
    return label_of[scores.argmax(axis=1)], cross_entropy(scores, columns[labels.codes])


def _match_predictions(predicted: Encoded, labels: Encoded, name: str) -> Codes:
    classes = labels.levels
    if _fractions(predicted.levels) > _fractions(classes):
        raise InputError(
            f"{name} holds scores such as {predicted.levels[len(predicted.levels) // 2]:g}, not "
            "labels. Apply the model's threshold first, or in Python give a column for each class."
        )
    matches = match_levels(predicted.levels, classes)[predicted.codes]
    if _spelled_otherwise(matches, np.bincount(labels.codes)):
        raise InputError(
            f"{name} has the values {_some(predicted.levels)}, but the labels are "
            f"{_some(classes)}. Write both in the same way."
        )
    return matches


def _spelled_otherwise(predictions: Codes, class_sizes: Codes) -> bool:
    """A model may know classes that the rows lack, but it mostly predicts those that they have."""
    known = predictions[predictions >= 0]
    if len(known) == len(predictions):
        return False
    unpredicted = np.bincount(known, minlength=len(class_sizes)) == 0
    if len(class_sizes) > _FEW_CLASSES:
        unpredicted &= class_sizes >= _FEW_ROWS
    return bool(unpredicted.any()) or 2 * len(known) < len(predictions)


def _some(levels: NDArray[Any]) -> str:
    shown = ", ".join(repr(plain(level)) for level in levels[:6])
    return shown + (f" and {len(levels) - 6:,} more" if len(levels) > 6 else "")
