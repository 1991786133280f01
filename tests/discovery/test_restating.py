import numpy as np
import pandas as pd
import pytest

import shortcutlab as sl

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=2000)
NOISE, CHANCE = RNG.normal(size=(2, 2000)), RNG.random(2000)


def warnings_of(column, y=Y):
    table = pd.DataFrame({"ward": column, "age": NOISE[1]})
    return " ".join(
        sl.discover(inputs=table, y=y, predictions=np.where(NOISE[0] > 1, 0, y)).warnings
    )


@pytest.mark.parametrize(
    "column",
    [
        np.where(Y, "B", "A"),
        np.where(CHANCE < 0.997, Y, 1 - Y),
        CHANCE - 5 * Y,
        np.where(Y, CHANCE, np.nan),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(Y + CHANCE, unit="W"),
        [f"code {code}" for code in 2 * RNG.integers(15, size=2000) + Y],
    ],
    ids=["renamed", "nearly", "by size", "by its empty cells", "by date", "by 30 codes"],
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


def test_a_flag_for_one_class_of_ten_is_named():
    y = np.arange(2000) % 10
    assert "read from: ward." in warnings_of(y == 3, y)


def test_a_column_that_holds_one_row_of_a_rare_class_is_no_leak():
    y = (np.arange(2000) % 50 == 0).astype(int)
    assert "read from" not in warnings_of(
        np.where(np.arange(2000) < 45, np.arange(2000), np.nan), y
    )
