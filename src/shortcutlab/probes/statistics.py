"""Which statistics a network relies on: accuracy on clones and grafts (Belrose et al., 2024)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab import moments
from shortcutlab._core.errors import InputError, check_choice, check_count
from shortcutlab._core.randomness import child_seed, stream
from shortcutlab.moments.clones import ALWAYS_BOUNDED
from shortcutlab.moments.grafts import GRAFT_KINDS
from shortcutlab.moments.inputs import (
    MAX_ENTRIES,
    Bounds,
    as_rows,
    check_same_shape,
    rows_by_class,
)
from shortcutlab.probes.base import Reading
from shortcutlab.readers.containers import to_array
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import decode

PROBE_ROWS = 2000
_MAX_FITTED_ENTRIES = 2**27  # Of one class, for a graft: 43,000 CIFAR images, or 890 at 224 × 224.
_WIDEST_MAP = math.isqrt(MAX_ENTRIES)


def metric_name(kind: str) -> str:
    return f"{kind.replace('-', '_')}_accuracy"


class SampleProbe:
    """Accuracy on fixed rows ``x`` against labels ``y``, with every class weighing the same."""

    def __init__(self, kind: str, x: Floats, y: Codes) -> None:
        self.name, self.x, self.y = metric_name(kind), x, y

    def __call__(self, network: Any) -> Reading:
        """Score a network, or a PyTorch module such as a checkpoint that has just been loaded."""
        if not callable(getattr(network, "outputs", None)):
            if not hasattr(network, "named_modules"):
                raise InputError(
                    f"A probe scores a PyTorch module, not a {type(network).__name__}. "
                    "For any other model, predict the probe's x and compare with its y."
                )
            from shortcutlab.learners.pytorch.network import TorchNetwork

            network = TorchNetwork(network)
        logits = network.outputs(self.x).logits
        if self.y.max() >= logits.shape[1]:
            raise InputError(
                f"The probe has the label {self.y.max()}, but the model only "
                f"{logits.shape[1]} classes. Give y as positions among the logits."
            )
        right = logits.argmax(axis=1) == self.y
        return {self.name: float(np.mean([right[self.y == y].mean() for y in np.unique(self.y)]))}


class CloneProbe(SampleProbe):
    """Accuracy on samples that keep only some of each class's statistics.

    Args:
        x: Training inputs as the network takes them. Bytes are scaled to [0, 1].
        y: Their labels, 0…K−1.
        kind: A kind of `shortcutlab.moments.Clone`. ``"gaussian"`` is shrunk and not clipped.
        rows: How many samples to draw, equally many of each class.
        seed: Decides the samples.

    Attributes:
        x, y: The samples and their classes.
        mismatch: How closely they match the clone's targets.

    >>> import torch
    >>> x, y = np.float32([[0, 1], [1, 0], [9, 1], [8, 0]]), [0, 0, 1, 1]
    >>> model = torch.nn.Linear(2, 1)
    >>> _ = model.load_state_dict({"weight": torch.tensor([[1, 0]]), "bias": torch.tensor([-4.5])})
    >>> CloneProbe(x, y, kind="independent")(model)
    {'independent_accuracy': 1.0}
    """

    def __init__(
        self, x: Any, y: Any, *, kind: str = "gaussian", rows: int = PROBE_ROWS, seed: int = 0
    ) -> None:
        inputs, labels = _labelled(x, y)
        classes = np.unique(labels)
        each = max(check_count("rows", rows, least=1) // len(classes), 2)
        bounds = usual_bounds(inputs) if kind in ALWAYS_BOUNDED else None
        fitted = moments.Clone(
            inputs, labels, kind=kind, bounds=bounds, shrinkage=kind == "gaussian"
        )
        drawn = fitted.sample(labels=np.repeat(classes, each), seed=seed)
        self.mismatch = fitted.mismatch(*drawn)
        super().__init__(kind, *drawn)


class GraftProbe(SampleProbe):
    """How often the network names the class whose statistics were grafted onto another's rows.

    The classes are put in a random ring, and each is edited towards the next. The ring depends on
    ``seed`` alone, so probes of different kinds can be compared.

    Args:
        x, y: Training rows, as for `CloneProbe`. The edits are fitted on them.
        test: A pair ``(x, y)`` of held-out rows to edit.
        kind: A kind of `shortcutlab.moments.graft`. ``"gaussian-transport"`` is shrunk.
        rows: The most rows to edit, equally many of each class.
        seed: Decides the ring and the rows.

    Attributes:
        x, y: The edited rows, and the class that each was edited towards.
        origins: The row of ``test`` that each was made from.

    >>> x, y = np.float32([[0], [1], [8], [9]]), [0, 0, 1, 1]
    >>> probe = GraftProbe(x, y, test=([[0.5]], [0]), kind="mean-shift")
    >>> probe.x, probe.y
    (array([[8.5]], dtype=float32), array([1]))
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        test: tuple[Any, Any],
        kind: str = "gaussian-transport",
        rows: int = PROBE_ROWS,
        seed: int = 0,
    ) -> None:
        check_choice("kind", kind, GRAFT_KINDS)
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("test must be a pair (x, y) of held-out rows.")
        (inputs, labels), (held_out, truths) = _labelled(x, y), _labelled(*test)
        check_same_shape("test", held_out, inputs.shape[1:], "x")
        members = rows_by_class(labels)
        if len(members) < 2 or not np.isin(truths, labels).all():
            raise InputError(
                "A graft needs training rows of two classes or more, and of each tested."
            )
        rng = stream(check_count("seed", seed), "grafts")
        ring = rng.permutation(list(members))
        towards = dict(zip(ring.tolist(), np.roll(ring, -1).tolist(), strict=True))
        each = max(check_count("rows", rows, least=1) // len(members), 1)
        most = _most_fitted_rows(kind, inputs[0].size)
        chosen = {label: rng.permutation(at)[:each] for label, at in rows_by_class(truths).items()}
        bounds = usual_bounds(inputs) if kind == "mean-shift" else None
        edited = [
            moments.graft(
                held_out[origins],
                source=inputs[members[label][:most]],
                target=inputs[members[towards[label]][:most]],
                kind=kind,
                seed=child_seed(seed, "ties", label),
                bounds=bounds,
                shrinkage=kind == "gaussian-transport",
            )
            for label, origins in chosen.items()
        ]
        self.origins = np.concatenate(list(chosen.values()))
        targets = np.array([towards[label] for label in truths[self.origins].tolist()])
        super().__init__(kind, np.concatenate(edited), targets)


def usual_bounds(x: Floats) -> Bounds:
    """Return each column's own range for a table, and one range for all the pixels of images."""
    if x.ndim == 2:
        return x.min(axis=0), x.max(axis=0)
    return (0, 1) if x.min() >= 0 and x.max() <= 1 else (x.min(), x.max())


def _most_fitted_rows(kind: str, width: int) -> int:
    most = max(_MAX_FITTED_ENTRIES // width, 2)
    if kind == "gaussian-transport" and width > _WIDEST_MAP:
        return min(most, _WIDEST_MAP // 2)  # The map then lies in the span of two classes' rows.
    return most


def _labelled(x: Any, y: Any) -> tuple[Floats, NDArray[np.int64]]:
    inputs = decode(as_rows("x", to_array(x, name="x"))).astype(np.float32, copy=False)
    labels = to_array(y, name="y")
    if labels.shape != (len(inputs),) or labels.dtype.kind not in "biu" or labels.min() < 0:
        raise InputError(
            f"y must hold a whole number for each of {len(inputs):,} rows: the position of its "
            "class among the logits."
        )
    return inputs, labels.astype(np.int64)
