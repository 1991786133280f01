import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shortcutlab import moments
from shortcutlab._core.errors import InputError
from shortcutlab.moments import transport
from shortcutlab.moments.grafts import GRAFT_KINDS


def correlated(seed, count, width):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(count, width)) @ rng.normal(size=(width, width))


@pytest.fixture(params=["svd", "eigh"])
def _either_solver(request, monkeypatch):
    if request.param == "eigh":
        monkeypatch.setattr(transport, "_WIDEST_SVD", 0)


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize(
    ("count", "width", "shrinkage"), [(200, 6, False), (200, 6, True), (8, 12, True), (5, 30, 0.2)]
)
def test_transport_agrees_with_pot(count, width, shrinkage):
    ot = pytest.importorskip("ot")
    x, source, target = (correlated(seed, count + seed, width) for seed in range(3))
    fitted = moments.ClassMoments(source, [0] * len(source)).update(target, [1] * len(target))
    covariances = [fitted.covariance(label, shrinkage=shrinkage) for label in (0, 1)]
    matrix, bias = ot.gaussian.bures_wasserstein_mapping(
        fitted.mean(0), fitted.mean(1), *covariances
    )
    moved = moments.graft(x, source=source, target=target, shrinkage=shrinkage)
    assert_allclose(moved, x @ matrix + bias, atol=1e-6)


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("count", "width"), [(100, 8), (10, 16), (6, 40), (2, 5)])
def test_transport_gives_the_targets_moments_even_when_singular(dtype, count, width):
    source, target = correlated(0, count, width).astype(dtype), correlated(1, count, width)
    source[:, 0], target[:, 1] = 0.1, 0.7
    moved = moments.graft(source, source=source, target=target)
    assert moved.dtype == dtype
    assert_allclose(moved.mean(axis=0), target.mean(axis=0), atol=1e-5)
    assert_allclose(np.cov(moved.T), np.cov(target.T), atol=1e-4)


def test_transport_from_or_to_a_single_point_gives_the_targets_mean():
    rows, point = correlated(0, 9, 3), np.ones((2, 3))
    assert_allclose(moments.graft(rows, source=rows, target=point), 1)
    assert_allclose(moments.graft(point, source=point, target=rows), [rows.mean(axis=0)] * 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mean_shift_reaches_the_mean_within_the_bounds(dtype):
    means = np.array([0, 0.003, 0.3, 0.48, 0.5, 0.997, 1])
    source = np.random.default_rng(0).beta(0.3, 0.3, size=(300, 7)).astype(dtype)
    source[:, 2] = 0
    moved = moments.graft(source, source=source, target=[means], kind="mean-shift")
    assert_allclose(moved.mean(axis=0), means, atol=1e-6)
    assert (moved.min(), moved.max()) == (0, 1)
    inside = (moved[:, 4] > 0) & (moved[:, 4] < 1)
    assert np.ptp((moved - source)[inside, 4]) < 1e-6


def test_quantiles_keep_ranks_and_take_the_targets_values():
    source, target = correlated(0, 50, 3), correlated(1, 50, 3)
    moved = moments.graft(source, source=source, target=target, kind="quantile")
    assert_array_equal(np.sort(moved, axis=0), np.sort(target, axis=0))
    assert_array_equal(moved.argsort(axis=0), source.argsort(axis=0))


def test_tied_values_spread_over_the_whole_target():
    blank, target = np.zeros(5000), np.linspace(0, 1, 100)
    moved = moments.graft(blank, source=blank, target=target, kind="quantile")
    assert_allclose([moved.mean(), moved.std()], [target.mean(), target.std()], atol=0.015)


@pytest.mark.parametrize("kind", GRAFT_KINDS)
def test_the_edit_is_fitted_without_the_rows_that_it_moves(kind):
    x, source, target = (correlated(seed, 40, 12).reshape(40, 2, 2, 3) for seed in range(3))
    moved = moments.graft(x, source=source, target=target, kind=kind)
    assert moved.shape == x.shape
    assert_allclose(moments.graft(x[:1], source=source, target=target, kind=kind), moved[:1])
    assert moments.graft(x[:0], source=source, target=target, kind=kind).shape == (0, 2, 2, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "transport"}, "Did you mean 'gaussian-transport'"),
        ({"kind": "quantile", "shrinkage": True}, "shrinkage applies"),
        ({"kind": "quantile", "bounds": (0, 9)}, "takes no bounds"),
        ({"source": np.ones((1, 2))}, "source needs at least 2 rows"),
        ({"target": np.ones((4, 3))}, r"target have shape \(3,\)"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        moments.graft(np.eye(2), **{"source": np.eye(2), "target": np.eye(2), **options})
