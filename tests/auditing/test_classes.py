import pytest
from sklearn.linear_model import LogisticRegression

import shortcutlab as sl
from shortcutlab._core.errors import InputError
from shortcutlab.auditing.classes import match_classes, warn_if_reordered

UNNAMED, STARS = ["LABEL_0", "LABEL_1"], [f"{k} stars" for k in range(1, 6)]


@pytest.mark.parametrize(
    ("stated", "y", "names", "expected"),
    [
        (["rotten", "fresh"], ["fresh", "rotten"], None, ["rotten", "fresh"]),
        (["NEGATIVE", "POSITIVE"], ["Positive", "negative"], None, ["negative", "Positive"]),
        (["rotten", "fresh"], [1, 0], None, [0, 1]),
        (["1", "0"], [0, 1], None, [1, 0]),
        (UNNAMED, [True, False], None, [False, True]),
        (UNNAMED, ["label_1", "label_0"], None, ["label_0", "label_1"]),
        (STARS, [0, 1, 2, 3, 4], None, [0, 1, 2, 3, 4]),
        (["a", "b", "b", "c"], ["c", "a"], None, ["a", "b (output 1)", "b (output 2)", "c"]),
        (["rotten", "fresh"], [0, 1], ["fresh", "rotten"], [1, 0]),
        (["NEGATIVE", "POSITIVE"], [0, 1], ["neg", "pos"], [0, 1]),
        (UNNAMED, [0, 1], ["neg", "pos"], [0, 1]),
    ],
)
def test_labels_are_matched_by_name_and_else_by_number(stated, y, names, expected):
    assert match_classes(stated, y, by_number=True, names=names) == expected


@pytest.mark.parametrize(
    ("stated", "y", "names"),
    [
        (UNNAMED, ["cat", "dog"], None),
        (UNNAMED, [1, 2], None),
        (UNNAMED, [-1, 1], None),
        (["NEGATIVE", "POSITIVE"], ["neg", "pos"], None),
        (["NEGATIVE", "POSITIVE"], ["negative", "neutral", "positive"], None),
        (["POSITIVE", "NEGATIVE"], [0, 1], ["neg", "pos"]),
        (["1", "2", "3"], [0, 1, 2], None),
        (STARS, [1, 2, 3, 4], None),
        (["a", "b", "b"], ["a", "b"], None),
        (["a", "b"], ["a", "A"], None),
        ([None, None], [0, 1], None),
    ],
)
def test_an_order_that_cannot_be_known_is_asked_for(stated, y, names):
    with pytest.raises(InputError, match="--classes"):
        match_classes(stated, y, by_number=True, names=names)


def test_classes_that_contradict_the_model_are_warned_of():
    with pytest.warns(UserWarning, match="the model calls it 'rotten'"):
        warn_if_reordered(["rotten", "fresh"], ["Fresh", "Rotten"])


@pytest.mark.parametrize(
    ("stated", "y"),
    [
        (["POSITIVE", "NEGATIVE"], ["neg", "pos"]),
        (["rotten", "fresh"], ["good", "fresh"]),
        (STARS, [1, 2]),
    ],
)
def test_sorted_order_never_overrules_the_models_names(stated, y):
    with pytest.raises(InputError, match="--classes"):
        match_classes(stated, y, by_number=True, by_sorting=True)


@pytest.mark.parametrize("job", [sl.audit, sl.repair])
def test_a_warning_about_classes_points_at_the_callers_line(job):
    x, y = [[0.0], [1.0]] * 10, ["cat", "dog"] * 10
    with pytest.warns(UserWarning, match="the model calls it") as caught:
        job(LogisticRegression().fit(x, y), x, y=y, classes=["dog", "cat"])
    assert caught[0].filename == __file__
