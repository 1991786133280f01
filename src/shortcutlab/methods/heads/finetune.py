"""Fine-tune the existing last layer on the rows that it finds hard. No group labels are fitted."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from shortcutlab.methods.heads.parts import Scale, Selection, TunedHead, logits
from shortcutlab.stats.groups import balancing_weights
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Codes, Floats, cross_entropy

_STEPS_BETWEEN_CHECKS = 10


def afr(
    embeddings: Floats,
    y: Codes,
    head: Head,
    *,
    selection: Selection,
    gammas: Sequence[float] = (1, 2, 4, 10, 20),
    anchors: Sequence[float] = (0, 0.1),
    learning_rate: float = 0.01,
    steps: int = 500,
) -> TunedHead:
    """Automatic feature reweighting (Qiu, Potapczynski, Izmailov and Wilson, 2023).

    Row i weighs exp(−γ pᵢ[yᵢ]) / n(yᵢ), where p comes from ``head``. From ``head``, minimise the
    weighted cross-entropy plus ``anchor`` times the squared distance to ``head``, by full-batch
    descent with the gradient clipped to norm 1. ``selection`` chooses γ, the anchor and the step.

    Unlike the original, descent is on standardised units, so one rate suits any scale.
    """
    scale = Scale.of(embeddings)
    confidence = np.exp(-cross_entropy(logits(head, embeddings), y))
    grid = list(product(gammas, anchors))
    weights = np.array([afr_weights(confidence, y, gamma) for gamma, _ in grid])
    x, start = _with_ones(scale.apply(embeddings)), _packed(scale.unfold(head))
    pulls = 2 * np.array([anchor for _, anchor in grid], np.float32)[:, None, None]

    def candidates() -> Iterator[list[TunedHead]]:
        w = np.repeat(start[None], len(grid), axis=0)
        for step in range(1, steps + 1):
            gradient = _gradient(w, x, y, weights) + pulls * (w - start)
            norms = np.linalg.norm(gradient, axis=(1, 2), keepdims=True)
            w -= learning_rate * gradient / norms.clip(1)
            if step % _STEPS_BETWEEN_CHECKS == 0 or step == steps:
                yield [
                    _unpacked(one, scale, gamma=gamma, anchor=anchor, steps=step)
                    for one, (gamma, anchor) in zip(w, grid, strict=True)
                ]

    return _best(selection, candidates())


def afr_weights(confidence: Floats, y: Codes, gamma: float) -> Floats:
    """Return AFR's row weights, which sum to 1, from the probability of each row's label."""
    weights = np.exp(-gamma * (confidence - confidence.min())) * balancing_weights(y)
    return np.asarray(weights / weights.sum())


def self_finetune(
    embeddings: Floats,
    y: Codes,
    head: Head,
    *,
    selection: Selection,
    scores: Floats | None = None,
    sizes: Sequence[int] = (20, 100, 500),
    learning_rates: Sequence[float] = (1e-4, 1e-3, 1e-2),
    steps: int = 250,
) -> TunedHead:
    """Selective last-layer finetuning, SELF (LaBonte, Muthukumar and Kumar, 2023).

    Keep the rows of highest ``scores``: by default the cross-entropy of ``head``, or else, say, the
    divergence from an early checkpoint. Fine-tune ``head`` on them with classes balanced, momentum
    0.9 and weight decay 1e-4. ``selection`` chooses the number of rows, the rate and the step.

    Unlike the original, descent is on standardised units, and on the full class-weighted batch.
    The original also always takes every step, which on so coarse a grid of rates often overshoots.
    """
    scale = Scale.of(embeddings)
    if scores is None:
        scores = cross_entropy(logits(head, embeddings), y)
    hardest = np.argsort(-scores, kind="stable")
    rates = np.array(learning_rates, np.float32)[:, None, None]

    def candidates(rows: Codes) -> Iterator[list[TunedHead]]:
        x = _with_ones(scale.apply(embeddings[rows]))
        weights = balancing_weights(y[rows])[None] / len(rows)
        w = np.repeat(_packed(scale.unfold(head))[None], len(rates), axis=0)
        velocity = np.zeros_like(w)
        for step in range(1, steps + 1):
            velocity = 0.9 * velocity + _gradient(w, x, y[rows], weights) + 1e-4 * w
            w -= rates * velocity
            if step % _STEPS_BETWEEN_CHECKS == 0 or step == steps:
                yield [
                    _unpacked(one, scale, rows=len(rows), learning_rate=rate, steps=step)
                    for one, rate in zip(w, learning_rates, strict=True)
                ]

    distinct = sorted({min(size, len(y)) for size in sizes})
    return _best(selection, (batch for size in distinct for batch in candidates(hardest[:size])))


def _best(selection: Selection, batches: Iterator[list[TunedHead]]) -> TunedHead:
    finalists = [batch[selection.best(batch)] for batch in batches]
    return finalists[selection.best(finalists)]


def _gradient(w: Floats, x: Floats, y: Codes, weights: Floats) -> Floats:
    """Differentiate the weighted cross-entropy of several heads (heads, classes, units) at once."""
    p = (w.reshape(-1, w.shape[2]) @ x.T).reshape(*w.shape[:2], len(y))
    p = np.exp(p - p.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    p[:, y, np.arange(len(y))] -= 1
    p *= weights[:, None, :]
    p[abs(p) < 1e-20] = 0  # Subnormal numbers slow the product down many times over.
    return np.asarray((p.reshape(-1, len(y)) @ x).reshape(w.shape))


def _with_ones(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x), x.dtype)])


def _packed(head: Head) -> Floats:
    return np.column_stack([head.weight, head.bias]).astype(np.float32)


def _unpacked(w: Floats, scale: Scale, **settings: float) -> TunedHead:
    head = scale.fold(Head(w[:, :-1], w[:, -1]))
    return TunedHead(head.weight, head.bias, settings)
