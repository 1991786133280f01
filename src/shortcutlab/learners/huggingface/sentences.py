"""Models of `sentence_transformers`, with their own pooling, length limit and default prompt."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from shortcutlab._core.errors import InputError, require
from shortcutlab.learners.adapters import Layer, ModelData, ModelPass, is_instance
from shortcutlab.learners.base import Outputs
from shortcutlab.learners.huggingface import loading
from shortcutlab.learners.huggingface.rows import as_rows
from shortcutlab.learners.pytorch import loaders
from shortcutlab.learners.pytorch.adapter import TorchAdapter

_ROWS_A_BATCH = 32
_NO_CLASSIFIER = (
    "This SentenceTransformer does not end in a Dense module with an output for each label, so it "
    "is an encoder and predicts nothing. Give embeddings=model.encode(texts) in place of the model."
)


class SentenceEncoder(nn.Module):
    """Embeds texts as `SentenceTransformer.encode` does."""

    def __init__(self, name: str, max_tokens: int | None) -> None:
        require("sentence_transformers", extra="pretrained", purpose=f"The encoder {name}")
        from sentence_transformers import SentenceTransformer

        super().__init__()
        with loading.loading(name, "encoder"):
            self.network: Any = SentenceTransformer(
                str(Path(name).expanduser()), device="cpu", trust_remote_code=False
            )
        self.network.float()
        if (transformer := self.network.transformers_model) is None:
            if max_tokens is not None:
                raise InputError(f"max_tokens has no effect on {name}, which has no transformer.")
        elif max_tokens is not None:
            self.network.max_seq_length = max_tokens
            if max_tokens > (limit := loading.token_limit(transformer, self.network.tokenizer)):
                raise InputError(
                    f"max_tokens is {max_tokens:,}, but {name} reads at most {limit:,}."
                )
        if transformer is not None:  # Padding on the left would shift the positions.
            self.network.tokenizer.padding_side = "right"

    def forward(self, texts: Sequence[Sequence[str]]) -> Tensor:
        rows = [row[0] if len(row) == 1 else tuple(row) for row in texts]
        embeddings: Tensor = self.network.encode(
            rows, batch_size=len(rows), convert_to_tensor=True, show_progress_bar=False
        )
        return embeddings


def is_sentence_model(name: str) -> bool:
    """Tell whether a folder or hub name lists modules of `sentence_transformers`, and no others."""
    from transformers.utils import cached_file

    try:
        with loading.silenced():
            file = cached_file(str(Path(name).expanduser()), "modules.json")
    except OSError:  # Whatever else is wrong shows when the model is loaded.
        return False
    if file is None:
        return False
    with loading.loading(name, "encoder"):
        kinds = [str(module["type"]) for module in json.loads(Path(file).read_bytes())]
    if own := [kind for kind in kinds if not kind.startswith("sentence_transformers.")]:
        raise InputError(f"{name} needs code of its own, {own[0]}, which is never run.")
    return True


class SentenceAdapter(TorchAdapter):
    """A `CrossEncoder`, or a `SentenceTransformer` whose last module gives the logits."""

    def __init__(self, model: nn.Module, *, head: Layer | None = None) -> None:
        super().__init__(model, head=head)
        self._is_cross = is_instance(self.unwrapped, "sentence_transformers", "CrossEncoder")
        if not self._is_cross and not hasattr(self.unwrapped[-1], "linear"):
            raise InputError(_NO_CLASSIFIER)

    def run(
        self, data: ModelData, y: Any, attribute: Any, *, repeatable: bool = False
    ) -> ModelPass:
        rows = as_rows(data, images=False, has_labels=y is not None)
        if rows is None or rows.is_encoded or y is None:
            raise InputError("A model of sentence_transformers needs texts as its data, and y=.")
        if not self._is_cross and self.head_name is None:
            outputs = max(2, self.unwrapped[-1].linear.out_features)
            if outputs != len(set(np.asarray(y).ravel().tolist())):
                raise InputError(f"{_NO_CLASSIFIER} If it is a classifier, name its head.")

        def repeat() -> Outputs:
            starts = range(0, len(rows), _ROWS_A_BATCH)
            batches = (rows[start : start + _ROWS_A_BATCH] for start in starts)
            return self._join(map(self.read_checked, batches), len(rows))

        with self.fork_rng():
            return ModelPass(repeat(), y, attribute, repeat, rows)

    def _forward(self, x: Any) -> Any:
        model = self.unwrapped
        features = model.preprocess(x, prompt=model.prompts.get(model.default_prompt_name))
        outputs = model(loaders.moved(features, next(model.parameters())))
        return outputs["scores" if self._is_cross else "sentence_embedding"]
