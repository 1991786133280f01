"""`Tracker` for the `Trainer` of `transformers`."""

from typing import Any

from transformers import (
    BaseImageProcessor,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    TrainerCallback,
)

from shortcutlab._core.errors import InputError
from shortcutlab.callbacks._tracking import SHARDED, Tracking
from shortcutlab.learners.adapters import ModelData
from shortcutlab.learners.huggingface.loading import as_pipeline
from shortcutlab.runs.results import Run


class TrackerCallback(TrainerCallback):  # type: ignore[misc]
    """Track a `transformers.Trainer`: give it ``callbacks=[TrackerCallback(held_out, ...)]``.

    The metrics join the trainer's ``state.log_history``, with names that start ``shortcutlab/``.

    Args:
        data: Held-out rows. Raw texts or images go through the trainer's ``processing_class``.
        options: Those of `Tracker`, but for ``start``.
    """

    def __init__(self, data: ModelData, **options: Any) -> None:
        self._tracking = Tracking(data, options)

    @property
    def run(self) -> Run | None:
        """The tracked run, once training has ended, in the main process."""
        return self._tracking.run

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if args.fsdp or args.deepspeed:
            raise InputError(SHARDED)
        if state.is_world_process_zero:
            model, preprocessor = parts["model"], parts["processing_class"]
            kinds = PreTrainedTokenizerBase, BaseImageProcessor
            if isinstance(model, PreTrainedModel) and isinstance(preprocessor, kinds):
                model = as_pipeline(model, preprocessor)
            self._tracking.begin(model, state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if metrics := self._tracking.advance(state.global_step):
            state.log_history.append({**metrics, "step": state.global_step})

    def on_epoch_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if args.load_best_model_at_end:  # If this epoch is the last, the weights will be gone.
            self._tracking.probe()

    def on_train_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._tracking.end()
