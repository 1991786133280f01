"""Check the arguments of an audit or a repair, and turn them into aligned codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.randomness import stream
from shortcutlab.auditing.scores import read_scores
from shortcutlab.readers.containers import Encoded, as_matrix, encode, match_levels, to_array
from shortcutlab.stats.groups import group_numbers
from shortcutlab.stats.metrics import Codes, Floats

MAX_LEVELS = 2_000
MAX_GROUPS = 200_000
_MAX_FRACTIONS = 20  # More distinct non-whole numbers than this are a measurement, not labels.
# Only among more classes, and with fewer rows, is it no surprise that a label is never predicted.
_FEW_CLASSES = _FEW_ROWS = 10


class Attribute(NamedTuple):
    """A suspected shortcut. A code of −1 marks a row on which it is not labelled."""

    name: str
    codes: Codes
    levels: NDArray[Any]
    bins: Floats | None = None  # Of a measurement: the edges between its levels.


class Control(NamedTuple):
    """A legitimate feature to hold fixed: floats if it is numeric, and otherwise codes."""

    name: str
    values: NDArray[Any]
    is_numeric: bool


@dataclass(frozen=True)
class EncodedRows:
    """A user's rows as codes. A prediction of −1 is a class that no row has as its label."""

    y: Codes
    classes: NDArray[Any]
    attributes: list[Attribute]
    predictions: Codes | None = None
    losses: Floats | None = None
    embeddings: Floats | None = None
    scores: Floats | None = None  # Finite log-probabilities, with a column for each of `classes`.
    subjects: Codes | None = None
    controls: list[Control] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    suspect_order: str | None = None  # Says so, if the classes seem to be in another order.
    columns: Codes | None = None  # The column of the given scores that stands for each class.

    def take(self, rows: NDArray[Any]) -> "EncodedRows":
        """Return the rows at these positions, or under this mask, with the same codes."""
        arrays: dict[str, Any] = {
            name: values[rows]
            for name in ("y", "predictions", "losses", "embeddings", "scores", "subjects")
            if (values := getattr(self, name)) is not None
        }
        return replace(
            self,
            attributes=[each._replace(codes=each.codes[rows]) for each in self.attributes],
            controls=[each._replace(values=each.values[rows]) for each in self.controls],
            **arrays,
        )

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
    y: Any,
    attribute: Any,
    predictions: Any,
    embeddings: Any,
    classes: Any = None,
    *,
    scores: Any = None,
    threshold: float | None = None,
    subjects: Any = None,
    controls: Any = None,
    partial: bool = False,
) -> EncodedRows:
    if y is None:
        raise InputError("y is missing. Give each row's true label.")
    labels = _categories(y, column_name(y, "y"))
    if len(labels.levels) < 2:
        raise InputError(
            f"Every label is {labels.levels.tolist()[0]!r}. Give rows of two or more classes."
        )
    count = len(labels.codes)
    attributes = _read_attributes(attribute, partial)
    for each in attributes:
        check_length(each.name, len(each.codes), count)
        _check_groups(each, labels.levels)
    if embeddings is not None:
        embeddings = as_matrix(embeddings, name="embeddings")
        check_length("embeddings", len(embeddings), count)
    if subjects is not None:
        subjects = encode(subjects, name=column_name(subjects, "subjects")).codes
        check_length("subjects", len(subjects), count)
    held = [_read_control(*each) for each in named_columns(controls, "control").items()]
    for control in held:
        check_length(control.name, len(control.values), count)
    return EncodedRows(
        labels.codes,
        labels.levels,
        attributes,
        embeddings=embeddings,
        subjects=subjects,
        controls=held,
        **_read_outputs(predictions, scores, threshold, labels, classes),
    )


def check_length(name: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise InputError(
            f"There are {wanted:,} labels but {found:,} rows of {name}. "
            "Give one for each label, in the same order."
        )


def column_name(values: Any, default: str) -> str:
    name = values.name if isinstance(values, pd.Series) else None
    return name if isinstance(name, str) else default


def named_columns(attribute: Any, kind: str = "attribute") -> dict[str, Any]:
    """Return one attribute, or a mapping, a DataFrame or a matrix of several, by name."""
    if attribute is None:
        return {}
    if isinstance(attribute, Mapping | pd.DataFrame):
        columns = {str(name): column for name, column in attribute.items()}
        if len(columns) != len(attribute.keys()) or not columns:
            raise InputError(f"{kind} must have one or more columns, each with its own name.")
        return columns
    array = to_array(attribute, name=kind)
    if array.ndim == 2 and 1 < array.shape[1] <= len(array):
        return {f"{kind} {index}": column for index, column in enumerate(array.T)}
    return {column_name(attribute, kind): attribute if isinstance(attribute, pd.Series) else array}


def cross(attributes: list[Attribute], classes: NDArray[Any]) -> Attribute:
    """Return one attribute whose values are the combinations that occur."""
    if len(attributes) == 1:
        return attributes[0]
    known = np.flatnonzero(np.all([each.codes >= 0 for each in attributes], axis=0))
    if not len(known):
        raise InputError("No row has all the attributes labelled, so they cannot be crossed.")
    codes = np.full(len(attributes[0].codes), -1)
    codes[known] = 0
    for each in attributes:
        joint = group_numbers(codes[known], each.codes[known], len(each.levels))
        _, first, codes[known] = np.unique(joint, return_index=True, return_inverse=True)
    first = known[first]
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


def _read_control(name: str, column: Any) -> Control:
    codes, levels = encode(column, name=name)
    if levels.dtype.kind in "iuf" and getattr(column, "dtype", None) != "category":
        if not np.isfinite(levels).all():
            raise InputError(f"{name} holds an infinite value. Correct or remove that row.")
        return Control(name, levels.astype(float)[codes], True)
    return Control(name, _categories(column, name).codes, False)


def _labelled_part(column: Any, name: str) -> Encoded:
    array = to_array(column, name=name).reshape(-1)
    known = ~(pd.isna(array) | pd.Series(array).isin(["", "nan", "NaN", "<NA>"]).to_numpy())
    if not known.any():
        raise InputError(f"{name} is missing in every row. Label it on some of them.")
    found, codes = _categories(array[known], name), np.full(len(array), -1)
    codes[known] = found.codes
    return Encoded(codes, found.levels)


def _read_attributes(attribute: Any, partial: bool) -> list[Attribute]:
    attributes = []
    for name, column in named_columns(attribute).items():
        codes, levels = (_labelled_part if partial else _categories)(column, name)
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


def _read_outputs(
    predictions: Any, scores: Any, threshold: float | None, labels: Encoded, classes: Any
) -> dict[str, Any]:
    """Read predicted labels, scores or both, as fields of `EncodedRows`."""
    found: dict[str, Any] = {}
    name = column_name(scores, "scores")
    if predictions is not None:
        called = column_name(predictions, "predictions")
        array = to_array(predictions, name=called)
        check_length(called, len(array), len(labels.codes))
        if array.ndim != 2 or array.shape[1] == 1:
            found["predictions"] = _match_predictions(encode(array, name=called), labels, called)
        elif scores is not None:
            raise InputError("predictions has a column for each class, so leave scores out.")
        else:
            scores, name = predictions, called
    if threshold is not None and (scores is None or found):
        raise InputError("A threshold makes predictions from scores. Give it with scores alone.")
    if scores is None:
        return found
    array = to_array(scores, name=name)
    check_length(name, len(array), len(labels.codes))
    logs, chosen, warning = read_scores(array, threshold, name)
    if classes is None and isinstance(scores, pd.DataFrame):
        named = np.asarray(scores.columns, dtype=object)
        if scores.columns.is_unique and (match_levels(labels.levels, named) >= 0).all():
            classes = named
    columns = output_columns(labels.levels, logs.shape[1], classes)
    if not found:
        if chosen is None:
            raise InputError(f"{name} is neither a probability nor a logit. Give a threshold.")
        label_of = np.full(logs.shape[1], -1)
        label_of[columns] = np.arange(len(columns))
        found |= {"predictions": label_of[chosen], "warnings": [warning] if warning else []}
    losses = -logs[np.arange(len(logs)), columns[labels.codes]]
    return found | {"scores": logs[:, columns], "losses": losses, "columns": columns}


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
