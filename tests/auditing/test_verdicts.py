import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from auditing.simulated import labels, predictions
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from shortcutlab import InputError, audit
from shortcutlab.auditing.gates import check_audit

ROOT = Path(__file__).parents[2]
CALIBRATION = runpy.run_path(str(ROOT / "benchmarks/calibration.py"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def first(found):
    return found.attributes[0]


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("name", CALIBRATION["WITHOUT_RELIANCE"])
def test_reliance_is_seldom_claimed_where_there_is_none(name, scored):
    found = CALIBRATION["verdicts"](CALIBRATION["WITHOUT_RELIANCE"][name], range(8), scored)
    assert found["relies"] <= 1


@pytest.mark.parametrize("name", CALIBRATION["WITH_RELIANCE"])
def test_reliance_is_found_where_there_is_some(name):
    found = CALIBRATION["verdicts"](CALIBRATION["WITH_RELIANCE"][name], range(3), scored=True)
    assert found == {"relies": 3}


@pytest.mark.parametrize("scored", [False, True])
def test_wrong_labels_are_measured_and_once_declared_are_no_reliance(rng, scored):
    truth, site = labels(rng, 2000)
    data = {"y": np.where(rng.random(2000) < 0.01, 1 - truth, truth), "attribute": site}
    data |= {"scores": 12 * truth - 6 + rng.normal(size=2000)} if scored else {"predictions": truth}
    found = audit(**data)
    assert first(found)["pull"]["explaining_label_noise"] == pytest.approx(0.01, abs=0.005)
    assert re.search(r"Wrong labels in about [01]\.\d+% of the rows", str(found))
    assert "observational" in str(found)
    assert audit(**data, label_noise=0.01).verdict == "no_reliance"
    assert not audit(**data, label_noise=0.05).relies  # Too high a share makes no opposite pull.


def test_wrong_labels_do_not_explain_a_pull_by_an_attribute_that_is_unrelated_to_the_label(rng):
    y, site = rng.integers(2, size=(2, 2000))
    found = audit(y=y, attribute=site, predictions=predictions(rng, y, site, shortcut=0.4))
    assert found.relies
    assert first(found)["pull"]["explaining_label_noise"] is None


def test_harder_rows_are_no_shortcut(rng):
    y, blurry = (rng.random(2000) < 0.2).astype(int), rng.integers(2, size=2000)
    score = np.where(blurry, 0.5, 1.5) * (2 * y - 1) + rng.normal(size=2000)
    for given in ({"predictions": (score > 0.7) * 1}, {"scores": score, "threshold": 0.7}):
        found = audit(y=y, attribute=blurry, **given)
        assert (found.verdict, first(found)["reason"]) == ("no_reliance", "harder")


def test_noise_past_a_high_threshold_looks_like_a_pull_until_there_are_scores(rng):
    y, noisy = (rng.random(20_000) < 0.1).astype(int), rng.integers(2, size=20_000)
    score = 2 * y - 1 + (1 + noisy) * rng.normal(size=20_000)
    found = audit(y=y, attribute=noisy, predictions=(score > 1.5) * 1)
    assert (found.verdict, first(found)["reason"]) == ("inconclusive", "harder_or_pulled")
    assert "cannot tell" in found.summary[0]
    assert audit(y=y, attribute=noisy, scores=score, threshold=1.5).verdict == "no_reliance"


def test_a_threshold_that_no_negative_reaches_does_not_turn_harder_rows_into_a_pull(rng):
    y, blurry = (rng.random(20_000) < 0.05).astype(int), rng.integers(2, size=20_000)
    score = np.where(blurry, 1.5, 3) * (2 * y - 1) + rng.normal(size=20_000)
    assert audit(y=y, attribute=blurry, predictions=(score > 2.8) * 1).verdict == "inconclusive"


def test_a_pull_on_harder_rows_is_not_cleared_as_growing_noise(rng):
    y, site = (rng.random(8000) < 0.1).astype(int), rng.integers(2, size=8000)
    guess = rng.random(8000) < np.array([[0.007, 0.23], [0.75, 0.6]])[y, site]
    found = audit(y=y, attribute=site, predictions=guess * 1)
    assert (found.verdict, first(found)["reason"]) == ("inconclusive", "harder_or_pulled")


def test_a_large_and_lopsided_rise_in_errors_is_not_cleared():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y, site = rng.integers(2, size=(2, 1000))
        guess = rng.random(1000) < np.array([[0.02, 0.7], [0.98, 0.92]])[y, site]
        assert audit(y=y, attribute=site, predictions=guess * 1).verdict != "no_reliance"


def test_a_calibrated_model_that_falls_back_on_the_prior_is_not_accused(rng):
    y, blur = (rng.random(20_000) < 0.03).astype(int), rng.integers(3, size=20_000)
    signal = 3 - 0.9 * blur
    odds = signal * (signal * (y - 0.5) + rng.normal(size=20_000)) + np.log(0.03 / 0.97)
    assert not audit(y=y, attribute=blur, scores=odds).relies


def test_scores_that_shrink_over_three_grades_are_no_pull(rng):
    y, blur = (rng.random(20_000) < 0.03).astype(int), rng.integers(3, size=20_000)
    odds = (4 * y - 4.5 + rng.normal(size=20_000)) * (1 - 0.3 * blur)
    assert not audit(y=y, attribute=blur, scores=odds).relies


def test_scores_do_not_excuse_a_threshold_that_depends_on_the_attribute():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y, site = (rng.random(4000) < 0.1) * 1, rng.integers(2, size=4000)
        score = 2 * y - 1 + rng.normal(size=4000)
        found = audit(y=y, attribute=site, scores=score, predictions=(score > 1.5 - 0.6 * site) * 1)
        assert found.verdict in ("relies", "inconclusive")


def test_probabilities_of_exactly_zero_do_not_hide_a_pull(rng):
    y, site = (rng.random(4000) < 0.02).astype(int), rng.integers(2, size=4000)
    chance = expit(1.2 * y + site + 0.8 * rng.normal(size=4000) - 5.2).round(2)
    assert (chance == 0).mean() > 0.1
    assert audit(y=y, attribute=site, scores=chance).relies


def test_a_forest_on_harder_rows_is_cleared(rng):
    y, blurry = rng.integers(2, size=(2, 6000))
    x = ((3.5 - 1.7 * blurry) * (y - 0.5))[:, None] + rng.normal(size=(6000, 2))
    forest = RandomForestClassifier(20, random_state=0).fit(x[:1000], y[:1000])
    found = audit(y=y[1000:], attribute=blurry[1000:], scores=forest.predict_proba(x[1000:]))
    assert (found.verdict, first(found)["reason"]) == ("no_reliance", "harder")


def test_scores_of_only_zero_and_one_are_read_as_predictions(rng):
    y, blurry = (rng.random(20_000) < 0.1).astype(int), rng.integers(2, size=20_000)
    guess = (3 - 1.5 * blurry) * (y - 0.5) + rng.normal(size=20_000) > 1.3
    found = audit(y=y, attribute=blurry, scores=guess * 1.0)
    assert not found.relies
    assert (
        first(found)["pull"] == first(audit(y=y, attribute=blurry, predictions=guess * 1))["pull"]
    )


def test_a_pull_that_wrong_labels_may_only_partly_explain_is_left_open():
    simulate = CALIBRATION["WITH_RELIANCE"]["A shortcut, 5% wrong labels declared"]
    case = simulate(np.random.default_rng(0))
    found = audit(predictions=case.pop("scores").argmax(axis=1), **case)
    assert (found.verdict, first(found)["reason"]) == ("inconclusive", "wrong_labels")
    assert "whether wrong labels explain" in found.summary[0]
    assert CALIBRATION["verdicts"](simulate, range(12), scored=False)["no_reliance"] == 0


def test_declaring_more_wrong_labels_than_there_are_errors_does_not_clear_a_shortcut(rng):
    y, site = CALIBRATION["skewed"](rng, 3000, 0.8)
    guess = np.where(rng.random(3000) < 0.25, site, y)
    found = audit(y=y, attribute=site, predictions=guess, label_noise=0.05)
    assert (found.verdict, first(found)["reason"]) == ("inconclusive", "label_noise_too_high")
    assert "Give a lower share" in str(found)


def test_a_tiny_group_leaves_the_other_values_bounded(rng):
    site = np.repeat(["a", "b", "c"], [2000, 2000, 4])
    y = np.arange(len(site)) % 2
    guess = np.where(rng.random(len(y)) < 0.9, y, 1 - y)
    found = audit(y=y, attribute=site, predictions=guess)
    pull = first(found)["pull"]
    assert (found.verdict, pull["bounded"]["attributes"]) == ("too_few_rows", ["a", "b"])
    assert pull["bounded"]["bound"] < 0.06 < 0.5 < pull["bound"]
    assert "for some values: a and b." in str(found)


@pytest.mark.parametrize(
    ("label", "lost", "grew"), [(7, 0.8, True), (3, 0.8, True), (7, 0.3, False)]
)
def test_a_pull_that_grows_in_one_label_of_many_fails_against_a_baseline(rng, label, lost, grew):
    y, mark = rng.integers(100, size=50_000), rng.integers(2, size=50_000)

    def audited(label, lost):
        wrong = rng.random(len(y)) < np.where((y == label) & (mark == 0), lost, 0.05)
        guess = (y + wrong * rng.integers(1, 100, size=len(y))) % 100
        return audit(y=y, attribute=mark, predictions=guess).to_dict()

    failed = check_audit(audited(label, lost), [], audited(7, 0.3)).failed
    assert any(f"grew in label {label}," in each for each in failed) == grew


@pytest.mark.parametrize(("reason", "fails"), [("pull_remains", True), (None, False)])
def test_losing_a_core_that_the_baseline_held_fails_the_gate(rng, reason, fails):
    y, mark = rng.integers(2, size=(2, 400))
    then, now = (audit(y=y, attribute=mark, predictions=mark).to_dict() for _ in range(2))
    then["attributes"][0]["reason"] = reason
    now["attributes"][0]["verdict"] = "relies_core_not_learned"
    assert bool(check_audit(now, [], then).failed) == fails


def test_one_class_of_many_that_needs_its_watermark_is_named(rng):
    y = rng.integers(200, size=100_000)
    mark = rng.random(len(y)) < np.where(y == 7, 0.8, 0.3)
    guess = np.where(rng.random(len(y)) < 0.9, y, rng.integers(200, size=len(y)))
    guess = np.where((y == 7) & ~mark, rng.integers(8, 200, size=len(y)), guess)
    found = audit(y=y, attribute=mark, predictions=guess)
    pull = first(found)["pull"]
    assert (found.verdict, pull["label"], pull["towards"]) == ("relies", 7, 7)
    assert pull["attribute"] is True
    assert "label 7" in found.summary[1]


def test_a_watermark_that_only_its_class_has_is_found_and_the_missing_groups_are_asked_for(rng):
    y = rng.integers(3, size=3000)
    mark = (y == 2) & (rng.random(3000) < 0.9)
    found = audit(y=y, attribute={"mark": mark}, predictions=np.where((y == 2) & ~mark, 0, y))
    assert found.relies
    assert "label 0, mark True (has 0); label 1, mark True (has 0)" in str(found)


@pytest.mark.parametrize(("rows", "low"), [(20_000, 0.003), (100_000, 0.0002)])
def test_fifty_times_the_false_positives_of_a_rare_class_is_reliance(rng, rows, low):
    site, y = rng.integers(2, size=rows), rng.random(rows) < 0.01
    guess = rng.random(rows) < np.where(y, 0.9, np.where(site, 50 * low, low))
    found = audit(y=y, attribute=site, predictions=guess)
    assert found.relies
    assert "-fold" in str(found)


def test_scores_show_a_pull_that_changes_no_prediction(rng):
    case = CALIBRATION["rare_positives"](rng)
    chance = expit(case.pop("scores")[:, 1])
    found = audit(**case, predictions=np.c_[1 - chance, chance])
    assert found.relies
    assert first(found)["pull"]["score_shift"]["value"] == pytest.approx(1.8 / 0.8, abs=0.1)
    never = audit(**case, scores=chance, threshold=0.99)
    assert never.relies
    assert "constant predictor" in str(never)
    seldom = audit(**case, predictions=(chance == chance.max()) * 1)
    assert (seldom.verdict, first(seldom)["reason"]) == ("inconclusive", "seldom_predicted")


def test_two_attributes_that_act_only_together_are_found_among_others(rng):
    y, a, b, c = rng.integers(2, size=(4, 4000))
    found = audit(y=y, attribute={"c": c, "a": a, "b": b}, predictions=a ^ b)
    verdicts = {each["name"]: each["verdict"] for each in found.attributes}
    assert verdicts == {"a": "relies", "b": "relies", "c": "no_reliance"}
    assert re.search("relies on (a together with b|b together with a)", found.summary[0])


def test_a_clearance_bounds_every_label_and_a_rare_class_in_relative_terms(rng):
    y, site = (rng.random(50_000) < 0.02).astype(int), rng.integers(2, size=50_000)
    guess = (rng.random(50_000) < np.where(y, 0.8, 0.01)) * 1
    found = audit(y=y, attribute=site, predictions=guess)
    rates = pd.Series(guess).groupby([y, site]).mean().unstack().to_numpy()
    assert found.verdict == "no_reliance"
    points = float(re.search(r"by ([\d.]+) points at most", str(found))[1])
    factor = float(re.search(r"a factor of ([\d.]+) at most", str(found))[1])
    assert 100 * np.ptp(rates, axis=1).max() < points < 12
    assert rates[0].max() / rates[0].min() < factor < 1.5


def test_one_label_with_few_rows_prevents_a_clearance(rng):
    y = np.repeat(np.arange(20), [30] + [1000] * 19)
    site = np.arange(len(y)) % 2
    found = audit(y=y, attribute=site, predictions=predictions(rng, y, site))
    assert found.verdict == "too_few_rows"
    assert {group["label"] for group in first(found)["needs_rows"]} == {0}


def test_ten_rows_a_patient_count_as_one_patient():
    claims = np.zeros(2)
    for seed in range(30):
        case = CALIBRATION["subjects"](np.random.default_rng(seed))
        claims += audit(**case).relies, audit(**case | {"subjects": None}).relies
    assert claims[0] <= 2 < 6 <= claims[1]


def test_a_decoder_is_not_scored_on_other_rows_of_its_own_subjects(rng):
    who = np.arange(1200) // 10
    y, site = rng.integers(2, size=(2, 120))[:, who]
    x = rng.normal(size=(120, 150))[who] + 0.1 * rng.normal(size=(1200, 150))
    assert audit(y=y, attribute=site, embeddings=x).decoded_core > 0.9
    low, high = audit(y=y, attribute=site, embeddings=x, subjects=who).intervals["decoded_core"]
    assert low < 0 < high
    assert audit(y=y, attribute=site, embeddings=x, subjects=0 * who).decoded_core is None


@pytest.mark.parametrize("shape", ["steep", "jump", "product"])
def test_a_continuous_control_leaves_no_confounding(rng, shape):
    u, v = rng.normal(size=(2, 20_000))
    read = u * v if shape == "product" else u - 0.3
    chance = np.where(read > 0, 0.9, 0.1) if shape == "jump" else expit(3 * read)
    y, site = rng.random((2, 20_000)) < [expit(u), chance]
    data = {"y": y, "attribute": site, "predictions": read > 0}
    assert audit(**data).relies
    found = audit(**data, controls={"u": np.exp(u), "v": v})
    assert found.verdict == "no_reliance"
    assert "hold u and v fixed" in str(found)


def test_an_attribute_that_follows_from_a_control_is_confounded_with_it(rng):
    age, y = rng.uniform(20, 90, 3000), rng.integers(2, size=3000)
    found = audit(y=y, attribute=age > 65, predictions=(age > 65) * 1, controls={"age": age})
    assert (found.verdict, first(found)["reason"]) == ("too_few_rows", "controls")
    assert "confounded with age" in found.summary[0]


def test_a_model_of_adult_that_reads_education_and_capital_does_not_rely_on_occupation(real_data):
    read = runpy.run_path(str(ROOT / "examples/repair_adult.py"))["read"]
    train, test = read(real_data / "adult.data"), read(real_data / "adult.test")
    legitimate = ["education_years", "capital_gain", "capital_loss"]
    model = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    scores = model.fit(train[legitimate], train["income"]).predict_proba(test[legitimate])
    data = {"y": test["income"], "attribute": test["occupation"], "scores": scores}
    found = audit(**data)
    assert found.relies
    assert "observational" in str(found)
    held = audit(**data, controls=test[legitimate])
    assert held.verdict in ("no_reliance", "too_few_rows")
    scores[test["occupation"] == "Sales"] *= [1, 3]
    leaning = data | {"scores": scores / scores.sum(axis=1, keepdims=True)}
    found = audit(**leaning, controls=test[legitimate])
    assert (found.verdict, first(found)["pull"]["attribute"]) == ("relies", "Sales")


def test_an_attribute_that_equals_the_label_is_confounded(rng):
    y = np.arange(600) % 2
    found = audit(y=y, attribute={"dark": y}, predictions=y)
    assert (found.verdict, first(found)["reason"]) == ("too_few_rows", "confounded")
    assert "confounded with the label" in found.summary[0]
    assert "label 0, dark 1 (has 0); label 1, dark 0 (has 0)" in found.summary[2]
    noisy = np.where(rng.random(600) < 0.05, 1 - y, y)
    found = audit(y=noisy, attribute=y, predictions=y, label_noise=0.05)
    assert (found.verdict, first(found)["reason"]) == ("too_few_rows", "wrong_labels")


def test_an_attribute_on_some_rows_is_judged_on_those_rows(rng):
    y, site = labels(rng, 2000, strength=0.5)
    x = rng.normal(size=(2000, 4)) + np.c_[2 * y, 4 * site, 0 * y, 0 * y]
    guess, known = predictions(rng, y, site, shortcut=0.4), rng.random(2000) < 0.4
    data = {"y": y, "attribute": np.where(known, site, np.nan), "predictions": guess}
    found = audit(**data, embeddings=x, partial_attribute=True)
    part = audit(y=y[known], attribute=site[known], predictions=guess[known], embeddings=x[known])
    assert (found.rows, found.accuracy) == (2000, np.mean(guess == y))
    assert first(found)["pull"] == first(part)["pull"]
    assert (found.verdict, found.decoded_core) == (part.verdict, part.decoded_core)
    assert found.groups["count"].tolist() == part.groups["count"].tolist()
    assert f"not labelled on {(~known).sum():,} of 2,000 rows" in str(found)


def test_a_model_far_below_chance_is_not_cleared(rng):
    y, site = rng.integers(2, size=(2, 2000))
    found = audit(y=y, attribute=site, predictions=predictions(rng, y, site, accuracy=0.05))
    assert (found.verdict, first(found)["reason"]) == ("inconclusive", "class_order")
    assert "chance" in found.warnings[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label_noise": 0.5}, "below 0.5"),
        ({"label_noise": "1%"}, "label_noise must be a number"),
        ({"label_noise": 0.1, "attribute": None}, "label_noise has no effect"),
        ({"controls": range(40), "attribute": None}, "controls has no effect"),
    ],
)
def test_bad_options_name_the_cause(change, cause):
    data = {"y": [0, 1] * 20, "attribute": [0, 0, 1, 1] * 10, "predictions": [0, 1] * 20}
    with pytest.raises(InputError, match=cause):
        audit(**data | change)


def test_tiny_and_lopsided_tables_give_finite_results_with_every_option():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rows, classes = rng.integers(6, 80), rng.integers(2, 5)
        y = np.r_[np.arange(classes), rng.integers(classes, size=rows - classes)]
        a, b = (np.r_[0, 1, rng.integers(n, size=rows - 2) * (y[2:] > 0)] for n in (2, 4))
        options = {
            "subjects": rng.integers(rng.integers(1, 9), size=rows),
            "controls": {"size": rng.normal(size=rows), "same": np.ones(rows)},
            "label_noise": 0.1,
        }
        chosen = {name: each for name, each in options.items() if rng.random() < 0.5}
        scores = rng.normal(size=(rows, classes)) * (seed % 3) + 2 * np.eye(classes)[y]
        with np.errstate(invalid="raise", divide="raise"):
            found = audit(y=y, attribute={"a": a, "b": b}, scores=scores, **chosen)
        assert not re.search(r"\b(nan|inf|NaN|Infinity)\b", str(found.to_dict()))


@pytest.mark.parametrize("seed", range(5))
def test_harder_rows_that_also_lean_one_way_are_not_cleared(seed):
    rng = np.random.default_rng(seed)
    y, phone = rng.integers(2, size=3000), rng.random(3000) < 0.3
    harder = np.where(phone, 1, 4) * (2 * y - 1) + 2 * rng.normal(size=3000)
    assert audit(y=y, attribute=phone, scores=harder).verdict == "no_reliance"
    for lean in (1, -1):
        assert audit(y=y, attribute=phone, scores=harder + lean * phone).verdict != "no_reliance"


def test_harder_rows_that_fall_back_on_the_common_class_are_cleared(rng):
    y, blurry = rng.random(6000) < 0.2, rng.random(6000) < 0.4
    clarity = np.where(blurry, 1.5, 3)
    calibrated = clarity * (clarity * (y - 0.5) + rng.normal(size=6000)) + np.log(0.25)
    found = audit(y=y, attribute=blurry, scores=calibrated)
    assert abs(first(found)["pull"]["value"]) > 0.15
    assert found.verdict == "no_reliance"


def test_a_model_with_no_errors_may_have_been_trained_on_the_rows(rng):
    y, site = labels(rng, 500)
    assert "trained on them" in audit(y=y, attribute=site, predictions=y).warnings[0]


def test_declared_wrong_labels_are_no_pull_that_a_new_layer_keeps(rng):
    truth = rng.integers(2, size=6000)
    site, y = (np.where(rng.random(6000) < 0.9, truth, 1 - truth) for _ in range(2))
    core = 4 * truth - 2 + rng.normal(size=(4, 6000))
    scores = core[0] + 3 * site - 1.5
    found = audit(y=y, attribute=site, scores=scores, embeddings=core.T, label_noise=0.1)
    assert found.verdict.startswith("relies")
    assert first(found)["reason"] is None


def test_a_harder_value_that_is_common_in_one_label_makes_no_other_lean(rng):
    y = rng.integers(2, size=9000)
    kind = np.where(rng.random(9000) < np.where(y, 0.7, 0.05), 2, rng.integers(2, size=9000))
    scores = np.where(kind == 2, 0.7, 4) * (2 * y - 1) + 2 * rng.normal(size=9000)
    assert audit(y=y, attribute=kind, scores=scores).verdict == "no_reliance"
