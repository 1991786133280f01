"""Count how often `repair` says "helped", and judge each layer that it returns on fresh rows.

    python benchmarks/repair_calibration.py [--repairs 200] [--first-seed 1000] [CASE ...]

The fresh rows have true labels and fill every group, also those that the repair never saw. A model
is *damaged* if the new layer is more than 2 points below it in worst-group or mean-group accuracy
there, or more than 10 points below it in a group that the fitted rows lacked. It is *improved* if
it is not damaged and the worst group rose by more than 5 points.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

import shortcutlab as sl

DAMAGE, GROUP_DAMAGE, IMPROVEMENT = 0.02, 0.1, 0.05
FRESH_ROWS = 2_500  # Of each group.


def skewed(strength, classes=2, values=2):
    """Return each group's share, where class k has the value k with probability ``strength``."""
    usual = np.arange(classes)[:, None] % values == np.arange(values)
    return np.where(usual, strength, (1 - strength) / (values - 1)) / classes


def tagged(classes, elsewhere=0.0):
    """Return the shares of groups where the last class is mostly tagged, and the others are not."""
    tag = np.append(np.full(classes - 1, elsewhere), 0.9)
    return np.column_stack([1 - tag, tag]) / classes


def crossed(first, second):
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1) * len(first)


def rare_site(shares, share):
    """Add a value that is rare, and that only the first class has."""
    return np.column_stack([shares, np.eye(len(shares))[0] * share])


@dataclass
class Case:
    """A model trained on groups in the shares ``training``, and repaired on ``shares``."""

    title: str
    shares: np.ndarray
    training: np.ndarray | None = None
    rows: int = 2_000
    core: float = 1.5  # How far a class moves its own unit, in deviations.
    spurious: tuple[float, ...] | float = 4.0  # The same for each value of the attribute.
    units: int = 16
    test: np.ndarray | None = None  # The shares of as many held-out rows.
    a_subject: int = 1  # Rows of one subject, who has one group and an offset in every unit.
    wrong_labels: float = 0.0
    labelled: float = 1.0
    swapped: bool = False
    absent_class: bool = False
    wild_cells: int = 0

    def embed(self, rng, cells, a_subject=1):
        classes, values = self.shares.shape
        y, value = np.divmod(np.repeat(cells, a_subject), values)
        x = rng.normal(size=(len(y), self.units))
        if a_subject > 1:
            offsets = rng.normal(size=(len(cells), self.units))
            x = 0.6 * x + 0.8 * np.repeat(offsets, a_subject, axis=0)
        x[np.arange(len(y)), y] += self.core
        x[np.arange(len(y)), classes + value] += np.broadcast_to(self.spurious, values)[value]
        return x, y, value

    def draw(self, rng, shares, rows, a_subject=1):
        cells = rng.choice(shares.size, rows // a_subject, p=shares.ravel() / shares.sum())
        return self.embed(rng, cells, a_subject)


BALANCED, LEANING, TAG = skewed(0.5), skewed(0.97), (0.0, 6.0)
CASES = {
    "shortcut": Case("An ordinary shortcut", skewed(0.9), LEANING),
    "five-classes": Case("A shortcut, 5 classes and values", skewed(0.7, 5, 5), skewed(0.97, 5, 5)),
    "many-classes": Case(
        "A shortcut, 20 classes", skewed(0.85, 20), skewed(0.98, 20), core=3, units=32
    ),
    "rare-site": Case(
        "A shortcut, and a rare value with an empty group",
        rare_site(skewed(0.8, 4, 4), 0.003),
        rare_site(skewed(0.97, 4, 4), 0.003),
        core=2,
        spurious=(4, 4, 4, 4, 0),
    ),
    "subjects": Case("A shortcut, 10 rows a subject", skewed(0.8), LEANING, a_subject=10),
    "partial": Case("A shortcut, labelled on 20% of the rows", skewed(0.8), LEANING, labelled=0.2),
    "wild-cells": Case("A shortcut, and 5 cells of −9999", skewed(0.9), LEANING, wild_cells=5),
    "noisy-shortcut": Case(
        "A shortcut, and 2% of wrong labels", skewed(0.9), LEANING, wrong_labels=0.02
    ),
    "few-rows": Case("A shortcut, 150 rows", skewed(0.8), LEANING, rows=150),
    "few-rows-mild": Case("A mild shortcut, 150 rows", skewed(0.8), skewed(0.65), rows=150),
    "tag": Case("A tag in one class of 3", tagged(3), spurious=TAG),
    "tag-many": Case("A tag in one class of 12", tagged(12), core=3, spurious=TAG),
    "tag-strays": Case(
        "The same in 3, with 0.3% of the others tagged", tagged(3, 0.003), spurious=TAG
    ),
    "tag-crossed": Case(
        "A tag in one class, crossed with a shortcut",
        crossed(tagged(3), skewed(0.7, 3)),
        spurious=(0, 2, 6, 6),
    ),
    "tag-unfitted": Case(
        "A tag in one class of the fitted rows", tagged(3), spurious=TAG, test=skewed(0.5, 3)
    ),
    "tag-untested": Case(
        "A tag in one class of the test rows",
        tagged(3, 0.1),
        tagged(3),
        spurious=TAG,
        test=tagged(3),
    ),
    "tag-new": Case(
        "A shortcut, and a tag in one class that the model ignores",
        crossed(tagged(4), skewed(0.8, 4)),
        crossed(skewed(0.5, 4), skewed(0.95, 4)),
        spurious=(0, 3, 6, 9),
    ),
    "tag-two": Case(
        "A tag in 2 classes of 12",
        np.vstack([tagged(11), tagged(11)[-1]]),
        np.vstack([tagged(11, 0.2), tagged(11)[-1]]),
        core=3,
        spurious=TAG,
    ),
    "one-sided-site": Case(
        "A shortcut over 6 values, and a common value that one class has",
        rare_site(np.tile(skewed(0.85), 3) / 3, 0.05),
        np.column_stack([np.tile(skewed(0.93), 3) / 3, [0.025, 0.025]]),
    ),
    "marked-site": Case(
        "The same, but the value is rare",
        rare_site(np.tile(skewed(0.85), 3) / 3, 0.002),
        np.column_stack([np.tile(skewed(0.93), 3) / 3, [0.025, 0.025]]),
    ),
    "swapped": Case("A robust model with its classes swapped", skewed(0.9), BALANCED, swapped=True),
    "absent-class": Case(
        "A shortcut, and a class that the rows lack",
        skewed(0.9, 3),
        skewed(0.97, 3),
        absent_class=True,
    ),
    "robust": Case("A robust model", skewed(0.9), BALANCED),
    "robust-subjects": Case(
        "A robust model, 10 rows a subject, 100 units",
        skewed(0.8),
        BALANCED,
        rows=600,
        units=100,
        a_subject=10,
    ),
    "robust-noisy": Case(
        "A robust model, 5% of wrong labels", skewed(0.9), BALANCED, core=2.2, wrong_labels=0.05
    ),
    "robust-noisy-large": Case(
        "The same, with 10,000 rows",
        skewed(0.9),
        BALANCED,
        rows=10_000,
        core=2.2,
        wrong_labels=0.05,
    ),
    "no-signal": Case("No real feature in the embeddings", skewed(0.9), core=0),
}


def trial(case, seed):
    """Repair one model. Return whether it was improved, was damaged, and was called "helped"."""
    rng = np.random.default_rng(seed)
    training = case.shares if case.training is None else case.training
    model = LogisticRegression().fit(*case.draw(rng, training, 4_000)[:2])
    classes, shares = len(case.shares), case.shares.copy()
    if case.absent_class:
        shares[-1] = 0
    x, y, value = case.draw(rng, shares, case.rows, case.a_subject)
    options, lacked = {}, ~np.isin(np.arange(shares.size), y * shares.shape[1] + value)
    if case.test is not None:
        more = case.draw(rng, case.test, case.rows)
        x, y, value = (np.concatenate(pair) for pair in zip((x, y, value), more, strict=True))
        options["test"] = np.arange(len(y)) >= case.rows
    if case.a_subject > 1:
        options["subjects"] = np.arange(len(y)) // case.a_subject
    if case.labelled < 1:
        value = np.where(rng.random(len(y)) < case.labelled, value, np.nan)
        options["partial_attribute"] = True
    wrong = rng.random(len(y)) < case.wrong_labels
    y = np.where(wrong, (y + rng.integers(1, classes, len(y))) % classes, y)
    x[rng.integers(len(y), size=case.wild_cells), rng.integers(2, size=case.wild_cells)] = -9999
    labels = 1 - y if case.swapped else y
    fix = sl.repair(embeddings=x, y=labels, attribute=value, head=model, seed=seed, **options)

    x, y, _ = case.embed(rng, np.repeat(np.arange(shares.size), FRESH_ROWS))
    before, after = (
        (each.predict(x) == y).reshape(shares.size, -1).mean(axis=1) for each in (model, fix)
    )
    worst, mean = after.min() - before.min(), after.mean() - before.mean()
    damaged = min(worst, mean) < -DAMAGE or (after < before - GROUP_DAMAGE)[lacked].any()
    return not damaged and worst > IMPROVEMENT, damaged, fix.helped


def count(case, seeds):
    improved, damaged, helped = np.array([trial(case, seed) for seed in seeds]).T
    return {
        "Improved": int(improved.sum()),
        "Damaged": int(damaged.sum()),
        '"Helped"': int(helped.sum()),
        'Damaged and "helped"': int((helped & damaged).sum()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repairs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1_000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.repairs)
    for row, name in enumerate(given.cases or CASES):
        counts = count(CASES[name], seeds)
        if row == 0:
            print(f"| Case | {' | '.join(counts)} |\n|---|---|---|---|---|")
        print(f"| {CASES[name].title} | {' | '.join(map(str, counts.values()))} |", flush=True)
