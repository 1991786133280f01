"""Weights that hold legitimate features fixed while two sets of rows are compared.

A logistic model predicts a row's side from its controls, and the row is weighted by its chance of
being on the other side. These *overlap weights* give both sides the same mean of every term of the
model. The terms are splines, not strata, so a continuous control leaves no confounding within bins.
A small tree adds the steps at which the audited model's outputs jump, which splines would blur.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

_BLOCK = 50_000  # Rows whose terms are built at a time.
_MAX_KNOTS = 20
_MAX_JOINT_TERMS = 400
_MAX_LEAVES = 32
_ROWS_PER_TERM = 10
_WEAK_PENALTY = 100.0  # The inverse of a penalty that only keeps a separable fit finite.
# With less overlap than this, in rows and as a share of the smaller side, the controls decide the
# side, and only rows at the boundary would be compared.
_MIN_OVERLAP, _MIN_OVERLAP_SHARE = 2, 0.02


class Controls:
    """Features to hold fixed, each as its values and whether they are numbers rather than codes.

    ``outputs`` are a few of the audited model's, of shape (rows, outputs).
    """

    def __init__(self, columns: Sequence[tuple[Array, bool]], outputs: Array, classes: int) -> None:
        from sklearn.tree import DecisionTreeRegressor

        coded = [np.unique(values, return_inverse=True)[1] for values, _ in columns]
        self._patterns = np.zeros(len(coded[0]), np.intp)
        for codes in coded:
            joint = self._patterns * (codes.max() + 1) + codes
            _, first, self._patterns = np.unique(joint, return_index=True, return_inverse=True)
        rows = len(self._patterns) / classes
        self._affordable = min(rows / _ROWS_PER_TERM, _MAX_JOINT_TERMS)
        self._knots = int(np.clip(np.cbrt(rows), 2, _MAX_KNOTS))
        ranks = np.column_stack(coded).astype(np.int32)
        self._ranks = ranks[first]  # Of each pattern.
        if len(first) <= self._affordable / 2:  # Every combination can have a term of its own.
            self._leaves = None
            return
        leaves = int(np.clip(self._affordable / 5, 2, _MAX_LEAVES))
        tree = DecisionTreeRegressor(
            max_leaf_nodes=leaves, min_samples_leaf=_ROWS_PER_TERM, random_state=0
        )
        self._leaves = np.unique(tree.fit(ranks, outputs).apply(self._ranks), return_inverse=True)
        self._numeric = [numeric for _, numeric in columns]
        counts = [np.bincount(codes) for codes in coded]
        self._normal = [ndtri((each.cumsum() - each / 2) / len(ranks)) for each in counts]

    def balance(self, rows: Codes, sides: Codes, weights: Floats) -> Floats:
        """Return new ``weights`` for these rows; all 0 if the controls tell the two sides apart."""
        from sklearn.linear_model import LogisticRegression

        cells, position = np.unique(2 * self._patterns[rows] + sides, return_inverse=True)
        side, blocks = cells % 2, np.array_split(cells // 2, len(cells) // _BLOCK + 1)
        terms = sparse.vstack([self._all_terms(each) for each in blocks], format="csr")
        fit = LogisticRegression(C=_WEAK_PENALTY, solver="newton-cholesky", tol=1e-7)
        fit.fit(terms, side, sample_weight=np.bincount(position, weights))
        balanced = weights * abs(side - fit.predict_proba(terms)[:, 1])[position]
        least = max(_MIN_OVERLAP, _MIN_OVERLAP_SHARE * np.bincount(sides, weights).min())
        return np.asarray(balanced * (balanced.sum() / 2 >= least))

    def _all_terms(self, patterns: Codes) -> Any:
        from sklearn.preprocessing import PolynomialFeatures

        if self._leaves is None:
            return _indicators(patterns, len(self._ranks))

        def terms(knots: int, degree: int) -> Any:
            parts = zip(self._ranks[patterns].T, self._normal, self._numeric, strict=True)
            return sparse.hstack([_terms(*part, knots, degree) for part in parts], format="csr")

        leaves, leaf = self._leaves
        parts = [terms(self._knots, 2), _indicators(leaf[patterns], len(leaves))]
        coarse = terms(3, 1)
        if len(self._numeric) > 1 and coarse.shape[1] ** 2 / 2 <= self._affordable:
            products = PolynomialFeatures((2, 2), interaction_only=True, include_bias=False)
            parts.append(products.fit_transform(coarse))
        joined = sparse.hstack(parts, format="csr")
        indices = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)
        return sparse.csr_array((joined.data, *indices), shape=joined.shape)


def _indicators(codes: Codes, size: int) -> Any:
    return sparse.eye_array(size, format="csr")[codes]


def _terms(codes: Codes, normal: Floats, numeric: bool, knots: int, degree: int) -> Any:
    """Return a term for each value, or splines of its normal score, which no outlier stretches."""
    from scipy.interpolate import BSpline

    if not numeric or len(normal) <= knots + degree:
        return _indicators(codes, len(normal))
    position = (normal[codes] - normal[0]) / (normal[-1] - normal[0]) * (knots - 1)
    return BSpline.design_matrix(position, np.arange(-degree, knots + degree), degree)
