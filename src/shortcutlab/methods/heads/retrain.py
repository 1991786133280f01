"""Fit a new last layer to balanced rows."""

from collections.abc import Sequence

import numpy as np

from shortcutlab.methods.heads.parts import Scale, Selection, TunedHead, halve, logits
from shortcutlab.stats.groups import balancing_weights, first_of_each
from shortcutlab.stats.linear import Head, fit_ridge
from shortcutlab.stats.metrics import Codes, Floats

DFR_GRID = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
BALANCED_GRID = (1.0, 0.1, 0.01, 0.001)
_FEWEST_A_CELL = 10
_WEIGHTED_GRID = (1.0, 0.3, 0.1, 0.03, 0.01)
_POOLED_SUBSAMPLES = 5  # A weighted fit reads as many rows of a large cell as so many subsamples.
_LOOSE_TOLERANCE = 0.3  # Solving closely takes several times as long, and predicts no better.


def dfr(
    embeddings: Floats,
    y: Codes,
    cells: Codes,
    *,
    classes: int,
    rng: np.random.Generator,
    selection: Selection | None = None,
    grid: Sequence[float] = DFR_GRID,
    refits: int = 20,
    most_rows: int | None = None,
    subjects: Codes | None = None,
) -> TunedHead:
    """Deep feature reweighting (Kirichenko, Izmailov and Wilson, 2023).

    Standardise the units. Choose C from ``grid`` by fitting L1 logistic regression to a balanced
    subsample of half the rows and scoring the other half, or of all rows if there is a
    ``selection``. Then average ``refits`` fits to balanced subsamples of all the rows, each of at
    most about ``most_rows``. The halves share none of the ``subjects``.

    Unlike the original, the halves are stratified, one scaling serves throughout, and a cell of
    fewer than 10 rows is weighted up, so that it does not shrink every other cell to its size.
    """
    from shortcutlab.stats.lasso import Lasso  # Numba is slow to import.

    scale = Scale.of(embeddings)

    def subsample(rows: Codes) -> Lasso:
        rows = rows[first_of_each(cells[rows], _rows_a_cell(cells[rows], most_rows), rng)]
        return Lasso(
            scale.apply(embeddings[rows]), y[rows], classes, balancing_weights(cells[rows])
        )

    everything = np.arange(len(y))
    tuning: Codes = everything
    c, head = grid[0], None
    if len(grid) > 1 and _divisible(y, subjects):
        if selection is None:
            tuning, selection = halve(embeddings, y, cells, rng, subjects)
        problem, path = subsample(tuning), {}
        for c in sorted(grid):  # From sparse to dense, each fit starting at the last.
            path[c] = head = problem.fit(c, start=head)
        c = grid[selection.best([scale.fold(path[c]) for c in grid])]
        head = path[c]

    each = _rows_a_cell(cells, most_rows)
    nothing_to_vary = np.unique(cells, return_counts=True)[1].max() <= each
    fits = []
    for _ in range(1 if nothing_to_vary else refits):
        head = subsample(everything).fit(c, start=head)
        fits.append(head)
    weight = np.mean([fit.weight for fit in fits], axis=0)
    mean = scale.fold(Head(weight, np.mean([fit.bias for fit in fits], axis=0)))
    return TunedHead(mean.weight, mean.bias, {"c": c, "rows_per_group": each})


def weighted_dfr(
    embeddings: Floats,
    y: Codes,
    cells: Codes,
    *,
    classes: int,
    rng: np.random.Generator,
    grid: Sequence[float] = _WEIGHTED_GRID,
    subjects: Codes | None = None,
) -> TunedHead:
    """`dfr` for many classes: one L1 fit with cells weighted equally, in place of an average.

    A fit's cost grows with the classes, so refits become slow. Among so many cells the worst is
    nearly always a tiny one, so C is chosen by mean-cell accuracy: it rises until that falls.
    """
    from shortcutlab.stats.lasso import Lasso

    scale = Scale.of(embeddings)
    each = _POOLED_SUBSAMPLES * _rows_a_cell(cells, None)

    def problem(rows: Codes) -> Lasso:
        rows = rows[first_of_each(cells[rows], each, rng)]
        weights = balancing_weights(cells[rows])
        return Lasso(scale.apply(embeddings[rows]), y[rows], classes, weights)

    best, chosen, start = -1.0, max(grid), None
    if _divisible(y, subjects):
        half, held = halve(embeddings, y, cells, rng, subjects)
        tuning, weights = problem(half), balancing_weights(held.cells)
        for c in sorted(grid):
            head = tuning.fit(c, start=start, tolerance=_LOOSE_TOLERANCE)
            correct = logits(scale.fold(head), held.embeddings).argmax(axis=1) == held.y
            score = float(np.average(correct, weights=weights))
            if score < best and start is not None and start.weight.any():
                break
            best, chosen, start = score, c, head
    head = problem(np.arange(len(y))).fit(chosen, start=start, tolerance=_LOOSE_TOLERANCE)
    head, largest = scale.fold(head), np.unique(cells, return_counts=True)[1].max()
    return TunedHead(
        head.weight, head.bias, {"c": chosen, "rows_per_group": int(min(each, largest))}
    )


def balanced_retrain(
    embeddings: Floats,
    y: Codes,
    cells: Codes,
    *,
    classes: int,
    rng: np.random.Generator,
    selection: Selection | None = None,
    grid: Sequence[float] = BALANCED_GRID,
    subjects: Codes | None = None,
) -> TunedHead:
    """Last-layer retraining with every cell weighted equally (LaBonte, Muthukumar and Kumar, 2023).

    The original stops SGD on balanced batches early. This solves the weighted problem, with an L2
    penalty in place of early stopping. C is chosen from ``grid`` on ``selection``, or else on half
    of the rows, or of the ``subjects``, before a refit to all.
    """
    scale = Scale.of(embeddings)

    def fit(rows: Codes, values: Sequence[float]) -> list[Head]:
        x, weights = scale.apply(embeddings[rows]), balancing_weights(cells[rows])
        return [scale.fold(fit_ridge(x, y[rows], weights, c=c, classes=classes)) for c in values]

    everything = np.arange(len(y))
    if selection is None and len(grid) > 1:
        half, held = halve(embeddings, y, cells, rng, subjects)
        grid = [grid[held.best(fit(half, grid))]]
    heads = fit(everything, grid)
    best = 0 if selection is None else selection.best(heads)
    return TunedHead(heads[best].weight, heads[best].bias, {"c": grid[best]})


def _divisible(y: Codes, subjects: Codes | None) -> bool:
    return len(y) > 1 and (subjects is None or bool((subjects != subjects[0]).any()))


def _rows_a_cell(cells: Codes, most_rows: int | None) -> int:
    counts = np.unique(cells, return_counts=True)[1]
    each = counts.min() if most_rows is None else min(counts.min(), most_rows // len(counts))
    return int(min(max(each, _FEWEST_A_CELL), counts.max()))
