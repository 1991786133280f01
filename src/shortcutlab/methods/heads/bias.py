"""Fold a head's bias into its weights, for a model whose last layer has no bias."""

from dataclasses import replace

import numpy as np

from shortcutlab.methods.heads.parts import TunedHead
from shortcutlab.stats.metrics import Floats

_MAX_ROWS = 8192


def without_bias(head: TunedHead, x: Floats) -> TunedHead:
    """Return a head with no bias that acts on rows like ``x`` nearly as ``head`` does.

    A direction u with x·u ≈ 1 in every row stands in for the constant, so b becomes b uᵀ.
    """
    from sklearn.linear_model import Ridge

    x = np.asarray(x[:: 1 + len(x) // _MAX_ROWS], dtype=float)
    constant = Ridge(1e-3 * np.mean(x**2), fit_intercept=False).fit(x, np.ones(len(x))).coef_
    weight = head.weight + np.outer(head.bias, constant)
    return replace(head, weight=weight.astype(head.weight.dtype), bias=np.zeros_like(head.bias))
