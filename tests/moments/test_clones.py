import pickle
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_digits

from shortcutlab import moments
from shortcutlab._core.errors import InputError
from shortcutlab.moments.clones import CLONE_KINDS

DRAWS = 20_000
MEANS = np.array([0.003, 0.3, 0.48, 0.5, 0.997, 0, 0.7, 1])  # The last three are constant.

every_kind = pytest.mark.parametrize("kind", CLONE_KINDS)
both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


def pixels(count, dtype="float64"):
    """Correlated rows in [0, 1] whose means are exactly MEANS."""
    rng = np.random.default_rng(0)
    half = np.tanh(rng.normal(size=(count // 2, 2)) @ rng.normal(size=(2, 8)))
    room = np.minimum(MEANS, 1 - MEANS) * (np.arange(8) < 5)
    return (MEANS + np.vstack([half, -half]) * room).astype(dtype)


def draw(x, kind, **options):
    return moments.clone(x, np.zeros(len(x)), kind=kind, count=DRAWS, **options)[0]


def claimed_covariance(x, kind):
    unbiased, own = np.cov(x.T), np.cov(x.T, ddof=0)
    return {
        "isotropic": np.eye(len(own)) * np.diag(unbiased).mean(),
        "independent": np.diag(np.diag(own)),
        "gaussian": unbiased,
        "bounded-gaussian": own,
    }[kind]


@every_kind
@both_precisions
@pytest.mark.parametrize("count", [2, 6, 400])
def test_a_clone_matches_the_moments_that_it_claims(kind, dtype, count):
    x = pixels(count, dtype)
    drawn = draw(x, kind)
    assert drawn.dtype == dtype
    drawn = drawn.astype("f8")
    assert (abs(drawn.mean(axis=0) - MEANS) <= 4 * drawn.std(axis=0) / DRAWS**0.5 + 1e-7).all()
    if kind != "maximum-entropy":
        expected = claimed_covariance(x, kind)
        assert np.linalg.norm(np.cov(drawn.T) - expected) < 0.04 * np.linalg.norm(expected)
        assert_allclose(drawn.var(axis=0), np.diag(expected), rtol=0.1, atol=1e-14)
    if kind not in ("isotropic", "gaussian"):
        assert 0 <= drawn.min() <= drawn.max() <= 1


@pytest.mark.parametrize("kind", ["independent", "gaussian", "bounded-gaussian"])
@both_precisions
def test_constant_pixels_stay_exactly_constant(kind, dtype):
    x = pixels(400, dtype)
    assert_array_equal(np.unique(draw(x, kind)[:, 5:], axis=0), x[:1, 5:])


def test_maximum_entropy_is_a_truncated_exponential():
    drawn = draw(pixels(2), "maximum-entropy")
    rate = 2.672104  # Solves 1/b − 1/(e^b − 1) = 0.3.
    assert stats.kstest(drawn[:, 1], stats.truncexpon(rate, scale=1 / rate).cdf).pvalue > 0.001
    assert stats.kstest(drawn[:, 3], "uniform").pvalue > 0.001


def test_a_gaussian_clone_drops_the_third_cumulant_and_an_independent_one_keeps_it():
    x = np.random.default_rng(0).exponential(size=(500, 2))
    assert_allclose(stats.skew(draw(x, "gaussian")), 0, atol=0.07)
    assert_allclose(stats.skew(draw(x, "independent")), stats.skew(x), rtol=0.1)


@pytest.mark.parametrize("count", [4, 400])
def test_columns_in_very_different_units_all_keep_their_covariance(count):
    units = np.array([1e-6, 1, 1e6])
    x = pixels(count)[:, 1:4]
    assert_allclose(np.cov((draw(x * units, "gaussian") / units).T), np.cov(x.T), atol=0.01)


@pytest.mark.parametrize("shrinkage", [True, 0.4])
def test_a_shrunk_clone_has_the_shrunk_covariance(shrinkage):
    x = pixels(6)
    expected = moments.ClassMoments(x, [0] * 6).covariance(0, shrinkage=shrinkage)
    assert_allclose(np.cov(draw(x, "gaussian", shrinkage=shrinkage).T), expected, atol=0.004)


def test_the_bounded_gaussian_keeps_what_clipping_loses():
    x, y = load_digits(return_X_y=True)
    x, y = x[y == 3], y[y == 3]
    errors = {}
    for kind in ("gaussian", "bounded-gaussian"):
        fitted = moments.Clone(x, y, kind=kind, bounds=(0, 16))
        errors[kind] = fitted.mismatch(*fitted.sample(DRAWS))
    clipped, held = errors.values()
    assert clipped.covariance > 4 * clipped.covariance_by_chance
    assert held.covariance < 1.05 * held.covariance_by_chance
    assert held.mean < held.mean_by_chance < clipped.mean / 4


@pytest.mark.parametrize("kind", ["isotropic", "independent", "gaussian"])
def test_the_mismatch_is_what_numpy_measures(kind):
    x, other = pixels(10), np.random.default_rng(1).random((30, 8))
    found = moments.Clone(x, [0] * 10, kind=kind).mismatch(other, [0] * 30)
    target, norm = claimed_covariance(x, kind), np.linalg.norm
    gap = np.cov(other.T) - target
    assert_allclose(found.mean, norm(other.mean(axis=0) - MEANS) / np.trace(target) ** 0.5)
    assert_allclose(found.variance, norm(np.diag(gap)) / norm(np.diag(target)))
    assert_allclose(found.covariance, norm(gap) / norm(target))


@every_kind
def test_an_unclipped_clone_misses_its_targets_only_by_chance(kind):
    fitted = moments.Clone(pixels(50), [0] * 50, kind=kind)
    found = fitted.mismatch(*fitted.sample(DRAWS))
    assert found.mean < 3 * found.mean_by_chance
    assert found.covariance < 3 * found.covariance_by_chance


@every_kind
def test_shape_labels_and_range_follow_the_data_and_the_seed_decides(kind):
    rng = np.random.default_rng(0)
    y = rng.permutation(["dark"] * 30 + ["light"] * 10)
    x = (rng.integers(50, size=(40, 4, 5, 3)) + 200 * (y == "light")[:, None, None, None]).astype(
        "u1"
    )
    x2, y2 = moments.clone(x, y, kind=kind, seed=1)
    assert (x2.shape, x2.dtype) == (x.shape, np.float32)
    assert_array_equal(y2, y)
    assert_array_equal(x2.mean(axis=(1, 2, 3)) > 128, y == "light")
    assert_array_equal(x2, moments.clone(x, y, kind=kind, seed=1)[0])
    assert (x2 != moments.clone(x, y, kind=kind, seed=2)[0]).mean() > 0.8
    assert (moments.clone(x, y, kind=kind, count=8)[1] == "light").sum() == 2


@every_kind
def test_classes_with_no_spread_and_single_draws_are_fine(kind):
    fitted = moments.Clone([[1, 0], [1, 0], [0, 0], [0, 0]], [0, 0, 1, 1], kind=kind)
    assert_array_equal(fitted.sample()[0], [[1, 0], [1, 0], [0, 0], [0, 0]])
    assert fitted.mismatch(*fitted.sample()).covariance == 0
    assert np.isfinite(moments.clone(pixels(4), [0] * 4, kind=kind, count=1)[0]).all()


@every_kind
def test_a_class_of_one_row_is_named(kind):
    with pytest.raises(InputError, match="Class 'rare' has only one row"):
        moments.clone(pixels(4), ["a", "a", "rare", "a"], kind=kind)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "gausian"}, "Did you mean 'gaussian'"),
        ({"kind": "isotropic", "shrinkage": True}, "shrinkage applies"),
        ({"kind": "independent", "bounds": (0, 1)}, "takes no bounds"),
        ({"bounds": (0, 0.5)}, "outside the bounds"),
        ({"bounds": (1, 0)}, "lower one first"),
        ({"bounds": 1}, r"\(low, high\)"),
        ({"seed": -1}, "at least 0"),
        ({"y": [0, 0, 0]}, "each of 4 rows"),
        ({"y": [0, 0, np.nan, np.nan]}, "missing labels"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        moments.clone(**{"x": pixels(4), "y": [0] * 4, **options})


def test_pytorch_is_never_imported():
    code = "import sys, shortcutlab.moments; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_classes_drawn_one_at_a_time_are_those_drawn_together():
    fitted = moments.Clone(pixels(40), np.arange(40) % 2, kind="isotropic")
    apart = [fitted.sample(labels=[label] * 3)[0] for label in (0, 1)]
    assert_array_equal(np.vstack(apart), fitted.sample(labels=[0, 0, 0, 1, 1, 1])[0])


def test_large_whole_numbers_lie_within_their_own_range():
    seconds = 1_700_000_001 + 10_001 * np.arange(40)
    drawn, _ = moments.clone(seconds, np.zeros(40), kind="maximum-entropy", count=DRAWS)
    assert_allclose(drawn.mean(dtype=float), seconds.mean(), atol=seconds.std() / 30, rtol=0)


def test_float64_of_either_byte_order_keeps_its_precision():
    x, y = pixels(40), np.zeros(40)
    swapped = x.astype(x.dtype.newbyteorder())
    assert_allclose(moments.clone(swapped, y)[0], moments.clone(x, y)[0], atol=1e-12, strict=True)


def test_several_labels_a_row_are_refused():
    with pytest.raises(InputError, match="one label a row"):
        moments.clone([[0], [1]], [[1], [1, 2]])


@every_kind
def test_a_fitted_clone_survives_pickling(kind):
    fitted = moments.Clone(pixels(40), np.arange(40) % 2, kind=kind)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).sample()[0], fitted.sample()[0])


@every_kind
@pytest.mark.parametrize("unit", [1e-25, 1e20])
def test_a_mismatch_does_not_depend_on_the_unit(kind, unit):
    def errors(x):
        y, bounds = np.zeros(len(x)), None if kind == "independent" else (x.min(), x.max())
        return astuple(moments.Clone(x, y, kind=kind, bounds=bounds).mismatch(x[:20], y[:20]))

    x = pixels(40, "float32")
    assert_allclose(errors(x * np.float32(unit)), errors(x), rtol=1e-3)
