from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from auditing.simulated import embedded
from numpy.testing import assert_allclose, assert_array_equal

from shortcutlab._core.errors import InputError
from shortcutlab.auditing import recipes
from shortcutlab.auditing.repair import repair
from shortcutlab.auditing.repaired import Repair

SAMPLES = Path(__file__).parents[1] / "samples"
LEANING = (np.array([[1.0, 1, 0, 0, 0, 0, 0, 0]]), [0])


def worst_on_new_rows(predict):
    new = embedded(99, rows=8000, strength=0)
    right = pd.Series(predict(new["embeddings"]) == new["y"])
    return right.groupby([new["y"], new["attribute"]]).mean().min()


@pytest.mark.parametrize(
    ("method", "fitting"),
    [("dfr", "group"), ("group-balanced", "group"), ("afr", "class"), ("self", "class")],
)
def test_a_repair_helps_on_new_rows_and_records_its_labels(method, fitting):
    fix = repair(**embedded(), head=LEANING, method=method)
    assert fix.helped
    assert fix.before["worst_group_accuracy"] < 0.15
    assert worst_on_new_rows(fix.predict) > 0.7
    assert fix.labels_used == {"fitting": fitting, "selection": "group"}


def test_class_balancing_lifts_a_rare_class_and_never_sees_the_attribute():
    data = embedded(rows=4000, strength=0)
    kept = (data["y"] == 0) | (np.arange(4000) < 400)
    data = {name: values[kept] for name, values in data.items()}
    blind = repair(y=data["y"], embeddings=data["embeddings"])
    assert (blind.method, blind.helped) == ("class-balanced", True)
    assert blind.labels_used == {"fitting": "class", "selection": "class"}
    assert_allclose(repair(**data, method="class-balanced").weight, blind.weight)


def test_before_is_the_model_if_known_and_otherwise_said_to_be_a_stand_in():
    data = embedded()
    given = repair(**data, predictions=data["attribute"])
    assert (given.baseline, given.before["worst_group_accuracy"]) == ("predictions", 0)
    guessed = repair(**data)
    assert (guessed.baseline, guessed.helped) == ("stand-in", True)
    assert "stand-in" in str(guessed)


@pytest.mark.parametrize("test", [None, np.arange(300) < 100])
def test_no_row_is_scored_by_a_head_that_saw_it(monkeypatch, test):
    fit_head = recipes.fit_head

    def memorising(method, x, y, *rest, **options):
        head = fit_head(method, x, y, *rest, **options)
        head.weight[:], head.bias[:] = np.eye(2)[y].T @ x, [0, 1e-3]
        return head

    monkeypatch.setattr(recipes, "fit_head", memorising)
    data = embedded(rows=300) | {"embeddings": np.eye(300)}
    fix = repair(**data, test=test)
    assert [group["accuracy"] for group in fix.after["groups"]] == [0, 0, 1, 1]
    assert (fix.predict(np.eye(300)) == data["y"])[100:].all()


def test_held_out_rows_score_the_returned_head_and_do_not_shape_it():
    data, test = embedded(), np.arange(1500) % 3 == 0
    fix = repair(**data, test=test)
    assert fix.after["accuracy"] == np.mean((fix.predict(data["embeddings"]) == data["y"])[test])
    assert_array_equal(fix.weight, repair(**{k: v[~test] for k, v in data.items()}).weight)


def test_it_says_so_when_it_did_not_help():
    data = embedded(core=0)
    coin = repair(**data, head=LEANING)
    assert coin.after["worst_group_accuracy"] > coin.before["worst_group_accuracy"] + 0.3
    data = embedded()
    same = repair(**data, predictions=data["embeddings"][:, 0] > 0)
    worse = repair(**data, predictions=data["y"])
    verdicts = [fix.verdict for fix in (coin, same, worse)]
    assert verdicts == ["no_better_than_guessing", "no_clear_change", "worse"]
    assert all("did not help" in fix.summary[0] for fix in (coin, same, worse))


def test_row_order_changes_nothing_and_the_seed_does():
    data, order = embedded(rows=400), np.random.default_rng(1).permutation(400)
    fix, shuffled = repair(**data), repair(**{k: v[order] for k, v in data.items()})
    assert_array_equal(fix.weight, shuffled.weight)
    assert fix.to_dict() == shuffled.to_dict()
    assert not np.array_equal(fix.weight, repair(**data, seed=1).weight)


@pytest.mark.parametrize("names", [["zebra", "ant"], [True, False], [7, -1], [2.5, 1.0]])
def test_labels_come_back_as_given_also_from_a_saved_repair(names, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "shortcutlab.auditing.repair_report.write_report", lambda directory: directory
    )
    data = embedded(rows=300, core=12)
    y = [names[code] for code in data["y"]]
    fix = repair(**data | {"y": y})
    fix.save(tmp_path / "fix")
    for each in (fix, Repair.load(tmp_path / "fix")):
        found = each.predict(data["embeddings"]).tolist()
        assert (found, type(found[0])) == (y, type(y[0]))
    with pytest.raises(InputError, match="already holds"):
        fix.save(tmp_path / "fix")


def test_the_first_stored_format_still_loads():
    fix = Repair.load(SAMPLES / "repair-1")
    assert fix.predict([[2, -3], [-2, 3]]).tolist() == ["waterbird", "landbird"]
    assert fix.helped


@pytest.mark.parametrize("method", ["dfr", "group-balanced", "class-balanced", "afr", "self"])
def test_a_tiny_table_with_a_lone_and_an_empty_group_works(method):
    y, attribute = [0, 0, 0, 1, 1, 1, 2, 2, 2], [0, 0, 1, 1, 1, 1, 0, 1, 1]
    fix = repair(y=y, attribute=attribute, embeddings=np.eye(4)[y], method=method)
    assert np.isfinite(fix.weight).all()
    assert not fix.helped
    assert "Empty" in fix.warnings[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attribute": [None, 1] * 50}, "attribute is missing in 50 of 100 rows"),
        ({"attribute": None, "method": "dfr"}, "needs an attribute"),
        ({"method": "DRF"}, "Did you mean 'dfr'"),
        ({"embeddings": None}, "needs embeddings"),
        ({"y": [0] * 98 + [1] * 2}, "label 1 has too few rows"),
        ({"head": (np.ones((2, 3)), [0, 0])}, "reads 3 units"),
        ({"head": (np.ones((8, 2)), [0, 0])}, "transpose"),
        ({"head": LEANING, "predictions": [0, 1] * 50}, "no effect"),
        ({"test": [True] * 100}, "leave others"),
        ({"test": [3, 4, 5]}, "true or false"),
    ],
)
def test_bad_input_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        repair(**embedded(rows=100) | change)


def test_a_layer_that_trades_accuracy_for_near_guessing_has_not_helped():
    data = embedded(rows=6000, core=4)
    guesses = data["embeddings"][:, :2].sum(axis=1) > 0
    faint = embedded(rows=6000, core=0.3)
    fix = repair(**faint, predictions=guesses)
    assert fix.change["intervals"]["worst_group_accuracy"][0] > 0
    assert 0.5 < fix.after["intervals"]["mean_group_accuracy"][0] < 0.6
    assert fix.verdict == "no_better_than_guessing"
