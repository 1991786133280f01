"""The ``[model]`` and ``[training]`` tables of an experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from shortcutlab._core import plugins
from shortcutlab._core.errors import suggest
from shortcutlab._core.settings import PathText, Settings, folder_of, given

OBJECT = "object"  # The kind recorded for a task, model or method that was passed in from Python.
RESNET18_WEIGHTS = "timm/resnet18.a1_in1k"
LEAKY_SLOPE = 0.01

Activation = Literal["relu", "leaky_relu", "tanh", "gelu"]
Loss = Literal["cross_entropy", "hinge", "squared"]

_LAYER_SETTINGS = frozenset({"activation", "init_scale"})


@dataclass(frozen=True)
class ModelKind:
    """A built-in model: the ``module:factory`` that makes it, and its settings with defaults.

    If it has ``plain_layers``, it also takes an activation and an initial scale.
    """

    factory: str
    defaults: Mapping[str, Any]
    plain_layers: bool = False


MODEL_KINDS = {
    "mlp": ModelKind(
        "shortcutlab.learners.pytorch.models:MLP", {"width": 100, "depth": 1}, plain_layers=True
    ),
    "cnn": ModelKind(
        "shortcutlab.learners.pytorch.models:CNN", {"width": 64, "depth": 4}, plain_layers=True
    ),
    "lenet": ModelKind(
        "shortcutlab.learners.pytorch.vision:LeNet", {"width": 6}, plain_layers=True
    ),
    "resnet18": ModelKind(
        "shortcutlab.learners.pytorch.vision:ResNet18", {"pretrained": False, "width": None}
    ),
    "densenet": ModelKind(
        "shortcutlab.learners.pytorch.vision:DenseNet", {"width": 12, "depth": 6}
    ),
    "vit": ModelKind(
        "shortcutlab.learners.pytorch.vision:ViT", {"width": 64, "depth": 4, "patch": None}
    ),
    "transformer": ModelKind(
        "shortcutlab.learners.pytorch.transformer:Transformer", {"width": 32, "depth": 2}
    ),
    "pretrained": ModelKind(
        "shortcutlab.learners.pretrained:PretrainedClassifier",
        {"name": None, "size": None, "max_tokens": None, "pretrained": None},
    ),
}


class ModelSettings(Settings):
    kind: str = "mlp"
    width: int | None = Field(None, ge=1, le=100_000)
    depth: int | None = Field(None, ge=1, le=1000)
    patch: int | None = Field(None, ge=1, le=4096)
    activation: Activation = "relu"
    init_scale: float = Field(1, gt=0, le=1e6)
    name: str | None = None
    size: int | None = Field(None, ge=1, le=4096)
    max_tokens: int | None = Field(None, ge=8)
    pretrained: bool | str | None = None
    head: str | None = None
    options: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and (kind := MODEL_KINDS.get(str(table.get("kind", "mlp")))):
            return {**kind.defaults, **given(table)}
        return table

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if ":" not in kind and kind not in (*MODEL_KINDS, OBJECT):
            choices = suggest(kind, [*MODEL_KINDS, "module:factory"])
            raise ValueError(f"there is no model called {kind!r}. {choices}")
        return kind

    @field_validator("kind", mode="before")
    @classmethod
    def _anchor(cls, kind: Any, info: ValidationInfo) -> Any:
        is_factory = isinstance(kind, str) and ":" in kind
        return plugins.anchor(kind, folder_of(kind, info)) if is_factory else kind

    @field_validator("name", mode="before")
    @classmethod
    def _folder_or_hub_name(cls, name: Any, info: ValidationInfo) -> Any:
        is_folder = isinstance(name, str) and (folder_of(name, info) / name).is_dir()
        return str((folder_of(name, info) / name).resolve()) if is_folder else name

    @field_validator("pretrained", mode="before")
    @classmethod
    def _full_path(cls, path: Any, info: ValidationInfo) -> Any:
        return str((folder_of(path, info) / path).resolve()) if isinstance(path, str) else path

    @field_validator("name", "pretrained")
    @classmethod
    def _as_path(cls, value: bool | str | None) -> bool | str | None:
        return PathText(value) if isinstance(value, str) and Path(value).is_absolute() else value

    @property
    def hub_name(self) -> str | None:
        """The model on the Hugging Face hub that this one starts from, if any."""
        name = (
            RESNET18_WEIGHTS if self.kind == "resnet18" and self.pretrained is True else self.name
        )
        return None if isinstance(name, PathText) else name

    @property
    def _idle_layer_settings(self) -> frozenset[str]:
        kind = MODEL_KINDS.get(self.kind)
        return frozenset() if kind and kind.plain_layers else _LAYER_SETTINGS

    @model_serializer(mode="wrap")
    def _without_idle_defaults(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {k: v for k, v in serialise(self).items() if k not in self._idle_layer_settings}

    @model_validator(mode="after")
    def _nothing_idle(self) -> Self:
        if self.kind in MODEL_KINDS:
            used = set(MODEL_KINDS[self.kind].defaults)
        else:
            used = {"head"} if self.kind == OBJECT else {"head", "options"}
        used |= {"kind", *(_LAYER_SETTINGS - self._idle_layer_settings)}
        for key in sorted(k for k in self.model_fields_set - used if getattr(self, k) is not None):
            raise ValueError(f"{key} has no effect on a model of kind {self.kind!r}. Remove it.")
        return self


class TrainingSettings(Settings):
    steps: int = Field(ge=1, le=10**12)
    batch_size: int = Field(64, ge=1, le=2**24)
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    learning_rate: float = Field(0.05, gt=0, le=1e30)
    momentum: float = Field(0.5, ge=0, lt=1)
    weight_decay: float = Field(0, ge=0, le=1e30)
    loss: Loss = "cross_entropy"
    schedule: Literal["constant", "cosine", "linear", "step"] = "constant"
    warmup: int = Field(0, ge=0)
    crop: int = Field(0, ge=0)
    flip: bool = False
    freeze_batch_norm: bool = False
    backend: Literal["auto", "compiled", "torch"] = "auto"
    device: str = "cpu"
    precision: Literal["float32", "bfloat16"] = "float32"

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_adam(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and table.get("optimizer") in ("adam", "adamw"):
            return {"learning_rate": 1e-3, "momentum": 0.9, **given(table)}
        return table

    @model_validator(mode="after")
    def _warmup_ends(self) -> Self:
        if self.warmup >= self.steps:
            raise ValueError(
                f"a warmup of {self.warmup:,} steps would take all {self.steps:,}. Lower it."
            )
        return self
