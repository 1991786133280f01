import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal

from shortcutlab._core.errors import InputError
from shortcutlab.readers.containers import as_matrix, encode, match_levels

CONTAINERS = [
    list,
    tuple,
    np.array,
    pd.Series,
    pd.Categorical,
    pd.DataFrame,
    torch.tensor,
    lambda values: pd.Series(values, dtype="Int64", index=[9, 3, 5, 1]),
    lambda values: list(torch.tensor(values)),
    lambda values: np.array(values, dtype=">i4"),
    lambda values: np.array(values, dtype=np.float16),
    lambda values: torch.tensor(values, dtype=torch.bfloat16, requires_grad=True),
]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_codes(container):
    codes, levels = encode(container([3, 0, 10, 3]), name="y")
    assert codes.tolist() == [1, 0, 2, 1]
    assert levels.tolist() == [0, 3, 10]


@pytest.mark.parametrize(
    "values",
    [
        ["a", None, "b"],
        ["a", float("nan"), "b"],
        ["a", " ", "b"],
        np.array(["a", np.nan, "b"]),
        np.array([1, np.nan, 0]),
        np.ma.array([1, 5, 0], mask=[0, 1, 0]),
        pd.Series([1, pd.NA, 0], dtype="Int64"),
        pd.Series(["a", None, "b"], dtype="category"),
        pd.Series(pd.to_datetime(["2020-01-01", None, "2021-01-01"])),
        torch.tensor([1, torch.nan, 0]),
    ],
)
def test_a_missing_value_has_one_message(values):
    with pytest.raises(InputError, match=r"^place is missing in 1 of 3 rows, first in row 1 "):
        encode(values, name="place")


def test_mixed_types_keep_their_type_and_none_as_a_word_is_a_value():
    assert encode(["None", 2, "b", 2.0], name="a").levels.tolist() == [2, "None", "b"]


@pytest.mark.parametrize("values", [[], "column", {1, 2}, np.zeros((3, 2)), [[1], [1, 2]]])
def test_what_is_not_a_column_is_refused(values):
    with pytest.raises(InputError, match="place"):
        encode(values, name="place")


@pytest.mark.parametrize(
    "container",
    [
        list,
        pd.DataFrame,
        pd.Series,
        torch.tensor,
        lambda rows: list(torch.tensor(rows)),
        lambda rows: np.array(rows)[:, :, None, None],
    ],
)
def test_every_container_gives_the_same_matrix(container):
    assert_array_equal(as_matrix(container([[1, 2], [3, 4]]), name="e"), [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[1, 2], [None, 4]], "missing in 1 of 2 rows, first in row 1"),
        ([[1, 2], [np.nan, 4]], "missing in 1 of 2 rows, first in row 1"),
        ([[1, 2], [1e300, 4]], "huge value in row 1"),
        ([[1, "x"]], "only numbers"),
        (np.zeros((2, 3, 4)), "shape"),
        (np.zeros((0, 3)), "shape"),
    ],
)
def test_a_bad_matrix_names_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        as_matrix(values, name="e")


def test_a_loose_match_is_refused_where_it_is_ambiguous():
    levels = np.array(["Us", "us"], dtype=object)
    assert match_levels(np.array(["us", "US"]), levels).tolist() == [1, -1]
