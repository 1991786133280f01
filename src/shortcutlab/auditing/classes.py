"""Match a user's labels to the labels that a model states for its outputs."""

import logging
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.text import first_few
from shortcutlab.readers.containers import encode, match_levels, to_array
from shortcutlab.stats.metrics import Codes

_SHOWN = 6

log = logging.getLogger(__name__)


def match_classes(
    stated: Sequence[Any],
    y: Any,
    *,
    by_number: bool,
    by_sorting: bool = False,
    names: Sequence[str] | None = None,
) -> list[Any]:
    """Return the label of each output, spelled as in ``y`` if it occurs there.

    Args:
        stated: The model's own label for each output, or None for one that has none.
        by_number: Whether the label k may stand for output k, as it does when such models train.
        by_sorting: Whether the sorted labels may, with a warning, as for any PyTorch module.
        names: What the numbers in ``y`` stand for, if the data says.
    """
    levels, own = encode(y, name="y").levels, np.array(stated, dtype=object)
    numbers = match_levels(levels, np.arange(len(own)))
    spelled = levels
    if names is not None and (known := match_levels(levels, np.arange(len(names)))).min() >= 0:
        spelled = np.array(names, dtype=object)[known]
    columns = _by_name(spelled, own)
    if not _is_one_to_one(columns) and spelled is not levels:
        columns = _by_name(levels, own)
    if not _is_one_to_one(columns):
        columns = numbers if _is_one_to_one(numbers) else np.arange(len(levels))
        fits = own[0] is None or _may_be_output_numbers(spelled, columns, own)
        if by_number and fits and _is_one_to_one(numbers) and own[0] is not None:
            if not _are_unnamed(own):
                pairs = _pairs(levels, own[columns])
                log.info("The labels are read as the numbers of the model's outputs: %s.", pairs)
        elif by_sorting and fits and len(levels) == len(own):
            _warn_of_sorting(levels, own[columns])
        else:
            raise _unknown(spelled, own)
    classes: list[Any] = [f"{name} (output {k})" for k, name in enumerate(own)]
    for label, column in zip(levels.tolist(), columns, strict=True):
        classes[column] = label
    return classes


def names_every_label(stated: Sequence[Any], labels: NDArray[Any]) -> bool:
    return _is_one_to_one(_by_name(labels, np.array(stated, dtype=object)))


def warn_if_reordered(stated: Sequence[Any], classes: Any) -> None:
    """Warn if ``classes`` gives one of the model's own labels to another of its outputs."""
    given, own = to_array(classes, name="classes").ravel(), np.array(stated, dtype=object)
    for output, column in enumerate(_by_name(given, own)):
        if column not in (-1, output) and output < len(own):
            warnings.warn(
                f"classes calls output {output} {given.tolist()[output]!r}, but the model calls it "
                f"{own[output]!r}. The results follow classes; the model keeps its own labels.",
                stacklevel=6,
            )
            return


def _warn_of_sorting(labels: NDArray[Any], names: NDArray[Any]) -> None:
    reading = (
        f"its one output is read as the logit of {labels[1]}"
        if names[0] is None
        else f"they are read in sorted order: {_pairs(labels, names)}"
    )
    warnings.warn(
        f"The model does not name these labels, so {reading}. State the label of each output with "
        "classes=[...].",
        stacklevel=7,
    )


def _pairs(labels: NDArray[Any], names: NDArray[Any]) -> str:
    return first_few([f"{k} is {name}" for k, name in zip(labels, names, strict=True)], _SHOWN)


def _by_name(labels: NDArray[Any], own: NDArray[Any]) -> Codes:
    columns = match_levels(labels, own)
    repeated = match_levels(own, own)  # A name that several outputs share settles nothing.
    return np.where(np.isin(columns, repeated[repeated != np.arange(len(own))]), -1, columns)


def _is_one_to_one(columns: Codes) -> bool:
    return bool(columns.min() >= 0) and len(set(columns.tolist())) == len(columns)


def _are_unnamed(own: NDArray[Any]) -> bool:
    return all(name == f"LABEL_{k}" for k, name in enumerate(own))


def _may_be_output_numbers(labels: NDArray[Any], numbers: Codes, own: NDArray[Any]) -> bool:
    """Tell whether nothing speaks against reading each label as the number of an output."""
    if _are_unnamed(own):
        return True
    named = match_levels(labels, own)
    if ((named >= 0) & (named != numbers)).any():
        return False
    names = [str(name).casefold() for name in own]
    if numbers.min() > 0 and all(re.search(r"\d", name) for name in names):
        return False  # Ratings from 1 to 4 are not the outputs 1 to 4 of "1 star" to "5 stars".
    for label, number in zip(labels.tolist(), numbers, strict=True):
        word = str(label).casefold()
        alike = [
            k for k, name in enumerate(names) if name.startswith(word) or word.startswith(name)
        ]
        if word.isalpha() and alike and number not in alike:  # As "pos" is like "POSITIVE".
            return False
    return True


def _unknown(labels: NDArray[Any], own: NDArray[Any]) -> InputError:
    given, stated = (first_few(list(map(repr, each.tolist())), _SHOWN) for each in (labels, own))
    if own[0] is None:
        return InputError(
            "The model has one output, as a regression model has, and those cannot be audited or "
            "repaired. If it is the logit of a class, give the other class and then that one, as "
            f"classes=[...] or --classes. The labels are {given}."
        )
    return InputError(
        f"The labels are {given}, but the model calls its outputs {stated}. "
        "Give the label of each output, in the model's order, as classes=[...] or --classes."
    )
