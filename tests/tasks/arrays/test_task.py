import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from shortcutlab._core.errors import InputError
from shortcutlab.tasks import ArrayTask
from shortcutlab.tasks.arrays.settings import ArraySettings

Y = np.array(["common"] * 80 + ["rare"] * 20)
X = np.stack([np.arange(100.0), np.full(100, 5.0)], axis=1)


def build(**table):
    return ArraySettings.parse(table).build(0)


def test_rows_are_split_by_class_and_standardised_by_the_training_rows():
    task = ArrayTask((X, Y))
    parts = task.train, task.validation(), task.evaluation
    assert [np.bincount(part.y).tolist() for part in parts] == [[58, 14], [6, 2], [16, 4]]
    assert len(np.unique(np.concatenate([part.x[:, 0] for part in parts]))) == 100
    assert_allclose(
        [task.train.x.mean(axis=0), task.train.x.std(axis=0)], [[0, 0], [1, 0]], atol=1e-6
    )
    assert task.train.x[task.train.y == 0, 0].max() < task.train.x[task.train.y == 1, 0].min()
    assert np.bincount(task.validation(balanced=True).y).tolist() == [2, 2]


def test_fewer_samples_keep_the_classes_in_proportion():
    assert np.bincount(ArrayTask((X, Y), samples=10).train.y).tolist() == [8, 2]


def test_a_table_and_an_npz_file_give_the_same_task():
    table = pd.DataFrame({"size": X[:, 0], "Kind": Y, "weight": X[:, 1]})
    table.to_csv("rows.csv", index=False)
    table[["weight", "Kind", "size"]][-3:].to_csv("test.csv", index=False)
    np.savez("rows.npz", x=X, y=Y)
    np.savez("test.npz", x=X[-3:], y=Y[-3:])
    task = build(data="rows.csv", test_data="test.csv", label="kind")
    assert task.evaluation.y.tolist() == [1, 1, 1]
    assert task.digest() == build(data="rows.npz", test_data="test.npz").digest()
    assert build(data="rows.csv", label="kind", features=["si*"]).input_shape == (1,)


def test_files_as_pandas_and_scikit_learn_users_save_them_read_like_clean_ones():
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": Y}).to_csv("numbered.csv")
    np.savez("capital.npz", X=X, y=Y)
    clean = ArrayTask((X, Y)).digest()
    assert build(data="numbered.csv").digest() == build(data="capital.npz").digest() == clean


def test_a_column_with_gaps_is_named():
    pd.DataFrame({"a": X[:, 0], "age": [None, *range(99)], "label": Y}).to_csv("gaps.csv")
    with pytest.raises(InputError, match="Column 'age' has empty cells"):
        build(data="gaps.csv")


def test_no_image_is_both_trained_and_tested_on():
    task = build(data="digits", classes=[3, 8], size=4)
    assert (task.class_names, task.input_shape, task.aligned) == (("3", "8"), (1, 4, 4), False)
    assert not {x.tobytes() for x in task.train.x} & {x.tobytes() for x in task.evaluation.x}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ArrayTask((X[:81], Y[:81])), "'rare' has only 1"),
        (lambda: ArrayTask((X, Y), samples=90), "only 72 rows"),
        (lambda: ArrayTask((X, Y), test=(X[:1], ["new"])), "'new' is never trained on"),
        (lambda: ArrayTask((X, Y[:5])), "100 rows in x, but 5"),
        (lambda: ArrayTask((X, Y), test=(X, Y), held_out=0.5), "held_out has no effect"),
        (lambda: build(data="digits", test_data="digits", held_out=0.5), "held_out has no effect"),
        (lambda: build(data="rows.csv", size=8), "task.size has no effect"),
        (lambda: build(data="digits", features=["a"]), "task.features has no effect"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_json_file_is_a_table():
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": Y}).to_json("rows.json", orient="records")
    assert build(data="rows.json").digest() == ArrayTask((X, Y)).digest()


def test_evaluation_rows_caps_each_class_and_leaves_training_alone():
    whole, capped = (build(data="digits", evaluation_rows=most) for most in (None, 5))
    assert np.bincount(capped.evaluation.y).tolist() == [5] * 10
    assert_allclose(capped.train.inputs(), whole.train.inputs())
