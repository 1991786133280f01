import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shortcutlab as sl


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flipped(rng, y, share):
    return np.where(rng.random(len(y)) < share, 1 - y, y)


def test_pairing_finds_a_change_that_separate_intervals_hide(rng):
    y, site = rng.integers(2, size=(2, 2000))
    old = flipped(rng, y, 0.3)
    new = np.where(rng.random(2000) < 0.1, y, old)
    found = sl.compare(y=y, attribute=site, predictions={"old": old, "new": new})
    name = "mean_group_accuracy"
    assert found.after["intervals"][name][0] < found.before["intervals"][name][1]
    assert found.verdict == "better"
    for key in ("accuracy", name, "worst_group_accuracy"):
        assert found.change[key] == pytest.approx(found.after[key] - found.before[key])
    back = sl.compare(y=y, attribute=site, predictions=pd.DataFrame({"new": new, "old": old}))
    assert (back.verdict, back.summary[0]) == ("worse", "old is worse than new across the groups.")


@pytest.mark.parametrize("grouping", ["each", "present", "crossed"])
def test_changes_are_of_the_groups_that_the_audits_have(rng, grouping):
    y, a, b = rng.integers(2, size=(3, 600))
    models = {"old": flipped(rng, y, 0.1 + 0.3 * a), "new": flipped(rng, y, 0.2)}
    found = sl.compare(y=y, attribute={"a": a, "b": b}, predictions=models, grouping=grouping)
    for key in ("accuracy", "mean_group_accuracy", "worst_group_accuracy"):
        assert found.change[key] == pytest.approx(found.after[key] - found.before[key])
    sides = zip(found.before["groups"], found.after["groups"], strict=True)
    expected = [new["accuracy"] - old["accuracy"] for old, new in sides]
    assert [group["change"] for group in found.groups] == pytest.approx(expected)


def test_equal_models_are_seldom_told_apart_on_copies_of_subjects(rng):
    def verdict(**subjects):
        y, site = rng.integers(2, size=(2, 100))
        models = {name: np.repeat(flipped(rng, y, 0.2), 10) for name in "ab"}
        given = {"y": np.repeat(y, 10), "attribute": np.repeat(site, 10), "predictions": models}
        return sl.compare(**given, **subjects).verdict != "no_clear_change"

    assert sum(verdict(subjects=np.arange(1000) // 10) for _ in range(30)) <= 3
    assert sum(verdict() for _ in range(30)) >= 9


def test_scores_have_their_own_thresholds_and_a_change_in_auc(rng):
    y = rng.integers(2, size=500)
    logit = 2 * y + rng.normal(size=500)
    scores = {"old": logit - 1, "new": logit + 1}
    found = sl.compare(y=y, scores=scores, threshold={"old": 0, "new": 2})
    assert (found.verdict, found.change["auc"], found.change["accuracy"]) == (
        "no_clear_change",
        0,
        0,
    )
    noisy = sl.compare(y=y, scores=scores | {"new": logit - 1 + rng.normal(size=500)})
    assert noisy.change["intervals"]["auc"][1] < 0


def test_a_model_with_swapped_classes_is_not_compared(rng):
    y = rng.integers(2, size=200)
    found = sl.compare(y=y, predictions={"old": 1 - y, "new": y})
    assert found.verdict == "inconclusive"
    assert "far below chance" in str(found)


@pytest.mark.parametrize("models", [None, [0, 1], {"a": [0, 1]}, dict.fromkeys("abc", (0, 1))])
def test_anything_but_two_named_models_is_refused(models):
    with pytest.raises(sl.InputError, match="two models by name"):
        sl.compare(y=[0, 1], predictions=models)


def test_the_first_stored_format_loads_and_draws():
    folder = shutil.copytree(Path(__file__).parents[1] / "samples/comparison-1", "stored")
    assert sl.Comparison.load(folder).verdict == "better"
    assert "new is better than old" in sl.report(folder).read_text("utf-8")
