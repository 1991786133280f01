"""Metrics that are derived from a finished run's traces or weights.

Each function returns, for each name, one number or one for each probe step.
"""

from typing import Any

import numpy as np

from shortcutlab._core.randomness import stream
from shortcutlab.learners.base import Network
from shortcutlab.learners.choose import make_learner
from shortcutlab.methods.heads import dfr
from shortcutlab.probes.neurons import block_weights, subnetworks
from shortcutlab.runs.results import Run
from shortcutlab.runs.specification import Experiment
from shortcutlab.stats.groups import group_means, mix, occurring_groups
from shortcutlab.stats.linear import fit_decoder
from shortcutlab.stats.metrics import Floats, correlation
from shortcutlab.tasks import Task
from shortcutlab.tasks.base import CORE, SPURIOUS

RETRAINING_STRENGTHS = (0.9, 0.8, 0.7, 0.6, 0.5)

_SIDES = {"core": CORE, "spurious": SPURIOUS}
# Whether each refit's rows are balanced, and its C: the smallest that `dfr` tries, or the largest.
_REFITS = {"skewed": (False, 0.01), "balanced": (True, 0.01), "lightly": (False, 1.0)}
_SHUFFLES = 20


def core_terms(run: Run) -> dict[str, Any]:
    """``term_K``: the network's Fourier coefficient on the core feature's term of degree K."""
    terms, blocks = run.task_arrays["fourier_terms"], run.task_arrays["input_blocks"]
    return {
        f"term_{term.sum()}": coefficients
        for term, coefficients in zip(terms, run.traces["fourier"].T, strict=True)
        if (blocks[term] == CORE).all()
    }


def neurons(run: Run) -> dict[str, Any]:
    """Follow the first layer's neurons, sorted by the side on which they end."""
    sizes, sides = run.traces["layer1_weights"], run.traces["layer1_subnetwork"]
    spurious, ends = sides == SPURIOUS, sides[-1]
    # A neuron that merely stops counting as spurious must not take its weight out of the total.
    at_their_height = spurious[(sizes[..., SPURIOUS] * spurious).sum(axis=1).argmax()]
    history = run.history
    reading = {
        "spurious_to_the_end": _mean_where(ends == SPURIOUS, spurious),
        "core_once_spurious": _mean_where(spurious, ends == CORE),
        "spurious_hidden_total": sizes[:, at_their_height, SPURIOUS].sum(axis=1),
        "spurious_head_total": history["spurious_neurons"] * history["spurious_head_weight"],
    }
    for side, code in _SIDES.items():
        for inputs, block in _SIDES.items():
            reading[f"{side}_on_{inputs}"] = _mean_where(sizes[..., block], ends == code)
    return reading


def deep_neurons(run: Run) -> dict[str, Any]:
    """Count each later layer's core and spurious neurons, and as many with its weights shuffled.

    When a side of the layer before is small, some neurons favour it by chance alone.
    """
    reading, rng = {}, stream(run.specification["seed"], "shuffles")
    for layer in range(2, run.specification["model"]["depth"] + 1):
        weights = run.weights[f"hidden.{layer - 1}.weight"]
        before = run.traces[f"layer{layer - 1}_subnetwork"][-1]
        shuffled = [rng.permuted(weights, axis=1) for _ in range(_SHUFFLES)]
        by_chance = np.array([subnetworks(block_weights(each, before)) for each in shuffled])
        for side, code in _SIDES.items():
            counts = (run.traces[f"layer{layer}_subnetwork"] == code).sum(axis=1)
            reading[f"layer{layer}_{side}"] = counts
            reading[f"layer{layer}_{side}_by_chance"] = (by_chance == code).sum(axis=1).mean()
    return reading


def head_reliance(run: Run) -> dict[str, Any]:
    """The head's mean weight on spurious neurons, as a share of that and the one on core neurons.

    It is given as trained, and after each of some refits with an L1 penalty.
    """
    task, network = revived(run)
    weights = {"trained": network.head().weight}
    for name, (balanced, c) in _REFITS.items():
        rows, rng = task.validation(balanced=balanced), stream(task.seed, "retraining")
        cells = occurring_groups(rows.y, rows.attribute) if balanced else rows.y
        embeddings = network.outputs(rows.x).embeddings
        head = dfr(embeddings, rows.y, cells, classes=2, rng=rng, grid=[c], refits=1)
        weights[name] = head.weight
    sides, reading = run.traces["layer1_subnetwork"][-1], {}
    for name, weight in weights.items():
        core, spurious = (_mean_where(np.ptp(weight, axis=0), sides == s) for s in (CORE, SPURIOUS))
        reading[f"reliance_{name}"] = spurious / (core + spurious) if core + spurious else np.nan
    return reading


def retrained_cores(run: Run) -> dict[str, Any]:
    """``retrained_at_S``: the core correlation of a head refitted to fresh rows of strength S."""
    task, network = revived(run)
    settings, held = Experiment.parse(run.specification).task, task.evaluation
    embeddings, reading = network.outputs(held.x).embeddings, {}
    for strength in RETRAINING_STRENGTHS:
        rows = settings.model_copy(update={"strength": strength}).build(task.seed).validation()
        head = fit_decoder(network.outputs(rows.x).embeddings, rows.y)
        accuracy = group_means(head.predict(embeddings) == held.y, held.y, held.attribute, (2, 2))
        reading[f"retrained_at_{strength}"] = correlation(mix(accuracy, task.reference_masses))
    return reading


def revived(run: Run) -> tuple[Task, Network]:
    experiment = Experiment.parse(run.specification)
    task, seed = experiment.task.build(experiment.seed), experiment.seed
    model, training = experiment.model, experiment.training
    return task, make_learner(task, model, training, seed=seed, initial=run.weights)


def _mean_where(values: Any, chosen: Any) -> Floats:
    """Average over the chosen neurons, which are the last axis; NaN where none is chosen."""
    with np.errstate(invalid="ignore"):
        return np.asarray((values * chosen).sum(axis=-1) / chosen.sum(axis=-1))
