"""Methods that train plainly, and then refit only the head."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from shortcutlab.learners.base import LARGEST_LOGIT, Learner
from shortcutlab.methods import heads
from shortcutlab.methods.balancing import balanced_feed
from shortcutlab.methods.base import ByAccuracy, Labels, Method, SearchSpace
from shortcutlab.methods.context import TrainingContext
from shortcutlab.methods.data import Data
from shortcutlab.stats import inference
from shortcutlab.stats.groups import lowest_mean, stratified_folds
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Floats, cross_entropy

_MAX_HEAD_ROWS = 20_000


class Llr(Method):
    """Last-layer retraining on group-balanced held-out rows (Qiu et al., finding R4)."""

    selection: Literal["worst-group"] = "worst-group"

    @property
    def labels_for_fitting(self) -> Labels:
        return "validation"

    def fit(self, context: TrainingContext) -> Learner:
        data, learner = context._held.by_group(), context.train(context.new_learner())
        embeddings = learner.outputs(data.x).embeddings
        head = self._retrain(
            embeddings, data.y, data.groups, classes=context.classes, rng=context.rng
        )
        context.validation_score = self._cross_validate(context, embeddings, data, head)
        return with_head(context, learner, head)

    def _cross_validate(
        self, context: TrainingContext, embeddings: Floats, data: Data, head: heads.TunedHead
    ) -> float:
        """Return the worst-group accuracy of heads like ``head``, on rows that they never saw."""
        groups, correct = data.groups, np.zeros(len(data))
        first = stratified_folds(groups, 2, context.rng) == 0
        if first.all():
            return np.nan
        for fit in (first, ~first):
            rows = embeddings[fit], data.y[fit], groups[fit]
            half = self._retrain(
                *rows, classes=context.classes, rng=context.rng, grid=[head.settings["c"]]
            )
            correct[~fit] = half.logits(embeddings[~fit]).argmax(axis=1) == data.y[~fit]
        return lowest_mean(correct, groups)

    @property
    def _retrain(self) -> Callable[..., heads.TunedHead]:
        return heads.balanced_retrain


class Dfr(Llr):
    """Deep feature reweighting (Kirichenko et al., 2023): as LLR, by an average of sparse fits."""

    @property
    def _retrain(self) -> Callable[..., heads.TunedHead]:
        return heads.dfr


class LlrTraining(Method):
    """Last-layer retraining on the training rows, with classes balanced and an L1 penalty."""

    selection: ByAccuracy = "worst-class"

    def fit(self, context: TrainingContext) -> Learner:
        learner = context.train(context.new_learner())
        data = context.training.take(
            context.rng.permutation(len(context.training))[:_MAX_HEAD_ROWS]
        )
        head = heads.dfr(
            learner.outputs(data.x).embeddings,
            data.y,
            data.y,
            classes=context.classes,
            rng=context.rng,
            selection=context.head_selection(learner),
            refits=10,
        )
        return with_head(context, learner, head)


class Afr(Method):
    """Automatic feature reweighting (Qiu, Potapczynski et al., 2023).

    A share ``pool`` of the training rows is kept back, and the head is fitted to it with more
    weight on the rows that the network finds hard.
    """

    _needs_cross_entropy: ClassVar[bool] = True

    selection: ByAccuracy = "worst-group"
    pool: float = Field(0.2, gt=0, lt=1)

    search_space: ClassVar[SearchSpace] = {"pool": [0.1, 0.2, 0.3]}

    def fit(self, context: TrainingContext) -> Learner:
        order = context.rng.permutation(len(context.training))
        kept = int(np.clip(self.pool * len(order), 1, _MAX_HEAD_ROWS))
        pool, rest = context.training.take(order[:kept]), context.training.take(order[kept:])
        learner = context.train(context.new_learner(), context.feed(rest))
        embeddings = learner.outputs(pool.x).embeddings
        head = heads.afr(
            embeddings, pool.y, learner.head(), selection=context.head_selection(learner)
        )
        return with_head(context, learner, head)


class SelfByLoss(Method):
    """SELF (LaBonte et al., 2023): fine-tune the head on the held-out rows of highest loss."""

    _needs_cross_entropy: ClassVar[bool] = True

    selection: ByAccuracy = "worst-group"

    def fit(self, context: TrainingContext) -> Learner:
        pool = context.take_pool()
        learner, scores = self._train(context, pool)
        head = heads.self_finetune(
            learner.outputs(pool.x).embeddings,
            pool.y,
            learner.head(),
            selection=context.head_selection(learner),
            scores=scores,
        )
        return with_head(context, learner, head)

    def _train(self, context: TrainingContext, pool: Data) -> tuple[Learner, Floats]:
        """Return the class-balanced network, and a score for each row of the pool."""
        learner = context.train(
            context.new_learner(), balanced_feed(context, context.training.y, "resample")
        )
        return learner, cross_entropy(pool.logits(learner), pool.y)


class SelfByDisagreement(SelfByLoss):
    """SELF on the held-out rows where the network differs most from an ``early`` checkpoint."""

    early: float = Field(0.2, gt=0, lt=1)

    search_space: ClassVar[SearchSpace] = {"early": [0.1, 0.2, 0.5]}

    def _train(self, context: TrainingContext, pool: Data) -> tuple[Learner, Floats]:
        learner, feed = (
            context.new_learner(),
            balanced_feed(context, context.training.y, "resample"),
        )
        early = pool.logits(context.train(learner, feed, steps=context.share(self.early)))
        return learner, inference.disagreement(early, pool.logits(context.train(learner, feed)))


def with_head(context: TrainingContext, learner: Learner, head: heads.TunedHead) -> Learner:
    # A class that no row had gets a vast negative bias, which must not pass for divergence.
    learner.set_head(Head(head.weight, np.maximum(head.bias, -LARGEST_LOGIT / 10)))
    context.notes |= head.settings
    return learner
