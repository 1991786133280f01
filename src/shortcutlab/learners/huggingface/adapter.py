"""A classifier of `transformers`, or its pipeline, with raw texts or images or encoded ones."""

import copy
import errno
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from shortcutlab._core.errors import InputError
from shortcutlab.learners.adapters import Layer, ModelData, ModelPass, is_instance
from shortcutlab.learners.base import Outputs
from shortcutlab.learners.huggingface import loading
from shortcutlab.learners.huggingface.preprocessing import Preprocessor
from shortcutlab.learners.huggingface.rows import Rows, as_rows
from shortcutlab.learners.pytorch import checkpoints
from shortcutlab.learners.pytorch.adapter import TorchAdapter
from shortcutlab.learners.pytorch.loaders import MappingRows
from shortcutlab.stats.linear import Head

_ROWS_A_BATCH, _TOKENS_A_BATCH = 32, 4096
_TEXTS_AT_ONCE = 4096  # Among so many, most texts find others of their length.


class TransformersAdapter(TorchAdapter):
    """Rows are never padded: a batch holds inputs of one shape, so each is read as if alone."""

    def __init__(self, model: Any, *, head: Layer | None = None) -> None:
        self._pipeline = None if isinstance(model, nn.Module) else model
        if self._pipeline is not None and not any(
            is_instance(model, "transformers.pipelines", f"{kind}ClassificationPipeline")
            for kind in ("Text", "Image")
        ):
            raise loading.no_classifier(f"A {type(model).__name__}")
        super().__init__(model if self._pipeline is None else model.model, head=head)
        if self.unwrapped.base_model is self.unwrapped and self._is_from_library():
            raise loading.no_classifier(f"A {type(self.unwrapped).__name__}")
        loading.stated_classes(self.unwrapped.config)
        self._reads_images = self.unwrapped.main_input_name == "pixel_values"

    @property
    def model(self) -> Any:
        return self.module if self._pipeline is None else self._pipeline

    @property
    def takes_bias(self) -> bool:
        """`from_pretrained` would drop a bias that the architecture lacks, as decoders do."""
        return self._linear_head().bias is not None

    def run(
        self, data: ModelData, y: Any, attribute: Any, *, repeatable: bool = False
    ) -> ModelPass:
        with self.fork_rng():
            rows = as_rows(data, images=self._reads_images, has_labels=y is not None)
            if rows is None:
                return super().run(data, y, attribute, repeatable=repeatable)
            labels, attributes = [], []

            def inputs() -> Iterator[Any]:
                for x, label, value in map(rows.item, range(len(rows))):
                    labels.append(label)
                    attributes.append(value)
                    yield x

            outputs = self._read_rows(inputs(), len(rows))
        return ModelPass(
            outputs,
            _column(labels) if y is None else y,
            _column(attributes) if attribute is None else attribute,
            lambda: self._read_rows(rows, len(rows)),
            None if rows.is_encoded else rows,
        )

    def copy(self) -> Self:
        if self._pipeline is None:
            return super().copy()
        twin = copy.copy(self._pipeline)
        twin.model = copy.deepcopy(self.module)
        return type(self)(twin, head=self.head_name)

    def replace_head(self, head: Head) -> None:
        if self.takes_bias:
            super().replace_head(head)
            return
        if head.bias.any():
            raise InputError(
                "The model's last layer has no bias, but this one needs it. Make the repair from "
                "the model itself, on rows of all its classes."
            )
        super().replace_head(head)
        self._linear_head().register_parameter("bias", None)

    def save(self, directory: Path) -> None:
        """Write the model with its tokenizer or image processor, as `pipeline` loads them."""
        pipeline = self._preprocessor.pipeline
        with loading.silenced():
            try:
                self.unwrapped.save_pretrained(directory)
            except SafetensorError as error:  # It has its own type for a full disk.
                raise OSError(errno.EIO, str(error), str(directory)) from error
            part = pipeline.image_processor if self._reads_images else pipeline.tokenizer
            part.save_pretrained(directory)

    def load_weights(self, path: Path) -> None:
        model, stored = self.unwrapped, checkpoints.read_weights(path)
        weights = checkpoints.match_names(stored, model)
        if weights.keys() != model.state_dict().keys():
            # save_pretrained writes an architecture's first names, and from_pretrained renames.
            try:
                with loading.silenced(), self.fork_rng():
                    loaded, report = type(model).from_pretrained(
                        None,
                        config=copy.deepcopy(model.config),
                        state_dict=dict(stored),
                        output_loading_info=True,
                    )
            except RuntimeError as error:
                raise InputError(f"{path} does not fit the model: sizes differ.") from error
            if odd := sorted([*report["missing_keys"], *report["unexpected_keys"]]):
                raise InputError(f"{path} does not fit the model. Only one of them has {odd[0]}.")
            weights = loaded.state_dict()
        checkpoints.load_weights(model, weights, path)

    @cached_property
    def _preprocessor(self) -> Preprocessor:
        return Preprocessor(self._pipeline or loading.as_pipeline(self.unwrapped))

    @cached_property
    def _parameters(self) -> set[str]:
        return set(inspect.signature(self.unwrapped.forward).parameters)

    def _is_from_library(self) -> bool:
        """Tell a bare encoder, such as a BertModel, from a user's own class with a head."""
        kind = type(self.unwrapped)
        return kind.__module__.startswith("transformers.") and "Classif" not in kind.__name__

    def _argument(self, x: Any) -> Any:
        if isinstance(x, Mapping) and self._parameters & x.keys():
            x = {name: value for name, value in x.items() if name in self._parameters}
            return x | {"use_cache": False} if "use_cache" in self._parameters else x
        return super()._argument(x)

    def _read_batch(self, x: Any) -> Outputs:
        """A loader may give texts or paths too."""
        if (
            isinstance(x, Mapping)
            and not self._parameters & x.keys()
            and any(map(_is_raw, x.values()))
        ):
            x = MappingRows(x)
        if isinstance(x, MappingRows) or _is_raw(x):
            return self._read_rows(Rows(x, images=self._reads_images, has_labels=True), None)
        return super()._read_batch(x)

    def _read_rows(self, inputs: Iterable[Any], total: int | None) -> Outputs:
        order: list[int] = []

        def batches() -> Iterator[Outputs]:
            for batch in self._batches(inputs):
                order.extend(batch)
                rows = list(batch.values())
                x = {name: torch.cat([row[name] for row in rows]) for name in rows[0]}
                yield self._read_batch(x)

        logits, embeddings = self._join(batches(), total)
        if len(logits) != len(order):
            raise InputError(f"The model gives {len(logits):,} outputs for {len(order):,} rows.")
        back = np.argsort(order)
        return Outputs(logits[back], embeddings[back])

    def _batches(self, inputs: Iterable[Any]) -> Iterator[dict[int, Mapping[str, Tensor]]]:
        """Yield ``{row: its tensors}`` for rows whose tensors have the same shapes."""
        waiting: dict[Any, dict[int, Mapping[str, Tensor]]] = defaultdict(dict)
        at_once = _ROWS_A_BATCH if self._reads_images else _TEXTS_AT_ONCE
        # With no padding token, a decoder refuses more than one row.
        config = self.unwrapped.config.get_text_config()
        alone = not self._reads_images and getattr(config, "pad_token_id", None) is None
        for row, x in enumerate(inputs):
            tensors = self._encoded(x) if isinstance(x, Mapping) else self._preprocessor(x)
            shapes = tuple((name, tensor.shape) for name, tensor in tensors.items())
            tokens = tensors["input_ids"].shape[1] if "input_ids" in tensors else 1
            if not tokens:
                raise InputError(f"Row {row:,} (counting from 0) has no tokens. Remove it.")
            waiting[shapes][row] = tensors
            if alone or len(waiting[shapes]) >= min(_ROWS_A_BATCH, _TOKENS_A_BATCH / tokens):
                yield waiting.pop(shapes)
            if (row + 1) % at_once == 0:
                yield from waiting.values()
                waiting.clear()
        yield from waiting.values()

    def _encoded(self, x: Mapping[str, Any]) -> dict[str, Tensor]:
        return {k: torch.as_tensor(v)[None] for k, v in x.items() if k in self._parameters}


def _is_raw(batch: Any) -> bool:
    return isinstance(batch, list | tuple) and bool(batch) and isinstance(batch[0], str | Path)


def _column(values: list[Any]) -> Any:
    if isinstance(values[0], Mapping):
        return {name: [each[name] for each in values] for name in values[0]}
    return None if all(value is None for value in values) else values
