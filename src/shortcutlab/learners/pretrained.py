"""Pretrained text and image encoders from `transformers`, by name or folder."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from shortcutlab._core.errors import InputError, require
from shortcutlab.tasks.table.stores import to_texts

# ImageNet's statistics, for a folder that holds no preprocessor_config.json.
_MEAN, _DEVIATION, _SIZE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 224
_MAX_TOKENS = 512


class TextEncoder(nn.Module):
    """Embeds a text, or a pair read together, as the mean of its tokens' last hidden states."""

    def __init__(self, name: str, network: Any, max_tokens: int | None) -> None:
        import transformers

        super().__init__()
        with _loading(name):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{name} has no tokenizer. Save the tokenizer beside the model.")
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network
        positions = getattr(network.config, "max_position_embeddings", _MAX_TOKENS)
        limit = min(self.tokenizer.model_max_length, positions)
        if max_tokens is not None and max_tokens > limit:
            raise InputError(f"max_tokens is {max_tokens:,}, but {name} reads at most {limit:,}.")
        self.max_tokens = max_tokens or min(limit, _MAX_TOKENS)
        self.takes_types = "token_type_ids" in inspect.signature(self.network.forward).parameters

    def forward(self, texts: Sequence[Sequence[str]]) -> Tensor:
        tokens = self.tokenizer(
            *map(list, zip(*texts, strict=True)),
            padding=True,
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
        settings = _preprocessing(name)
        self.stretchable = (
            "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        )
        self.size: int = size or _side(settings) or getattr(network.config, "image_size", _SIZE)
        patch = getattr(network.config, "patch_size", 1)
        if self.size < patch:
            raise InputError(f"size is {self.size}, but {name} needs at least {patch}.")
        normalise = settings.get("do_normalize", True)
        mean = settings.get("image_mean", _MEAN) if normalise else 0.0
        deviation = settings.get("image_std", _DEVIATION) if normalise else 1.0
        self.register_buffer("mean", torch.tensor(mean).reshape(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).reshape(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] != (self.size, self.size):
            x = nn.functional.interpolate(x, self.size, mode="bilinear", antialias=True)
        x = (x.expand(-1, 3, -1, -1) - self.mean) / self.deviation
        options = {"interpolate_pos_encoding": True} if self.stretchable else {}
        output = self.network(pixel_values=x, **options)
        pooled: Tensor | None = getattr(output, "pooler_output", None)
        if pooled is None:
            pooled = output.last_hidden_state[:, 0]  # A vision transformer's class token.
        return pooled.flatten(1)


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
    name = _folder_or_name(name)
    network = _network(name, inputs)
    if inputs == "texts":
        return TextEncoder(name, network, max_tokens).eval()
    return ImageEncoder(name, network, size).eval()


def _forget(network: Any) -> None:
    """Give a network the weights that its class starts with."""
    fresh = type(network)(network.config).state_dict()
    network.load_state_dict({name: fresh[name] for name in network.state_dict()})


def _folder_or_name(name: str) -> str:
    path = Path(name).expanduser()
    if path.exists() and not (path / "config.json").is_file():
        raise InputError(f"{path} is not a folder with config.json, as save_pretrained writes.")
    if not path.exists() and (path.is_absolute() or name.startswith(".")):
        raise InputError(f"There is no folder {path}.")
    return str(path) if path.exists() else name


def _network(name: str, inputs: str) -> Any:
    import transformers

    with _loading(name), torch.random.fork_rng(devices=[]):
        network, report = transformers.AutoModel.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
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


def _preprocessing(name: str) -> dict[str, Any]:
    from transformers import ImageProcessingMixin

    if Path(name).is_dir() and not any(Path(name).glob("*processor_config.json")):
        return {}
    with _loading(name):
        return dict(ImageProcessingMixin.get_image_processor_dict(name)[0])


def _side(settings: dict[str, Any]) -> int | None:
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings.get("size")
    side = size.get("height") or size.get("shortest_edge") if isinstance(size, dict) else size
    return int(side) if side else None


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Silence the library's remarks on unused weights, and name the encoder in its faults."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if Path(name).is_dir() or not sys.stderr.isatty():  # A person may watch a download.
        logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # Hubs, parsers and tokenizers each have their own errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the encoder {name}: {cause}\nGive a model's name on the Hugging Face "
            "hub, such as microsoft/resnet-50, or a folder that save_pretrained wrote."
        ) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
