"""The complexity profile: which order of statistics it takes to predict a label or an attribute."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import child_seed, stream
from shortcutlab.moments import inputs
from shortcutlab.stats.groups import balanced_rows
from shortcutlab.stats.metrics import Codes, Floats

MAX_FIT_ROWS, MAX_SCORE_ROWS = 6000, 4000
_FEWEST_IN_GROUP = 8
_COMPONENTS = 128
_WIDEST_MARGIN = 0.1
_ENOUGH = 0.9  # The share of the best accuracy above chance at which a level counts as enough.

Classifier = Callable[[Floats], Codes]


@dataclass(frozen=True)
class Predictability:
    """Accuracy on group-balanced held-out rows, at each level of statistics.

    Attributes:
        means: Of the nearest class mean.
        covariances: Of the best linear or quadratic discriminant.
        beyond: Of the best of all these, a kernel machine and an MLP.
        chance: Of guessing.
        margin: The half-width of a 95% interval for any of them, at its widest.
    """

    means: float
    covariances: float
    beyond: float
    chance: float
    margin: float

    @property
    def predictable(self) -> bool:
        """Whether any level beats chance by clearly more than the margin."""
        return max(self.means, self.covariances, self.beyond) > self.chance + 2 * self.margin

    @property
    def is_decided(self) -> bool:
        """Whether `order` means anything: it does not if the rows are too few to show a gain."""
        return self.predictable or self.margin <= _WIDEST_MARGIN

    @property
    def order(self) -> int:
        """The first level, 1 to 3, with 90% of the best gain over chance; 3 if none has any."""
        gains = np.array([self.means, self.covariances, self.beyond]) - self.chance
        return int(np.argmax(gains >= _ENOUGH * gains.max())) + 1 if self.predictable else 3


@dataclass(frozen=True)
class Profile:
    """The `Predictability` of the ``label``, and of the ``attribute`` if there is one."""

    label: Predictability
    attribute: Predictability | None

    @property
    def simpler_shortcut(self) -> bool:
        """Whether the rows show that the attribute is of lower order than the label."""
        if self.attribute is None or not self.label.is_decided:
            return False
        return self.attribute.order < self.label.order


def complexity_profile(
    x: ArrayLike,
    y: ArrayLike,
    attribute: ArrayLike | None = None,
    *,
    held_out: ArrayLike | None = None,
    seed: int = 0,
) -> Profile:
    """Measure how well means, covariances and all else predict the label and the attribute.

    Rules are fitted and scored on rows with equal (label, attribute) groups, where neither
    can stand in for the other. At most 6,000 rows fit them and 4,000 others score them. Past the
    means, data wider than 128 numbers are reduced to their leading principal components.

    Args:
        x: Shape (rows, ...). Columns should be on comparable scales.
        y: Each row's label.
        attribute: Each row's attribute.
        held_out: A mask of the rows to score on. The default is a random quarter of each group.

    >>> x = np.random.default_rng(0).choice([-1, 1], size=(400, 3))
    >>> profile = complexity_profile(x, y=x[:, 0] * x[:, 1], attribute=x[:, 2])
    >>> profile.label.order, profile.attribute.order, profile.simpler_shortcut
    (2, 1, True)
    """
    rows, seed = inputs.flat(inputs.as_rows("x", x)), check_count("seed", seed)
    columns = {"y": y} if attribute is None else {"y": y, "attribute": attribute}
    targets = [_codes(name, column, len(rows)) for name, column in columns.items()]
    fit, score = _split(targets, held_out, stream(seed, "profile"))
    # Numbers wider than float32 are moved near zero first, or a large offset would swamp them.
    origin = 0 if np.can_cast(rows.dtype, np.float32) else rows[fit[0, 0]].astype(np.float64)
    known, unseen = ((rows[part.ravel()] - origin).astype(np.float32) for part in (fit, score))
    reduced = _reduce(known, unseen, child_seed(seed, "components"))
    tuning = len(fit) // 4 * fit.shape[1]  # So many leading rows are balanced too.
    found = [
        _measure((known, unseen), reduced, codes[fit.ravel()], codes[score.ravel()], tuning, seed)
        for codes in targets
    ]
    return Profile(found[0], found[1] if attribute is not None else None)


def _codes(name: str, column: ArrayLike, count: int) -> Codes:
    values = inputs.rows_by_class(column, count, name=name)
    if len(values) < 2:
        raise InputError(f"{name} has only one value, so there is nothing to predict.")
    codes = np.empty(count, np.intp)
    for code, positions in enumerate(values.values()):
        codes[positions] = code
    return codes


def _split(
    targets: list[Codes], held_out: ArrayLike | None, rng: np.random.Generator
) -> tuple[Codes, Codes]:
    """Return rows to fit on and rows to score on, each of shape (rows a group, groups)."""
    shape = [int(codes.max()) + 1 for codes in targets]
    groups, count = np.ravel_multi_index(targets, shape), int(np.prod(shape))

    def balanced(among: NDArray[np.bool_], least: int) -> Codes:
        smallest = np.bincount(groups[among], minlength=count).min()
        if smallest < least:
            raise InputError(
                f"A profile needs at least {least} {'rows' if least > 1 else 'held-out row'} of "
                f"every (label, attribute) group, and one has {smallest}. Add rows, or merge "
                "rare values."
            )
        return np.flatnonzero(among)[balanced_rows(groups[among], rng)]

    if held_out is None:
        rows = balanced(np.ones(len(groups), bool), _FEWEST_IN_GROUP)
        score, fit = np.split(rows, [len(rows) // 4])
    else:
        mask = np.asarray(held_out)
        if mask.dtype != bool or mask.shape != groups.shape:
            raise InputError(f"held_out must be a mask: {len(groups):,} values, True or False.")
        fit, score = balanced(~mask, _FEWEST_IN_GROUP * 3 // 4), balanced(mask, 1)
    return fit[: max(MAX_FIT_ROWS // count, 4)], score[: max(MAX_SCORE_ROWS // count, 1)]


def _reduce(known: Floats, unseen: Floats, seed: int) -> tuple[Floats, Floats]:
    from sklearn.decomposition import PCA

    centre = known.mean(axis=0)
    known, unseen = known - centre, unseen - centre
    if known.shape[1] > _COMPONENTS and known.any():
        size = min(_COMPONENTS, len(known))
        components = PCA(size, svd_solver="randomized", random_state=seed).fit(known).components_
        known, unseen = known @ components.T, unseen @ components.T
    scale = float(known.std()) or 1.0
    return known / scale, unseen / scale


def _measure(
    full: tuple[Floats, Floats],
    reduced: tuple[Floats, Floats],
    codes: Codes,
    truth: Codes,
    tuning: int,
    seed: int,
) -> Predictability:
    """Score each level's best rule, chosen on the first ``tuning`` rows and never on ``truth``."""
    accuracies, best, accuracy = [], -1.0, 0.0
    for (known, unseen), rules in ((full, _means), (reduced, _gaussians), (reduced, _flexible)):
        for rule in rules(known[tuning:], codes[tuning:], child_seed(seed, "rules")):
            merit = float(np.mean(rule(known[:tuning]) == codes[:tuning]))
            if merit > best:
                best, accuracy = merit, float(np.mean(rule(unseen) == truth))
        accuracies.append(accuracy)
    means, covariances, beyond = accuracies
    return Predictability(
        means, covariances, beyond, 1 / (int(codes.max()) + 1), 0.98 / len(truth) ** 0.5
    )


def _means(x: Floats, codes: Codes, seed: int) -> Iterator[Classifier]:
    centre = x.mean(axis=0)
    means = np.array([x[codes == code].mean(axis=0) for code in np.unique(codes)]) - centre
    yield lambda rows: ((rows - centre) @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)


def _gaussians(x: Floats, codes: Codes, seed: int) -> Iterator[Classifier]:
    """Yield regularised discriminants (Friedman, 1989), from linear to quadratic."""
    from scipy.stats import multivariate_normal

    classes = [x[codes == code] for code in np.unique(codes)]
    own = [np.atleast_2d(np.cov(members.T)) for members in classes]
    pooled, identity = np.mean(own, axis=0), np.eye(x.shape[1])
    for pooling in (1, 0.5, 0):
        for ridge in (0.01, 0.1, 1):  # The columns' average variance is 1.
            densities = [
                multivariate_normal(
                    members.mean(axis=0),
                    pooling * pooled + (1 - pooling) * covariance + ridge * identity,
                )
                for members, covariance in zip(classes, own, strict=True)
            ]
            yield _likeliest(densities)


def _likeliest(densities: list[Any]) -> Classifier:
    return lambda rows: np.argmax([density.logpdf(rows) for density in densities], axis=0)


def _flexible(x: Floats, codes: Codes, seed: int) -> Iterator[Classifier]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC

    network = MLPClassifier((128,), learning_rate_init=0.01, max_iter=100, random_state=seed)
    for model in (SVC(C=3), network):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The effort is capped on purpose.
            model.fit(x, codes)
        yield model.predict
