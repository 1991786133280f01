import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from shortcutlab.stats.linear import fit_decoder


@pytest.mark.parametrize(("rows", "units", "noise"), [(500, 20, 1), (500, 20, 0), (30, 80, 1)])
@pytest.mark.parametrize("scale", [0.01, 1, 30])
def test_the_decoder_reaches_the_optimum_of_default_logistic_regression(rows, units, noise, scale):
    rng = np.random.default_rng(0)
    x = scale * np.maximum(rng.normal(size=(rows, units)), 0)
    x[:, -1], x[:, -2] = 0, x[:, 0]  # A dead unit and a twin.
    y = (x[:, 0] - x[:, 1] > noise * scale * rng.normal(size=rows)).astype(int)
    expected = LogisticRegression(tol=1e-10, solver="newton-cg", max_iter=1000).fit(x, y)
    margins = np.diff(fit_decoder(x, y).logits(x))[:, 0]
    assert_allclose(margins, expected.decision_function(x), rtol=1e-2, atol=1e-2)


def test_the_decoder_takes_many_classes_and_huge_units():
    y = np.arange(90) % 3
    assert (fit_decoder(np.eye(3)[y], y).predict(np.eye(3)) == [0, 1, 2]).all()
    twins = 1e9 * np.column_stack([y > 0, y > 0]).astype(np.float32)
    assert (fit_decoder(twins, (y > 0).astype(int)).predict(twins) == (y > 0)).all()
