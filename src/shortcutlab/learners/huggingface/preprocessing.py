"""Turn texts and images into a model's inputs, by the model's own pipeline."""

import copy
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from shortcutlab.learners.huggingface.loading import token_limit
from shortcutlab.readers.faults import reading

log = logging.getLogger(__name__)


class Preprocessor:
    """Gives what a pipeline would feed its model for one row: tensors of one row, by name."""

    def __init__(self, pipeline: Any) -> None:
        # A twin that stops short of the model also knows the options that the pipeline was given.
        self.pipeline = copy.copy(pipeline)
        self.pipeline.forward = self.pipeline.postprocess = lambda inputs, **_: inputs
        self._has_cut = False
        if pipeline.tokenizer is not None:
            self.pipeline.tokenizer = copy.deepcopy(pipeline.tokenizer)
            self._limit = token_limit(pipeline.model, pipeline.tokenizer)
            self.pipeline.tokenizer.model_max_length = self._limit

    def __call__(self, x: Any) -> Mapping[str, Tensor]:
        inputs: Mapping[str, Tensor]
        if isinstance(x, Path):
            with reading(x, SyntaxError, ValueError):
                inputs = self.pipeline.preprocess(str(x.absolute()))
        elif not isinstance(x, str | tuple):
            inputs = self.pipeline.preprocess(x)
        elif (inputs := self._tokens(x))["input_ids"].shape[1] > self._limit:
            inputs = self._tokens(x, truncation=True, max_length=self._limit)
            if not self._has_cut:
                log.info("Texts are cut after %s tokens, the model's limit.", f"{self._limit:,}")
            self._has_cut = True
        return inputs

    def _tokens(self, x: str | tuple[str, ...], **options: Any) -> Mapping[str, Tensor]:
        text = {"text": x} if isinstance(x, str) else {"text": x[0], "text_pair": x[1]}
        self.pipeline.call_count = 0  # It would advise against calling it row by row.
        return dict(self.pipeline(text, verbose=False, **options))
