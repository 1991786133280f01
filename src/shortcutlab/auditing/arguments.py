"""What the arguments of `audit`, `repair` and `Tracker` accept."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from shortcutlab.learners.adapters import Layer

Column: TypeAlias = ArrayLike | Sequence[object]
"""A value of any type for each row: a list, a NumPy array, a pandas Series or a tensor."""
Matrix: TypeAlias = ArrayLike | pd.DataFrame
"""Numbers of shape (rows, columns): nested lists, a NumPy array, a DataFrame or a tensor."""
Attributes: TypeAlias = Column | Mapping[str, Column] | pd.DataFrame
"""One attribute, or several by name."""
Predictions: TypeAlias = Column | Matrix
"""Predicted labels, or logits or probabilities with a column for each class."""
TrainingGroups: TypeAlias = tuple[Column, Attributes] | Mapping[tuple[Any, Any], float]
"""The training set's ``(y, attribute)``, or ``{(label, value): count}``."""


class LinearClassifier(Protocol):
    """A fitted linear model of scikit-learn."""

    coef_: Any
    intercept_: Any


LastLayer: TypeAlias = Layer | tuple[Matrix, Column | None] | LinearClassifier
"""A linear layer, its name in a model, its ``(weight, bias)``, or a linear classifier."""
