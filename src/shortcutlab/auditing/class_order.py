"""Find which class a column of scores stands for, and notice classes in the wrong order."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.text import first_few
from shortcutlab.auditing.binning import words
from shortcutlab.readers.containers import match_levels
from shortcutlab.stats.auc import auc_by_cell
from shortcutlab.stats.metrics import Codes, Floats

_ALPHA = 0.01
_FAR = 1.5  # A reordering must get this many times as many rows right.
_FAR_BELOW_AUC = 0.4
_SCORE_WORDS = frozenset({"p", "prob", "proba", "probability", "logit", "logp", "class"})
_NEGATIONS = frozenset({"not", "non", "no"})
_UNLABELLED = frozenset(
    "unlabelled unlabeled unknown unk none null missing na n/a ? - tbd 99 255 999".split()  # noqa: SIM905
)
_REMEDY = "Check the order of the classes (classes= states it), and that of the rows."


def named_columns_of(names: Sequence[Any], levels: NDArray[Any]) -> Codes | None:
    """Return the column of each label, if names such as ``prob_low`` say so.

    >>> named_columns_of(["P(low)", "P(very_high)"], np.array(["very high", "low"])).tolist()
    [1, 0]
    """
    whole = match_levels(levels, np.array(list(names), dtype=object))
    if _is_one_to_one(whole):
        return whole
    texts = [str(name) for name in names]
    labels = [_normalised(label) for label in levels.tolist()]
    front, back = _shared_start(texts), _shared_start([text[::-1] for text in texts])
    best = whole
    for start in range(front + 1):
        for end in range(back + 1):
            cores = [_normalised(text[start : len(text) - end]) for text in texts]
            found = match_levels(np.array(labels, dtype=object), np.array(cores, dtype=object))
            if _is_one_to_one(found):
                return found
            best = max(best, found, key=lambda columns: int((columns >= 0).sum()))
    known = best >= 0
    if not known.any() or not all(isinstance(label, str) for label in labels):
        return None
    if len(names) == len(levels) and (~known).sum() == 1 and _is_one_to_one(best[known]):
        best[~known] = np.setdiff1d(np.arange(len(names)), best)
        return best
    if (best[known] != np.flatnonzero(known)).any():
        raise InputError(
            f"Some columns of scores are named for labels, but none for {levels[~known][0]!r}. "
            "Name one column for each label, or state their order with classes=[...]."
        )
    return None


def named_class(name: str, levels: NDArray[Any]) -> int | None:
    """Return the class whose score a single column holds, if its name says so."""
    named = words(name)
    if all(isinstance(label, str) for label in levels.tolist()):
        found = {}
        for at, label in enumerate(levels.tolist()):
            own = words(label)
            if any(map(str.isalpha, own)) and f" {' '.join(own)} " in f" {' '.join(named)} ":
                found[at] = set(own)
        for at, longest in found.items():
            alone = all(other <= longest for other in found.values())
            if alone and not _NEGATIONS & (set(named) - longest):
                return at
    if len(named) == 2 and named[0] in _SCORE_WORDS:
        at = int(match_levels(np.array(named[1:], dtype=object), levels)[0])
        return at if at >= 0 else None
    return None


def _shared_start(texts: list[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _normalised(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        return "".join(words(value)) or value


def _is_one_to_one(columns: Codes) -> bool:
    return bool((columns >= 0).all()) and len(np.unique(columns)) == len(columns)


def may_mean_unlabelled(levels: NDArray[Any]) -> list[int]:
    """Return the positions of labels such as −1 and "unknown", beside two or more others."""
    texts = [str(label).strip().casefold().removesuffix(".0") for label in levels.tolist()]
    negative = [at for at, text in enumerate(texts) if text[:1] == "-" and text[1:].isdigit()]
    found = [
        at
        for at, text in enumerate(texts)
        if (text in _UNLABELLED and not (text.isdigit() and str(int(text) - 1) in texts))
        or negative == [at]
    ]
    return found if len(levels) - len(found) >= 2 else []


def suspect_order(
    y: Codes, predictions: Codes, scores: Floats | None, names: list[str]
) -> str | None:
    """Say so if some classes are recognised far below chance, and which reordering fits."""
    moves = _reordering(y, predictions, len(names))
    if moves:
        renamed = np.append(np.arange(len(names)), -1)
        renamed[list(moves)] = list(moves.values())
        among = np.isin(y, list(moves.values()))
        now, then = ((each == y)[among].mean() for each in (predictions, renamed[predictions]))
        shown = [f"{names[old]} as {names[new]}" for old, new in sorted(moves.items())]
        subject = "Accuracy" if len(moves) == len(names) else f"On {len(moves):,} classes, accuracy"
        chance = "far below chance" if now < 1 / len(moves) / 1.2 else "suspiciously low"
        return (
            f"{subject} is {now:.1%}, which is {chance}. It would be {then:.1%} on reading a "
            f"predicted {first_few(shown, 10)}. {_REMEDY}"
        )
    if scores is not None and len(names) == 2:
        area = auc_by_cell(scores[:, 1] - scores[:, 0], y == 1, np.zeros_like(y), 1).at(0)
        if area.high < _FAR_BELOW_AUC:
            return (
                f"The scores have an AUC of {area.value:.2f}, which is far below chance. It would "
                f"be {1 - area.value:.2f} with {names[0]} and {names[1]} swapped. {_REMEDY}"
            )
    return None


def _reordering(y: Codes, predictions: Codes, classes: int) -> dict[int, int]:
    """Return the label that each misplaced prediction seems to stand for."""
    known = predictions >= 0
    cells = y[known] * classes + predictions[known]
    counts = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    if (counts.diagonal() == counts.max(axis=1)).all() or counts.any(axis=0).sum() < 2:
        return {}
    from scipy.optimize import linear_sum_assignment

    fits = linear_sum_assignment(counts + 0.5 * np.eye(classes), maximize=True)[1]
    cycles = (cycle for cycle in _cycles(fits) if _is_misplaced(counts, cycle, fits[cycle]))
    return {int(fits[label]): int(label) for cycle in cycles for label in cycle}


def _cycles(permutation: Codes) -> Iterator[Codes]:
    seen = permutation == np.arange(len(permutation))
    for start in range(len(permutation)):
        cycle, at = [], start
        while not seen[at]:
            seen[at] = True
            cycle.append(at)
            at = int(permutation[at])
        if cycle:
            yield np.array(cycle)


def _is_misplaced(counts: NDArray[Any], labels: Codes, fits: Codes) -> bool:
    """Test a cycle of classes, allowing for its being the best of classes ** length."""
    from scipy.special import bdtrc

    def log_tail(hits: Any, trials: Any, share: Any) -> Any:
        return np.log(np.maximum(bdtrc(hits - 1, trials, share), 1e-300))

    old, new, sizes = counts[labels, labels], counts[labels, fits], counts[labels].sum(axis=1)
    # A low threshold for a rare class costs accuracy, but not the mean over classes.
    if new.sum() < _FAR * old.sum() or ((new - old) / sizes.clip(1)).mean() < -0.05:
        return False
    choices, limit = math.log(len(counts)), math.log(_ALPHA)
    against_present = log_tail(new.sum(), new.sum() + old.sum(), 0.5)
    against_guessing = log_tail(new, sizes, counts.sum(axis=0)[fits] / counts.sum()).sum()
    return bool(
        against_present < limit - len(labels) * choices
        or (
            against_present < limit - choices
            and against_guessing < limit - len(labels) * (choices + 1)
        )
    )
