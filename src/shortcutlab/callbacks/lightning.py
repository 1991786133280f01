"""`Tracker` for the `Trainer` of Lightning."""

from typing import Any

from lightning.pytorch import Callback, strategies

from shortcutlab._core.errors import InputError
from shortcutlab.callbacks._tracking import SHARDED, Tracking
from shortcutlab.learners.adapters import ModelData
from shortcutlab.runs.results import Run

_SHARDING = strategies.FSDPStrategy, strategies.DeepSpeedStrategy, strategies.ModelParallelStrategy


class TrackerCallback(Callback):  # type: ignore[misc]
    """Track a `lightning.Trainer`: give it ``callbacks=[TrackerCallback(held_out, ...)]``.

    The module's ``forward`` must return logits. The metrics go to the trainer's loggers, with
    names that start ``shortcutlab/``.

    Args:
        data: Held-out rows.
        options: Those of `Tracker`, but for ``start``.
    """

    def __init__(self, data: ModelData, **options: Any) -> None:
        self._tracking = Tracking(data, options)

    @property
    def run(self) -> Run | None:
        """The tracked run, once training has ended, in the main process."""
        return self._tracking.run

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if isinstance(trainer.strategy, _SHARDING):
            raise InputError(SHARDED)
        if trainer.is_global_zero:
            self._tracking.begin(pl_module, trainer.global_step)

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        if metrics := self._tracking.advance(trainer.global_step):
            for logger in trainer.loggers:
                logger.log_metrics(metrics, step=trainer.global_step)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._tracking.end()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._tracking.end(exception)
