import numpy as np
import pandas as pd
import pytest
from auditing.simulated import embedded
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from tiny_classifiers import ATTRIBUTE, LABELS, TEXTS

import shortcutlab as sl
from shortcutlab.auditing import models
from shortcutlab.learners import estimators

Y, PLACE, X = embedded(rows=600).values()
FRAME = pd.DataFrame(X[:, :3], columns=list("abc")).assign(
    place=np.array(["land", "water"])[PLACE], bird=np.array(["wren", "gull"])[Y]
)
FEATURES = FRAME.drop(columns="bird")


def fitted(last):
    columns = make_column_transformer((OneHotEncoder(), ["place"]), remainder=StandardScaler())
    return make_pipeline(columns, last).fit(FEATURES, FRAME["bird"])


@pytest.mark.parametrize(
    "last",
    [
        LogisticRegression(),
        RandomForestClassifier(5, max_depth=2, random_state=0),
        SVC(),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
    ],
)
def test_it_is_audited_as_its_own_predictions_are(last):
    model = fitted(last)
    given = {"y": FRAME["bird"], "attribute": FRAME["place"]}
    expected = sl.audit(predictions=model.predict(FEATURES), **given).groups
    counted = ["count", "accuracy"]
    assert (
        sl.audit(model, FRAME, y="bird", attribute="place")
        .groups[counted]
        .equals(expected[counted])
    )
    with pytest.warns(UserWarning, match="paired with them by index"):
        shuffled = sl.audit(model, FEATURES.sample(frac=1, random_state=0), **given)
    assert shuffled.groups[counted].equals(expected[counted])


@pytest.mark.parametrize(
    "last",
    [LogisticRegression(), RidgeClassifier(), GridSearchCV(LogisticRegression(), {"C": [1]})],
)
def test_a_linear_one_is_repaired_in_a_copy(last):
    model = fitted(last)
    before = model.predict(FEATURES)
    fix = sl.repair(model, FRAME, y="bird", attribute="place")
    assert fix.before["accuracy"] == np.mean(before == FRAME["bird"])
    after = fix.apply(model).predict(FEATURES)
    assert_array_equal(after, fix.predict(model[:-1].transform(FEATURES)))
    assert (after != before).any()
    assert_array_equal(model.predict(FEATURES), before)


def test_a_vectoriser_reads_the_texts_of_a_table(monkeypatch):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, LABELS)
    table = pd.DataFrame({"review": TEXTS, "verdict": LABELS, "shop": ATTRIBUTE})
    _, found = models.run(model, table, "verdict", "shop", None)
    assert (found.inputs, found.outputs.embeddings.shape) == (TEXTS, (120, 5))
    monkeypatch.setattr(estimators, "MAX_DENSE", 599)
    with (
        pytest.warns(UserWarning, match="no embeddings"),
        pytest.raises(sl.InputError, match="too many"),
    ):
        sl.repair(model, table, y="verdict", attribute="shop")


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (RandomForestClassifier(2).fit(X, Y), Y, "no linear last layer"),
        (LinearRegression().fit(X, Y), Y, "regression model"),
        (RandomForestClassifier(2).fit(X, np.c_[Y, PLACE]), Y, "multi-label"),
        (LogisticRegression(), Y, "not fitted"),
        (LogisticRegression().fit(X[:, :2], Y), Y, "cannot take these inputs"),
        (LogisticRegression().fit(X, FRAME["bird"]), Y, "classes="),
        (LogisticRegression().fit(X, Y), np.c_[Y, PLACE], "Multi-label"),
    ],
)
def test_what_cannot_be_repaired_is_refused(model, y, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.repair(model, X, y=y, attribute=PLACE)


@pytest.mark.parametrize(
    ("columns", "classes"),
    [({"p_gull": 0}, None), ({"p": 0}, ["wren", "gull"]), ({"p_wren": 1, "p_gull": 0}, None)],
)
def test_a_repair_of_scores_in_another_order_keeps_the_models_labels(columns, classes):
    model = fitted(LogisticRegression())
    p, x = model.predict_proba(FEATURES), model[:-1].transform(FEATURES)
    scores = pd.DataFrame({name: p[:, at] for name, at in columns.items()})
    fix = sl.repair(embeddings=x, y=FRAME["bird"], attribute=PLACE, scores=scores, classes=classes)
    fix.save("fix")
    assert_array_equal(sl.Repair.load("fix").apply(model).predict(FEATURES), fix.predict(x))


def test_a_threshold_is_on_the_models_own_probabilities_or_is_refused():
    given = {"data": FRAME, "y": "bird", "attribute": "place", "threshold": 0.2}
    model = fitted(LogisticRegression())
    is_wren = model.predict_proba(FEATURES)[:, 1] >= 0.2
    assert sl.audit(model, **given).accuracy == np.mean(is_wren == (FRAME["bird"] == "wren"))
    for last in (RidgeClassifier(), FixedThresholdClassifier(LogisticRegression(), threshold=0.9)):
        with pytest.raises(sl.InputError, match="threshold is a probability"):
            sl.audit(fitted(last), **given)
