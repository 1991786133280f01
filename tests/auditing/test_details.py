"""Rates, training counts and examples, and the loading of stored audits."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from PIL import Image
from sklearn.metrics import roc_auc_score

import shortcutlab as sl
from shortcutlab._core.storage import to_json

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr("shortcutlab.auditing.audit_report.save_figure", lambda *_: "")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y, site = rng.integers(2, size=(2, 400))
    p = 1 / (1 + np.exp(1.5 - 2 * y - site - rng.normal(size=400)))
    return {"y": y, "attribute": site, "scores": p}


def test_rates_are_those_of_fairlearn_and_scikit_learn(data):
    y, site, p = data.values()
    overall, *sites = sl.audit(**data, threshold=0.3).rates
    assert overall["auc"] == pytest.approx(roc_auc_score(y, p))
    metrics = {f.__name__: f for f in (false_positive_rate, false_negative_rate)}
    theirs = MetricFrame(metrics=metrics, y_true=y, y_pred=p >= 0.3, sensitive_features=site)
    for value, ours in enumerate(sites):
        assert ours["auc"] == pytest.approx(roc_auc_score(y[site == value], p[site == value]))
        assert {name: ours[name] for name in metrics} == pytest.approx(
            dict(theirs.by_group.loc[value])
        )


def test_copies_of_a_subject_do_not_narrow_the_rates(data):
    def widths(**given):
        return np.diff(list(sl.audit(**given).rates[1]["intervals"].values())).ravel()

    copies = {name: np.repeat(values, 10) for name, values in data.items()}
    assert (widths(**copies) < 0.4 * widths(**data)).all()
    assert widths(**copies, subjects=np.arange(4000) // 10) == pytest.approx(
        widths(**data), rel=0.1
    )


def test_each_of_several_classes_is_rated_against_the_rest():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    p = np.exp(np.eye(3)[y] + rng.normal(size=(300, 3)))
    p /= p.sum(axis=1, keepdims=True)
    rates = sl.audit(y=y, scores=p).rates
    assert [each["auc"] for each in rates] == pytest.approx(
        roc_auc_score(y, p, multi_class="ovr", average=None)
    )


def test_a_value_with_one_label_has_no_auc():
    y, site = [0, 1, 0, 0] * 10, [0, 0, 1, None] * 10
    rates = sl.audit(y=y, attribute=site, scores=[0.2, 0.8] * 20, partial_attribute=True).rates
    assert [each["count"] for each in rates] == [40, 20, 10]
    assert (rates[2]["auc"], rates[2]["false_negative_rate"]) == (None, None)


def test_training_rows_of_a_measurement_fall_into_the_same_bins(data):
    age = np.random.default_rng(1).integers(18, 90, size=400)
    found = sl.audit(**data | {"attribute": age}, training_groups=(data["y"], age))
    assert found.groups["training_count"].tolist() == found.groups["count"].tolist()
    assert found.worst_group in found.to_dict()["groups"]


@pytest.mark.parametrize("has_attribute", [True, False])
def test_texts_are_shown_escaped_or_are_in_no_file(data, tmp_path, has_attribute):
    texts = pd.Series([f"<b>secret {row}</b>" for row in range(400)])
    data["attribute"] = data["attribute"] if has_attribute else None
    found = sl.audit(**data, inputs=texts)
    assert found.examples["text"].tolist() == texts[found.examples["row"]].tolist()
    for group, row, correct in found.examples.query("group >= 0")[
        ["group", "row", "correct"]
    ].values:
        assert found.groups["label"][group] == data["y"][row]
        assert not has_attribute or found.groups["attribute"][group] == data["attribute"][row]
        assert correct == ((data["scores"][row] > 0.5) == data["y"][row])
    out = tmp_path / "out"
    page = found.save(out).read_text("utf-8")
    assert page.count("&lt;b&gt;secret") == len(found.examples) == (24 if has_attribute else 62)
    assert sl.report(out).read_text("utf-8") == page
    assert "secret" not in to_json(found.to_dict()) + found._repr_html_()
    sl.load_audit(out).save(out, overwrite=True, show_inputs=False)
    assert not list(out.rglob("*.parquet"))
    assert not [
        path for path in out.rglob("*.*") if path.is_file() and b"secret" in path.read_bytes()
    ]


@pytest.mark.parametrize("form", ["paths", "pictures", "last", "first"])
def test_images_become_thumbnails(tmp_path, form):
    y = np.arange(8) % 2
    pixels = np.zeros((8, 150, 300, 3), np.uint8)
    pixels[np.arange(8), :, :, y] = 255
    pictures, paths = list(map(Image.fromarray, pixels)), [f"{tmp_path}/{n}.png" for n in range(8)]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    first = pixels.transpose(0, 3, 1, 2) / 100 - 1
    inputs = {"paths": paths, "pictures": pictures, "last": pixels, "first": first}[form]
    found = sl.audit(y=y, attribute=np.arange(8) // 4, predictions=y, inputs=inputs)
    for row, image in found.examples[["row", "image"]].values:
        thumbnail = Image.open(io.BytesIO(image))
        assert (thumbnail.size, np.argmax(thumbnail.getpixel((9, 9)))) == ((128, 64), y[row])
    assert found.save(tmp_path / "out").read_text("utf-8").count("data:image/jpeg") == 8


@pytest.mark.parametrize(("inputs", "cause"), [(["a"], "1 rows of inputs"), ("a", "for each row")])
def test_inputs_that_are_not_one_a_row_are_refused(data, inputs, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.audit(**data, inputs=inputs)


@pytest.mark.parametrize("labels", [[0, 1], ["=a", "NA"], [False, True]])
@pytest.mark.parametrize("has_attribute", [True, False])
def test_a_saved_audit_loads_whole(data, tmp_path, labels, has_attribute):
    data |= {
        "y": np.array(labels)[data["y"]],
        "attribute": data["attribute"] if has_attribute else None,
    }
    found = sl.audit(**data)
    loaded = sl.load_audit(found.save(tmp_path / "out").parent)
    assert json.loads(to_json(loaded.to_dict())) == json.loads(to_json(found.to_dict()))
    if not has_attribute:
        pd.testing.assert_frame_equal(loaded.suspects, found.suspects)


def test_the_first_stored_format_loads_and_damage_is_named():
    found = sl.load_audit(shutil.copytree(SAMPLES / "audit-1", "old"))
    stored = json.loads(Path("old/audit.json").read_text("utf-8"))
    assert (found.relies, found.rates, found.to_dict()["groups"]) == (True, [], stored["groups"])
    assert "label waterbird, place land" in found.save("new").read_text("utf-8")
    for groups in (3, [{}]):
        Path("old/audit.json").write_text(json.dumps(stored | {"groups": groups}))
        with pytest.raises(sl.InputError, match="damaged"):
            sl.load_audit("old")
