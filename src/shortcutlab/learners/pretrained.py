"""Pretrained text and image encoders from `transformers`, by name or folder."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shortcutlab._core.errors import InputError, require
from shortcutlab.learners.huggingface.loading import (
    folder_or_name,
    load_config,
    load_tokenizer,
    loading,
    token_limit,
)
from shortcutlab.tasks.table.stores import to_texts

# ImageNet's statistics, for a folder that holds no preprocessor_config.json.
_MEAN, _DEVIATION, _SIZE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 224
_MAX_TOKENS = 512


class TextEncoder(nn.Module):
    """Embeds a text, or a pair read together, as the mean of its tokens' last hidden states."""

    def __init__(self, name: str, network: Any, max_tokens: int | None) -> None:
        super().__init__()
        self.tokenizer = load_tokenizer(name)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network
        limit = token_limit(network, self.tokenizer)
        if max_tokens is not None and max_tokens > limit:
            raise InputError(f"max_tokens is {max_tokens:,}, but {name} reads at most {limit:,}.")
        self.max_tokens = max_tokens or min(limit, _MAX_TOKENS)
        self.takes_types = "token_type_ids" in inspect.signature(self.network.forward).parameters
        # Some networks, such as FNet, mix the padding into the text.
        self.can_pad = True
        self.can_pad = _is_steady(self, [["a"], ["a " * 8]])

    def forward(self, texts: Sequence[Sequence[str]]) -> Tensor:
        if not self.can_pad and len(texts) > 1:
            return torch.cat([self.forward([row]) for row in texts])
        tokens = self.tokenizer(
            *map(list, zip(*texts, strict=True)),
            padding=True,
            padding_side="right",  # On the left it would shift the positions.
            return_attention_mask=True,
            truncation=True,
            max_length=self.max_tokens,
            return_token_type_ids=None if self.takes_types else False,
            return_tensors="pt",
        ).to(self.network.device)
        states: Tensor = self.network(**tokens).last_hidden_state
        mask: Tensor = tokens["attention_mask"].unsqueeze(-1)
        return (states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)


class ImageEncoder(nn.Module):
    """Embeds images of shape (rows, 1 or 3, height, width) with values in [0, 1].

    Images are stretched, never cropped, since a crop could cut the shortcut away.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, network: Any, size: int | None) -> None:
        super().__init__()
        self.network = network
        settings = _preprocessing(name, network.config)
        arguments = inspect.signature(network.forward).parameters
        self.stretchable = "interpolate_pos_encoding" in arguments
        self.is_masked = hasattr(network.config, "mask_ratio") and "noise" in arguments
        if self.is_masked:  # A masked autoencoder hides patches even in eval mode.
            network.config.mask_ratio = 0.0
        self.has_class_token = any("cls_token" in key for key in network.state_dict())
        self.size: int = size or _side(settings) or getattr(network.config, "image_size", _SIZE)
        self.patch = int(np.min(getattr(network.config, "patch_size", None) or 1))
        if self.size < self.patch:
            raise InputError(f"size is {self.size}, but {name} needs at least {self.patch}.")
        normalise = settings.get("do_normalize", True)
        mean = settings.get("image_mean", _MEAN) if normalise else 0.0
        deviation = settings.get("image_std", _DEVIATION) if normalise else 1.0
        self.register_buffer("mean", torch.tensor(mean).reshape(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).reshape(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] != (self.size, self.size):
            x = nn.functional.interpolate(x, self.size, mode="bilinear", antialias=True)
        x = (x.expand(-1, 3, -1, -1) - self.mean) / self.deviation
        options: dict[str, Any] = {"interpolate_pos_encoding": True} if self.stretchable else {}
        if self.is_masked:  # It sorts the patches by this.
            patches = torch.arange((self.size // self.patch) ** 2, device=x.device)
            options["noise"] = patches.expand(len(x), -1)
        output = self.network(pixel_values=x, **options)
        pooled: Tensor | None = getattr(output, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1)
        states: Tensor = output.last_hidden_state
        if states.ndim == 4:  # The images are square, so the two equal axes are the positions.
            return states.mean(dim=(2, 3) if states.shape[2] == states.shape[3] else (1, 2))
        return states[:, 0] if self.has_class_token else states.mean(dim=1)


class PretrainedClassifier(nn.Module):
    """A pretrained encoder under a new linear head. Training changes both.

    With ``pretrained`` false, the encoder keeps its architecture and gets random weights.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        name: str | None = None,
        size: int | None = None,
        max_tokens: int | None = None,
        pretrained: bool | str | None = None,
    ) -> None:
        super().__init__()
        if isinstance(pretrained, str):
            raise InputError("model.pretrained is true or false here. Put a folder in model.name.")
        if not name:
            raise InputError(
                "model.name is missing. Give a folder, or a name on the Hugging Face hub such as "
                "microsoft/resnet-50 or google-bert/bert-base-uncased."
            )
        if len(input_shape) not in (2, 3):
            raise InputError(
                "A pretrained model needs images or texts, but this task's inputs have shape "
                f"{input_shape}. Set model.kind to 'mlp'."
            )
        inputs = "texts" if len(input_shape) == 2 else "images"
        self.encoder = load_encoder(name, inputs=inputs, size=size, max_tokens=max_tokens)
        if pretrained is False:
            _forget(self.encoder.network)
        with torch.no_grad():  # Configurations name their width in many ways; a trial tells it.
            trial = self.encoder([["a"]] if inputs == "texts" else torch.zeros(1, *input_shape))
        self.head = nn.Linear(trial.shape[1], classes)

    def forward(self, x: Tensor) -> Tensor:
        reads_text = isinstance(self.encoder, TextEncoder)
        logits: Tensor = self.head(self.encoder(to_texts(x.cpu().numpy()) if reads_text else x))
        return logits


def load_encoder(
    name: str, *, inputs: str, size: int | None = None, max_tokens: int | None = None
) -> TextEncoder | ImageEncoder:
    """Return the encoder of ``inputs`` ("texts" or "images") that a folder or hub name holds."""
    require("transformers", extra="pretrained", purpose="A pretrained encoder")
    if inputs == "texts" and size is not None:
        raise InputError("size has no effect on texts. Did you mean max_tokens?")
    if inputs == "images" and max_tokens is not None:
        raise InputError("max_tokens has no effect on images. Did you mean size?")
    name = folder_or_name(name)
    network = _network(name, inputs)
    try:
        if inputs == "texts":
            encoder: TextEncoder | ImageEncoder = TextEncoder(name, network, max_tokens).eval()
            trial: Any = [["a"], ["a"]]
        else:
            encoder = ImageEncoder(name, network, size).eval()
            trial = torch.linspace(0, 1, 2 * 3 * 8 * 8).reshape(2, 3, 8, 8)
        is_steady = _is_steady(encoder, trial)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"{name} cannot embed these {inputs}: {error}") from error
    if not is_steady:
        raise InputError(
            f"{name} gives the same input another embedding each time, or in each batch. "
            "Choose another encoder."
        )
    return encoder


def _is_steady(encoder: nn.Module, rows: Any) -> bool:
    """Tell whether the first of two rows has the same embedding alone as beside the second."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        alone, beside = encoder(rows[:1])[0], encoder(rows)[0]
    return bool((alone - beside).norm() <= 1e-3 * alone.norm())


def _forget(network: Any) -> None:
    """Give a network the weights that its class starts with."""
    fresh = type(network)(network.config).state_dict()
    network.load_state_dict({name: fresh[name] for name in network.state_dict()})


def _network(name: str, inputs: str) -> Any:
    import transformers

    config = load_config(name, "encoder")
    with loading(name, "encoder"), torch.random.fork_rng(devices=[]):
        network, report = transformers.AutoModel.from_pretrained(
            name, config=config, trust_remote_code=False, output_loading_info=True
        )
    if tower := getattr(network, "text_model" if inputs == "texts" else "vision_model", None):
        network = tower  # One half of a model such as CLIP.
    if (network.main_input_name == "pixel_values") != (inputs == "images"):
        raise InputError(f"{name} does not encode {inputs}. Choose an encoder that does.")
    # A classifier's checkpoint has no pooler. transformers fills what is missing at random.
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise InputError(f"{name} lacks {len(needed)} of its weights, such as {needed[0]}.")
    if hasattr(network, "pooler") and (missing or inputs == "texts"):
        network.pooler = None
    return network.float()


def _preprocessing(name: str, config: Any) -> dict[str, Any]:
    from transformers import ImageProcessingMixin

    if timm := getattr(config, "pretrained_cfg", None):
        return {
            "size": timm["input_size"][-1],
            "image_mean": timm["mean"],
            "image_std": timm["std"],
        }
    if Path(name).is_dir() and not any(Path(name).glob("*processor_config.json")):
        return {}
    with loading(name, "encoder"):
        return dict(ImageProcessingMixin.get_image_processor_dict(name)[0])


def _side(settings: dict[str, Any]) -> int | None:
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings.get("size")
    side = size.get("height") or size.get("shortest_edge") if isinstance(size, dict) else size
    return int(side) if side else None
