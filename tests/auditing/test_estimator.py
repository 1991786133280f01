import pytest
from auditing.simulated import embedded
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from shortcutlab._core.errors import InputError
from shortcutlab.auditing.estimator import LastLayerClassifier
from shortcutlab.auditing.repair import repair


@parametrize_with_checks([LastLayerClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_fits_the_layer_that_repair_does():
    y, attribute, x = embedded(rows=400).values()
    model = LastLayerClassifier(random_state=3).fit(x, y, attribute=attribute)
    fix = repair(y=y, attribute=attribute, embeddings=x, seed=3)
    assert_allclose(model.predict_proba(x), fix.predict_proba(x), atol=1e-6)


def test_the_attribute_can_be_routed_through_cross_validation():
    y, attribute, x = embedded(rows=400).values()
    with config_context(enable_metadata_routing=True):
        model = LastLayerClassifier(method="dfr").set_fit_request(attribute=True)
        assert cross_val_score(model, x, y, params={"attribute": attribute}, cv=2).min() > 0.7


def test_an_attribute_that_would_be_ignored_is_refused():
    y, attribute, x = embedded(rows=40).values()
    with pytest.raises(InputError, match="no use of attribute"):
        LastLayerClassifier(method="class-balanced").fit(x, y, attribute=attribute)
