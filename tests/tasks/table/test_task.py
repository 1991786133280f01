import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shortcutlab._core.errors import InputError
from shortcutlab.readers.benchmarks import read_benchmark
from shortcutlab.stats.groups import group_counts
from shortcutlab.tasks import TableTask
from shortcutlab.tasks.table.stores import Texts, to_texts


def rows_of(counts):
    """Return inputs that are their own row numbers, labels and attributes."""
    counts = np.array(counts)
    y, attribute = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    return np.arange(len(y))[:, None], y, attribute


def counts_of(task, examples):
    return group_counts(examples.y, examples.attribute, task.group_shape)


@given(st.floats(0, 1), st.sampled_from([2, 3]), st.sampled_from([2, 3]))
def test_any_strength_is_met_to_a_row_and_no_row_is_used_twice(strength, classes, values):
    usual = np.arange(classes) % values
    counts = 100 + 500 * np.eye(values, dtype=int)[usual] * np.arange(1, classes + 1)[:, None]
    task = TableTask(*rows_of(counts), strength=strength)
    for part in (task.train, task.validation()):
        found = counts_of(task, part)
        assert_allclose(found[np.arange(classes), usual], strength * found.sum(axis=1), atol=1.5)
        assert_allclose(found.sum(axis=1), counts.sum(axis=1) / counts.sum() * len(part), atol=3)
    used = np.concatenate([task.train.x, task.validation().x, task.evaluation.x])
    assert len(np.unique(used)) == len(used)
    assert task.aligned == (classes == values)


def test_attribute_values_are_paired_with_the_classes_that_they_go_with():
    x, y, attribute = rows_of([[716, 669], [229, 14]])  # CelebA's shares.
    task = TableTask(x, np.array(["dark", "fair"])[y], np.array(["female", "male"])[attribute])
    assert task.attribute_names == ("male", "female")
    assert (task.train.attribute == 1 - attribute[task.train.x[:, 0]]).all()


def test_given_splits_are_kept_and_evaluation_is_capped():
    x, y, attribute = rows_of([[90, 30], [30, 60]])
    task = TableTask(x, y, attribute, split=x[:, 0] % 3, evaluation_rows=15)
    parts = task.train, task.validation(balanced=True), task.evaluation
    assert [set(part.x[:, 0] % 3) for part in parts] == [{0}, {1}, {2}]
    assert [counts_of(task, part).ravel().tolist() for part in parts] == [
        [30, 10, 10, 20],
        [10, 10, 10, 10],
        [15, 10, 10, 15],
    ]


def test_a_row_counts_in_each_overlapping_group_but_on_one_side_of_the_decoder():
    x, y, attribute = rows_of([[40, 40, 40], [40, 40, 40]])
    masks = {"0": attribute < 2, "1": attribute == 1}
    task = TableTask(x, y, attribute, overlapping=masks)
    assert counts_of(task, task.evaluation).tolist() == [[16, 8, 0], [16, 8, 0]]
    fit, score = (set(task.evaluation.x[rows, 0]) for rows in task.decoder_rows())
    assert fit
    assert fit.isdisjoint(score)


def test_features_are_standardised_by_the_training_rows_alone():
    x, y, attribute = rows_of([[30, 30], [30, 30]])
    split = x[:, 0] % 3
    features = np.column_stack([1000.0 * x[:, 0] + 1e6 * (split == 2), np.full(len(x), 0.1)])
    train = TableTask(features, y, attribute, split=split).train.inputs()
    assert_allclose([train.mean(axis=0), train.std(axis=0)], [[0, 0], [1, 0]], atol=1e-6)


def test_the_digest_follows_the_data_and_the_settings():
    x, y, attribute = rows_of([[30, 30], [30, 30]])
    changes = [(x, {}), (x, {}), (x + 1, {}), (x, {"seed": 1}), (x, {"strength": 0.7})]
    digests = [TableTask(inputs, y, attribute, **options).digest() for inputs, options in changes]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


@pytest.mark.parametrize(
    ("counts", "options", "cause"),
    [
        ([[50, 0], [20, 50]], {"strength": 0.9}, "class '0' has no rows without"),
        ([[50, 4], [20, 50]], {}, r"\(0, 1\) has fewer than two test rows"),
        ([[50, 50]], {}, "The label must have from 2"),
        ([[5, 5], [5, 5]], {"split": ["test"] * 20}, "No row is in the train split"),
        ([[5, 5], [5, 5]], {"split": [0] * 10 + [2] * 10}, "Class '1' has no training rows"),
    ],
)
def test_unusable_rows_are_refused(counts, options, cause):
    with pytest.raises(InputError, match=cause):
        TableTask(*rows_of(counts), **options)


def test_texts_survive_their_coding():
    texts = [["Grüße 👋", ""], ["a", "two\nlines"], ["b", "c"]]
    assert to_texts(np.asarray(Texts.of(texts)[np.array([1, 0])])) == texts[1::-1]


def test_waterbirds_trains_on_its_official_groups(real_data):
    table = read_benchmark("waterbirds", real_data / "metadata_waterbirds.csv")
    task = TableTask(np.zeros((len(table), 1)), table.label, table.attribute, split=table.split)
    assert counts_of(task, task.train).tolist() == [[3498, 184], [56, 1057]]
    assert counts_of(task, task.evaluation).tolist() == [[2255, 2255], [642, 642]]
