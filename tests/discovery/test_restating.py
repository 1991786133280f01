import numpy as np
import pandas as pd
import pytest

import shortcutlab as sl

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=2000)
NOISE, CHANCE = RNG.normal(size=(2, 2000)), RNG.random(2000)
SCORES = 3 * (2 * Y - 1) + 1.5 * NOISE[0]


def warnings_of(column):
    table = pd.DataFrame({"ward": column, "age": NOISE[1]})
    return " ".join(sl.discover(inputs=table, y=Y, scores=SCORES).warnings)


@pytest.mark.parametrize(
    "column",
    [
        np.where(Y, "B", "A"),
        np.where(CHANCE < 0.997, Y, 1 - Y),
        CHANCE - 5 * Y,
        np.where(Y, CHANCE, np.nan),
    ],
    ids=["renamed", "nearly", "by size", "by its empty cells"],
)
def test_a_column_that_gives_the_label_is_named(column):
    assert "can all but be read from: ward." in warnings_of(column)


@pytest.mark.parametrize(
    "column",
    [np.where(CHANCE < 0.95, Y, 1 - Y), 2 * Y + RNG.normal(size=2000), RNG.permutation(2000)],
    ids=["a strong shortcut", "a good feature", "an id"],
)
def test_a_column_that_can_be_tested_is_no_leak(column):
    assert warnings_of(column) == ""
