"""Rows with a known core and spurious feature, for the tests of audits and repairs."""

import numpy as np


def labels(rng, rows, *, classes=2, values=2, strength=0.8):
    """Return labels, and an attribute that follows them or else is uniform."""
    y = rng.integers(classes, size=rows)
    return y, np.where(rng.random(rows) < strength, y % values, rng.integers(values, size=rows))


def predictions(rng, y, attribute, *, accuracy=0.8, shortcut=0.0):
    """Return the predictions of a model that reads the attribute on a share of the rows."""
    classes = y.max() + 1
    wrong = (y + rng.integers(1, classes, size=len(y))) % classes
    honest = np.where(rng.random(len(y)) < accuracy, y, wrong)
    return np.where(rng.random(len(y)) < shortcut, attribute % classes, honest)


def embedded(seed=0, rows=1500, *, core=2.0, units=8, strength=0.8):
    """Return y, attribute and embeddings in which unit 0 is core and unit 1 spurious."""
    rng = np.random.default_rng(seed)
    y, attribute = labels(rng, rows, strength=strength)
    x = rng.normal(size=(rows, units))
    x[:, 0] += core * (y - 0.5)
    x[:, 1] += 6 * (attribute - 0.5)
    return {"y": y, "attribute": attribute, "embeddings": x}
