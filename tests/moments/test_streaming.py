import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import shrunk_covariance

from shortcutlab._core.errors import InputError
from shortcutlab.moments import ClassMoments


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("batch", [1, 7, 60])
def test_any_batching_gives_numpys_answer_far_from_zero(dtype, batch):
    rng = np.random.default_rng(0)
    x, y = (1e5 + rng.normal(size=(60, 2, 3))).astype(dtype), rng.choice(["a", "b", "c"], 60)
    found = ClassMoments()
    for start in range(0, 60, batch):
        found.update(x[start : start + batch], y[start : start + batch])
    assert found.classes == ["a", "b", "c"]
    for label in found.classes:
        rows = x[y == label].astype("f8")
        assert found.count(label) == len(rows)
        assert_allclose(found.mean(label), rows.mean(axis=0), rtol=1e-14)
        assert_allclose(found.covariance(label), np.cov(rows.reshape(-1, 6).T), atol=1e-9)


def test_shrinkage_gives_full_rank_and_a_better_estimate_from_few_rows():
    deviation = np.linspace(0.5, 2, 40)
    found = ClassMoments(np.random.default_rng(0).normal(size=(10, 40)) * deviation, [0] * 10)
    plain, shrunk = found.covariance(0), found.covariance(0, shrinkage=True)
    assert (np.linalg.matrix_rank(plain), np.linalg.matrix_rank(shrunk)) == (9, 40)
    truth = np.diag(deviation**2)
    assert np.linalg.norm(shrunk - truth) < np.linalg.norm(plain - truth) / 2
    assert_allclose(found.covariance(0, shrinkage=0.3), shrunk_covariance(plain, 0.3))


@pytest.mark.parametrize("x", [[[0.1, 7]] * 3, [[1], [2], [4]], [[1, 0], [-1, 0], [0, 1], [0, -1]]])
def test_shrinking_an_isotropic_covariance_changes_nothing(x):
    found = ClassMoments(x, [0] * len(x))
    assert_allclose(
        found.covariance(0, shrinkage=True), np.atleast_2d(np.cov(x, rowvar=False)), atol=1e-15
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda found: found.covariance("dog"), "'dog' has only one row"),
        (lambda found: found.mean("cats"), "Did you mean 'cat'"),
        (lambda found: found.covariance("cat", shrinkage=2), "from 0 to 1"),
        (lambda found: found.update([[1, 2]], ["cat"]), "earlier batches"),
        (lambda found: found.update([[1]], [3]), "text in one batch"),
        (lambda found: found.update([[1], [2]], ["cat", None]), "missing labels"),
        (lambda _: ClassMoments(np.zeros((2, 9000)), [0, 0]), "past the limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(ClassMoments([[0], [1], [2]], ["cat", "cat", "dog"]))
