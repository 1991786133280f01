import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from auditing.simulated import embedded, labels, predictions
from fairlearn.metrics import MetricFrame, count
from sklearn.metrics import accuracy_score

from shortcutlab._core.errors import InputError
from shortcutlab._core.storage import to_json
from shortcutlab.auditing.audit import audit


def from_counts(table):
    """Return an audit's arguments from {(label, attribute): (rows, hits)}."""
    rows = [
        (y, a, y if i < hits else 1 - y) for (y, a), (n, hits) in table.items() for i in range(n)
    ]
    return dict(
        zip(("y", "attribute", "predictions"), map(list, zip(*rows, strict=True)), strict=True)
    )


def leaning(data):
    return data | {"predictions": data["embeddings"][:, :2].sum(axis=1) > 0}


def test_group_metrics_agree_with_fairlearn():
    rng = np.random.default_rng(0)
    y, a = labels(rng, 900, classes=3, values=4, strength=0.5)
    p = predictions(rng, y, a, shortcut=0.3)
    metrics, groups = {"accuracy": accuracy_score, "count": count}, {"y": y, "a": a}
    peer = MetricFrame(metrics=metrics, y_true=y, y_pred=p, sensitive_features=groups)
    found = audit(y=y, attribute=a, predictions=p)
    ours = found.groups.set_index(["label", "attribute"])[["accuracy", "count"]]
    assert ours.index.tolist() == peer.by_group.index.tolist()
    np.testing.assert_allclose(ours, peer.by_group)
    assert found.accuracy == pytest.approx(peer.overall["accuracy"])
    assert found.worst_group_accuracy == pytest.approx(peer.group_min()["accuracy"])
    assert found.mean_group_accuracy == pytest.approx(peer.by_group["accuracy"].mean())


def simulate(seed, shortcut):
    """Audit a model of random accuracy on 2 or 3 classes, with 1 to 3 attributes."""
    rng = np.random.default_rng(seed)
    classes, values = rng.integers(2, 4, size=2)
    y, a = labels(rng, rng.integers(600, 2000), classes=classes, values=values, strength=0.7)
    accuracy = rng.uniform(0.6, 0.98)
    others = {f"other {n}": rng.integers(2, size=len(y)) for n in range(rng.integers(3))}
    p = predictions(rng, y, a, accuracy=accuracy, shortcut=shortcut)
    return audit(y=y, attribute={"a": a, **others}, predictions=p), accuracy


def test_models_that_ignore_the_attribute_are_cleared_and_covered():
    audits = [simulate(seed, 0) for seed in range(200)]
    assert np.mean([found.relies for found, _ in audits]) <= 0.07
    for name in ("accuracy", "mean_group_accuracy", "worst_group_accuracy"):
        limits = [(*found.intervals[name], truth) for found, truth in audits]
        assert np.mean([low <= truth <= high for low, high, truth in limits]) >= 0.92
    limits = [(*each, truth) for found, truth in audits for each in found.groups["interval"]]
    assert np.mean([low <= truth <= high for low, high, truth in limits]) >= 0.92


def test_a_planted_shortcut_is_found():
    audits = [simulate(seed, 0.3)[0] for seed in range(200, 400)]
    assert (
        np.mean([found.relies and found.attributes[0]["name"] == "a" for found in audits]) >= 0.95
    )


def test_each_accuracy_has_its_own_name_and_the_largest_group_can_be_worst():
    data = from_counts(
        {(0, "a"): (200, 100), (0, "b"): (50, 45), (1, "a"): (50, 40), (1, "b"): (50, 50)}
    )
    training = {(0, "a"): 1, (0, "b"): 1, (1, "a"): 0, (1, "b"): 8}
    found = audit(**data, training_groups=training)
    assert found.accuracy == pytest.approx(235 / 350)
    assert found.mean_group_accuracy == pytest.approx(0.8)
    assert found.training_weighted_accuracy == pytest.approx(0.94)
    assert found.worst_group_accuracy == 0.5
    assert "label 0, attribute a, with 200 rows" in str(found)
    assert audit(**data).training_weighted_accuracy is None
    as_rows = audit(**data, training_groups=(data["y"], data["attribute"]))
    assert as_rows.training_weighted_accuracy == pytest.approx(found.accuracy)


def test_for_two_by_two_the_pull_is_the_spurious_correlation_whichever_way_values_sort():
    data = from_counts(
        {(0, "z"): (400, 380), (0, "a"): (40, 20), (1, "z"): (40, 10), (1, "a"): (400, 360)}
    )
    found = audit(**data)
    assert found.spurious_correlation == pytest.approx((0.95 - 0.5 + 0.9 - 0.25) / 2)
    assert found.attributes[0]["pull"]["value"] == pytest.approx(found.spurious_correlation)
    assert found.core_correlation == pytest.approx(0.3)


def test_an_attribute_that_does_not_map_onto_the_classes_is_not_forced_to():
    rng = np.random.default_rng(0)
    y, site = labels(rng, 3000, values=5, strength=0)
    p = np.where(site == 3, 1, predictions(rng, y, site))
    found = audit(y=y, attribute=site, predictions=p)
    pull = found.attributes[0]["pull"]
    assert (found.verdict, found.spurious_correlation) == ("relies", None)
    assert (pull["attribute"], pull["towards"]) == (3, 1)


def test_harder_rows_are_reported_but_not_as_a_shortcut():
    found = audit(**from_counts({(y, a): (500, 450 - 100 * a) for y in (0, 1) for a in (0, 1)}))
    assert found.verdict == "no_reliance"
    assert "Accuracy does differ" in found.warnings[0]


def test_a_group_of_one_row_is_computed_flagged_and_named():
    table = {(0, 0): (200, 180), (0, 1): (200, 180), (1, 0): (1, 1), (1, 1): (200, 180)}
    found = audit(**from_counts(table))
    lone = found.groups.iloc[2]
    assert (lone["accuracy"], lone["small"], lone["interval"]) == (
        1,
        True,
        pytest.approx([0.025, 1]),
    )
    assert found.verdict == "too_few_rows"
    assert "Label more rows with label 1, attribute 0 (has 1)." in found.summary
    assert audit(**from_counts(table | {(0, 1): (200, 100)})).relies  # It hides nothing.


def test_an_empty_group_is_reported_and_left_out():
    found = audit(**from_counts({(0, 0): (50, 50), (0, 3): (50, 45), (1, 3): (50, 40)}))
    assert found.empty_groups == [{"label": 1, "attribute": 0, "attribute_name": "attribute"}]
    assert found.mean_group_accuracy == pytest.approx(0.9)
    assert "Empty" in found.warnings[0]


def test_an_attribute_that_is_the_label_cannot_be_judged_or_pass_for_the_real_feature():
    data = embedded(core=0, strength=1)
    assert audit(**leaning(data)).verdict == "too_few_rows"
    data = embedded(core=0)
    kept = (data["y"] == 0) | (data["attribute"] == 1)
    assert audit(**leaning({k: v[kept] for k, v in data.items()})).verdict != "relies_repairable"


def test_a_constant_predictor_is_flagged():
    data = embedded()
    found = audit(y=data["y"], attribute=data["attribute"], predictions=[1] * 1500)
    assert found.verdict == "constant_predictor"
    assert "constant predictor" in str(found)


def test_decodability_alone_is_not_reliance():
    data = embedded()
    found = audit(**data, predictions=data["embeddings"][:, 0] > 0)
    assert found.verdict == "no_reliance"
    assert found.decoded_spurious > 0.95
    blind = audit(**data)
    assert (blind.verdict, blind.accuracy, blind.relies) == ("no_predictions", None, False)


def test_a_learned_real_feature_is_told_from_an_unlearned_one():
    knows = audit(**leaning(embedded()))
    low, high = knows.intervals["decoded_core"]
    assert knows.verdict == "relies_repairable"
    assert low < 0.683 < high  # 2Φ(1) − 1, the best that unit 0 allows.
    # More units than rows in a fit: a decoder scored on its own rows would look perfect.
    assert audit(**leaning(embedded(core=0, units=500))).verdict == "relies_core_not_learned"


def test_units_are_sorted_by_what_they_serve_and_shared_ones_have_a_cost():
    data = embedded()
    units = audit(**data).attributes[0]["units"]
    assert (units["core"], units["spurious"], units["shared"]) == ([0], [1], [])
    x = embedded(core=5)["embeddings"]
    x[:, 0], x[:, 1], x[:, 2] = x[:, 0] + x[:, 1], x[:, 0] - x[:, 1], 7
    units = audit(**data | {"embeddings": x}).attributes[0]["units"]
    assert (units["shared"], units["active"]) == ([0, 1], 7)
    assert units["core_cost"]["interval"][0] > 0.7


def test_row_order_and_containers_change_nothing():
    data = leaning(embedded(rows=400))
    expected = json.loads(to_json(audit(**data).to_dict()))
    order = np.random.default_rng(1).permutation(400)
    for convert in (
        np.ndarray.tolist,
        torch.tensor,
        lambda v: pd.DataFrame(v, index=order).squeeze(),
    ):
        found = audit(**{name: convert(values[order]) for name, values in data.items()})
        assert json.loads(to_json(found.to_dict())) == expected


def test_several_attributes_overlap_cross_or_count_where_present():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    table = pd.DataFrame(rng.random((2000, 3)) < 0.3, columns=["a", "b", "c"])
    data = {
        "y": y,
        "attribute": table,
        "predictions": predictions(rng, y, table["b"] * 1, shortcut=0.5),
    }
    found = audit(**data)
    assert (found.attributes[0]["name"], found.verdict) == ("b", "relies")
    assert [each["verdict"] for each in found.attributes[1:]] == ["no_reliance"] * 2
    assert found.groups["count"].sum() == 6000
    present = audit(**data, grouping="present").groups
    assert present["attribute"].tolist() == [True] * 6
    assert present["count"].sum() == table.to_numpy().sum()
    crossed = audit(**data, grouping="crossed").groups
    assert (len(crossed), crossed["count"].sum()) == (16, 2000)


@pytest.mark.parametrize("given", ["embeddings", "logits", "labels"])
def test_without_an_attribute_minority_rows_rank_first(given):
    data = embedded(strength=0.9)
    minority = data["y"] != data["attribute"]
    logits = np.outer(data["embeddings"][:, :2].sum(axis=1), [-1, 1])
    evidence = {"embeddings": data["embeddings"]}
    if given != "embeddings":
        evidence = {"predictions": logits if given == "logits" else logits.argmax(axis=1)}
    found = audit(y=data["y"], **evidence)
    assert found.verdict == "no_attribute"
    assert minority.mean() < 0.06
    assert minority[found.suspects["row"][:40]].mean() > 0.7


def test_scores_follow_the_stated_order_of_classes():
    y, scores = ["dog", "cat"] * 20, [[0.9, 0.1], [0.2, 0.8]] * 20
    assert audit(y=y, predictions=scores).accuracy == 0
    assert audit(y=y, predictions=scores, classes=["dog", "cat"]).accuracy == 1
    assert audit(y=[0, 2], predictions=[[5, 0, 1], [0, 5, 1]]).accuracy == 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attribute": ["a", None] * 20}, "attribute is missing in 20 of 40 rows"),
        ({"attribute": [0, 1]}, "40 labels but 2 rows of attribute"),
        ({"attribute": np.arange(40)}, "looks like an id"),
        ({"attribute": [1] * 40}, "in every row"),
        ({"y": [1] * 40}, "two or more classes"),
        ({"predictions": [0.2, 0.9] * 20}, "threshold"),
        ({"predictions": [-1, 1] * 20}, "Write both in the same way"),
        ({"predictions": None}, "nothing to audit"),
        ({"embeddings": np.zeros((39, 2))}, "39 rows of embeddings"),
        ({"grouping": "crossed"}, "two or more attributes"),
        ({"classes": [0, 1]}, "needs a model"),
        ({"head": "fc"}, "no effect"),
        ({"training_groups": {(7, 7): 1}}, "None of the audited groups"),
        ({"training_groups": [0.1, 0.2, 0.3, 0.4]}, "must be"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        audit(
            **{"y": [0, 1] * 20, "attribute": [0, 0, 1, 1] * 10, "predictions": [0, 1] * 20}
            | change
        )


@pytest.mark.parametrize("rows", [3, 4, 5, 9])
def test_a_tiny_table_of_constant_embeddings_gives_finite_results(rows):
    y, attribute = np.arange(rows) % 2, np.arange(rows) // 2 % 2
    found = audit(y=y, attribute=attribute, predictions=y, embeddings=np.ones((rows, 3)))
    assert found.verdict == "too_few_rows"
    assert np.isfinite(list(found.intervals.values())).all()


def test_arrays_need_no_pytorch():
    code = (
        "import sys, shortcutlab as sl\n"
        "data = dict(y=[0, 1] * 6, attribute=[0, 0, 1] * 4, embeddings=[[0], [1]] * 6)\n"
        "sl.audit(**data), sl.repair(**data)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("core", [0, 4])
def test_embeddings_of_other_rows_are_not_taken_for_an_unlearned_feature(core):
    data = leaning(embedded(core=core))
    found = audit(**data | {"embeddings": data["embeddings"][::-1]})
    assert found.verdict == "relies"
    assert "in the order of the rows" in str(found)


def test_a_model_that_uses_the_real_feature_has_learned_it_whatever_the_decoder_finds():
    data = leaning(embedded(core=5))
    found = audit(**data | {"embeddings": data["embeddings"][:, 1:]})
    assert found.intervals["decoded_core"][1] < 0.2 < found.intervals["core_correlation"][0]
    assert found.verdict == "relies"


def test_among_many_rare_classes_some_go_unpredicted_and_others_are_predicted():
    y = np.arange(300) % 100
    found = audit(y=y, predictions=np.where(y < 5, y + 100, y))
    assert found.accuracy == 0.95
    assert "15 predictions are of a class that no row has" in str(found)


def test_whole_numbered_scores_are_not_taken_for_labels():
    with pytest.raises(InputError, match="Write both in the same way"):
        audit(y=[0, 1] * 50, predictions=list(range(100)))


def test_columns_of_scores_that_are_named_for_the_labels_go_by_name():
    scores = pd.DataFrame({"Dog": [0.9, 0.2], "eel": [0, 0], "cat": [0.1, 0.8]})
    assert audit(y=["dog", "cat"], predictions=scores).accuracy == 1
    assert audit(y=["dog", "cat"], predictions=scores[["Dog", "cat"]]).accuracy == 1


def test_arrays_given_by_position_are_not_a_reason_to_install_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="give arrays by name"):
        audit([0, 1], [0, 1])


def test_a_decoder_near_guessing_that_loses_accuracy_is_no_repair():
    guesses = leaning(embedded(rows=6000, core=4))["predictions"]
    found = audit(**embedded(rows=6000, core=0.3), predictions=guesses)
    assert 0 < found.intervals["decoded_core"][0] < found.decoded_core < found.core_correlation
    assert found.verdict == "relies"
