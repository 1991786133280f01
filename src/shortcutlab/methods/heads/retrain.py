"""Fit a new last layer to balanced rows."""

from collections.abc import Sequence

import numpy as np

from shortcutlab.methods.heads.parts import Scale, Selection, TunedHead, halve
from shortcutlab.stats.groups import balancing_weights, first_of_each
from shortcutlab.stats.linear import Head, fit_ridge
from shortcutlab.stats.metrics import Codes, Floats

DFR_GRID = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
BALANCED_GRID = (1.0, 0.1, 0.01, 0.001)
_FEWEST_A_CELL = 10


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
) -> TunedHead:
    """Deep feature reweighting (Kirichenko, Izmailov and Wilson, 2023).

    Standardise the units. Choose C from ``grid`` by fitting L1 logistic regression to a balanced
    subsample of half the rows and scoring the other half, or of all rows if there is a
    ``selection``. Then average ``refits`` fits to balanced subsamples of all the rows, each of at
    most about ``most_rows``.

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
    if len(grid) > 1 and len(y) > 1:
        if selection is None:
            tuning, selection = halve(embeddings, y, cells, rng)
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


def balanced_retrain(
    embeddings: Floats,
    y: Codes,
    cells: Codes,
    *,
    classes: int,
    rng: np.random.Generator,
    selection: Selection | None = None,
    grid: Sequence[float] = BALANCED_GRID,
) -> TunedHead:
    """Last-layer retraining with every cell weighted equally (LaBonte, Muthukumar and Kumar, 2023).

    The original stops SGD on balanced batches early. This solves the weighted problem, with an L2
    penalty in place of early stopping. C is chosen from ``grid`` on ``selection``, or else on half
    of the rows before a refit to all.
    """
    scale = Scale.of(embeddings)

    def fit(rows: Codes, values: Sequence[float]) -> list[Head]:
        x, weights = scale.apply(embeddings[rows]), balancing_weights(cells[rows])
        return [scale.fold(fit_ridge(x, y[rows], weights, c=c, classes=classes)) for c in values]

    everything = np.arange(len(y))
    if selection is None and len(grid) > 1:
        half, held = halve(embeddings, y, cells, rng)
        grid = [grid[held.best(fit(half, grid))]]
    heads = fit(everything, grid)
    best = 0 if selection is None else selection.best(heads)
    return TunedHead(heads[best].weight, heads[best].bias, {"c": grid[best]})


def _rows_a_cell(cells: Codes, most_rows: int | None) -> int:
    counts = np.unique(cells, return_counts=True)[1]
    each = counts.min() if most_rows is None else min(counts.min(), most_rows // len(counts))
    return int(min(max(each, _FEWEST_A_CELL), counts.max()))
