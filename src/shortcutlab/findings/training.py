"""Ways to train that only the findings need. A study names them as it would a user's method."""

from typing import Literal

import numpy as np

from shortcutlab.findings.probes import RANKED_ROWS
from shortcutlab.learners.base import Learner
from shortcutlab.methods import Method, TrainingContext
from shortcutlab.methods.base import Labels
from shortcutlab.stats import inference
from shortcutlab.stats.metrics import Codes, Floats, cross_entropy

Guess = Literal["errors", "clusters", "loss", "disagreement"]

_STAGES = 50


class UntilLearned(Method):
    """Plain training that ends soon after a probe has seen a core correlation of ``level``."""

    level: float = 0.95

    def fit(self, context: TrainingContext) -> Learner:
        learner, loop = context.new_learner(), context._loop
        while context.steps_left:
            context.train(learner, steps=min(context.share(1 / _STAGES), context.steps_left))
            # A run that resumes has probes from later than the stages that it replays.
            is_current = loop.step >= loop.recorder.steps[-1]
            if is_current and loop.recorder.latest["core_correlation"] >= self.level:
                break
        return learner


class BestGuess(Method):
    """The protocol of Table 6: guess the minority at the best of all stopping steps, and retrain.

    The best step has the highest Jaccard score, which takes the true groups. A new network is then
    trained on rows of which the guess makes up half. Validation rows choose nothing.
    """

    guess: Guess = "errors"
    first_stage: float = 1 / 3
    stops: int = 15
    first_stop: float = 0.01  # A share of the first training.

    @property
    def labels_for_fitting(self) -> Labels:
        return "training"

    def fit(self, context: TrainingContext) -> Learner:
        data, learner = context.training, context.new_learner()
        shares = np.geomspace(self.first_stop, 1, self.stops)
        stops = np.unique(np.ceil(shares * context.share(self.first_stage)).astype(int))
        logits = [
            data.logits(context.train(learner, steps=steps))
            for steps in np.diff(stops, prepend=0).tolist()
        ]

        def guessed(early: Floats, rows: slice) -> tuple[inference.Mask, inference.Mask]:
            true = data.y[rows] != data.attribute[rows]
            found = early[rows], logits[-1][rows], data.y[rows]
            return _guess_minority(self.guess, *found, int(true.sum()), context.rng), true

        some = slice(RANKED_ROWS)
        best = max(logits, key=lambda early: inference.overlap(*guessed(early, some))["jaccard"])
        chosen, _ = guessed(best, slice(None))
        context.record_minority(chosen)
        weights = 1 / np.bincount(chosen)[chosen.astype(int)]
        return context.train(context.new_learner(), context.feed(weights=weights, resample=True))


def _guess_minority(
    guess: Guess, early: Floats, late: Floats, y: Codes, count: int, rng: np.random.Generator
) -> inference.Mask:
    """Return a guess from an ``early`` network's logits. A ranking takes its top ``count`` rows."""
    if guess == "errors":
        return inference.errors(early, y)
    if guess == "clusters":
        return inference.clusters(early, y, rng).minority
    scores = cross_entropy(early, y) if guess == "loss" else inference.disagreement(early, late)
    return inference.highest(scores, count)
