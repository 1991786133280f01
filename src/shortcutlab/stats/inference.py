"""Guess which rows are in a minority group from a network's logits, and score such a guess."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from shortcutlab.stats.metrics import Codes, Floats, log_softmax

Mask = NDArray[np.bool_]

_SILHOUETTE_ROWS = 1000
_MAX_CLUSTERED_ROWS = 20_000


def true_minority(y: Codes, attribute: Codes, masses: Floats, *, aligned: bool) -> Mask:
    """Return the rows whose attribute is not the one that goes with their class."""
    if aligned and np.trace(masses) >= 0.5:
        return np.asarray(y != attribute)
    return np.asarray(masses.argmax(axis=1)[y] != attribute)


def overlap(inferred: Mask, true: Mask) -> dict[str, float]:
    """Score a guess A against the truth B. An empty denominator scores 0.

    Jaccard is |A∩B| / |A∪B|, containment |A∩B| / |A|, and recall |A∩B| / |B|.

    >>> overlap(np.array([True, True, False]), np.array([True, False, False]))
    {'jaccard': 0.5, 'containment': 0.5, 'recall': 1.0}
    """
    wholes = {"jaccard": inferred | true, "containment": inferred, "recall": true}
    both = (inferred & true).sum()
    return {name: float(both / max(whole.sum(), 1)) for name, whole in wholes.items()}


def errors(logits: Floats, y: Codes) -> Mask:
    """Return the misclassified rows: JTT's guess."""
    return np.asarray(logits.argmax(axis=1) != y)


def highest(scores: Floats, count: int) -> Mask:
    chosen = np.zeros(len(scores), dtype=bool)
    chosen[np.argsort(-scores, kind="stable")[:count]] = True
    return chosen


def disagreement(early: Floats, late: Floats) -> Floats:
    """Return KL(early ‖ late) for each row of two networks' logits."""
    log_early = log_softmax(early)
    return np.asarray((np.exp(log_early) * (log_early - log_softmax(late))).sum(axis=1))


def environments(logits: Floats, y: Codes) -> Mask:
    """Return EIIL's split: the rows whose loss would rise if the logits were scaled up.

    That is the exact optimum of its objective, so no search is needed.
    """
    expected = (np.exp(log_softmax(logits)) * logits).sum(axis=1)
    return np.asarray(expected > logits[np.arange(len(y)), y])


class Clusters(NamedTuple):
    sizes: Codes  # For each row, the size of its cluster.
    minority: Mask  # The smallest cluster of each class.
    silhouettes: Floats  # For each row, the mean silhouette of its class's clustering.


def clusters(logits: Floats, y: Codes, rng: np.random.Generator, *, most: int = 2) -> Clusters:
    """Cluster each class by its predicted probabilities, as SPARE does.

    k-means with 10 restarts is tried for k from 2 to ``most``, and the best silhouette wins.
    """
    probabilities = np.exp(log_softmax(logits))
    found = Clusters(np.zeros(len(y), np.intp), np.zeros(len(y), dtype=bool), np.zeros(len(y)))
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        seed = int(rng.integers(2**31))
        tries = [_k_means(probabilities[rows], k, seed) for k in range(2, most + 1)]
        found.silhouettes[rows], members = max(tries, key=lambda found: found[0])
        counts = np.bincount(members)
        found.sizes[rows] = counts[members]
        found.minority[rows] = (members == counts.argmin()) & (len(counts) > 1)
    return found


def _k_means(points: Floats, k: int, seed: int) -> tuple[float, Codes]:
    """Return the silhouette and each point's cluster. The points come shuffled."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import silhouette_score

    if len(points) <= k:
        return 0.0, np.zeros(len(points), np.intp)
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct points than k.
        model = KMeans(k, n_init=10, random_state=seed).fit(points[:_MAX_CLUSTERED_ROWS])
        members = np.unique(model.predict(points), return_inverse=True)[1]
        some = slice(_SILHOUETTE_ROWS)
        if len(np.unique(members[some])) < 2:
            return 0.0, members
        return float(silhouette_score(points[some], members[some])), members
