"""The ``[orders]`` table of an experiment."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shortcutlab._core.errors import check_choice
from shortcutlab._core.settings import Settings, given
from shortcutlab.moments.clones import CLONE_KINDS
from shortcutlab.moments.grafts import GRAFT_KINDS
from shortcutlab.probes.statistics import PROBE_ROWS, metric_name
from shortcutlab.tasks.settings import ImageData

REAL, BALANCED, WGAN = "real", "balanced", "wgan"
_WGAN_STEPS = {"mlp": 2000, "convolutional": 4000}
_TAKEN = (REAL, BALANCED, WGAN, "train", *CLONE_KINDS, *GRAFT_KINDS)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _split(value: Any) -> Any:
    """Take names as a shell leaves them, as in ``--set orders.train_on=gaussian,wgan``."""
    return re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value


_Names = Annotated[list[str], BeforeValidator(_split)]
_Parts = Annotated[list[ImageData], BeforeValidator(_listed), Field(min_length=1)]


class OrdersSettings(Settings):
    seeds: int = Field(3, ge=1, le=1000)
    train_on: _Names
    test_on: _Names = Field([*CLONE_KINDS, *GRAFT_KINDS])
    images: dict[str, _Parts] = Field({})
    rows: int = Field(PROBE_ROWS, ge=1, le=1_000_000)
    tolerance: float = Field(0.02, gt=0, lt=1)
    wgan_kind: Literal["mlp", "convolutional"] = "mlp"
    wgan_steps: int | None = Field(None, ge=1)
    clip: bool = False
    profile: bool = True

    @property
    def has_wgan(self) -> bool:
        return WGAN in (*self.train_on, *self.test_on)

    @property
    def generator_steps(self) -> int:
        return self.wgan_steps or _WGAN_STEPS[self.wgan_kind]

    @model_validator(mode="before")
    @classmethod
    def _default_clones(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        images = given(table).get("images")
        own = list(images) if isinstance(images, Mapping) else []
        return {"train_on": ["isotropic", "gaussian", *own], **given(table)}

    @model_validator(mode="after")
    def _known_and_used(self) -> Self:
        for name in self.images:
            # The name becomes a folder and a column, also where letter case is ignored.
            if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name) or _is_taken(name):
                raise ValueError(
                    f"images cannot be called {name!r}. Use a name of your own, made of small "
                    "letters, digits and hyphens."
                )
            if name not in (*self.train_on, *self.test_on):
                raise ValueError(f"images.{name} has no effect. Add it to train_on or test_on.")
        clones = (*CLONE_KINDS, WGAN, *self.images)
        for key, choices in (("train_on", clones), ("test_on", (*clones, *GRAFT_KINDS))):
            names = getattr(self, key)
            for name in names:
                check_choice(f"an item of {key}", name, choices)
                if names.count(name) > 1:
                    raise ValueError(f"{key} lists {name!r} twice.")
        if not (self.train_on or self.test_on):
            raise ValueError(
                "train_on and test_on are both empty, which leaves nothing to compare."
            )
        if (self.wgan_steps or self.wgan_kind != "mlp") and not self.has_wgan:
            key = "wgan_steps" if self.wgan_steps else "wgan_kind"
            raise ValueError(f"{key} has no effect unless train_on or test_on lists 'wgan'.")
        if self.clip and not {"isotropic", "gaussian"} & set(self.train_on):
            raise ValueError("clip has no effect unless train_on lists 'isotropic' or 'gaussian'.")
        return self


def _is_taken(name: str) -> bool:
    standard = ("training_weighted_accuracy", "mean_group_accuracy", "worst_group_accuracy")
    return name in _TAKEN or metric_name(name) in (*standard, "group_accuracy")
