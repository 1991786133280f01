"""The ``[task]`` tables of dominoes and coloured images."""

from typing import Any, Literal

from pydantic import Field

from shortcutlab._core.settings import Settings
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.images.planted import (
    HELD_OUT_SHARE,
    VALIDATION_SHARE,
    ColouredTask,
    DominoTask,
)
from shortcutlab.tasks.images.sources import ImageSource
from shortcutlab.tasks.settings import ImageData, Strength, TaskSettings


class SourceSettings(Settings):
    data: ImageData
    classes: list[int | str] | None = None
    test_data: ImageData | None = None
    size: int | None = Field(None, ge=1)

    def build(self) -> ImageSource:
        return ImageSource(**self.model_dump())


class _PlantedSettings(TaskSettings):
    core: SourceSettings
    strength: Strength = 0.95
    samples: int | None = Field(None, ge=2)
    held_out: float = Field(HELD_OUT_SHARE, gt=0, lt=1)
    validation: float = Field(VALIDATION_SHARE, ge=0, lt=1)

    defaults = DominoTask.defaults

    def _options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind", "core", "spurious"})


class DominoSettings(_PlantedSettings):
    kind: Literal["domino"] = "domino"
    spurious: SourceSettings

    def build(self, seed: int) -> Task:
        return DominoTask(self.core.build(), self.spurious.build(), **self._options(), seed=seed)


class ColouredSettings(_PlantedSettings):
    kind: Literal["coloured"] = "coloured"

    def build(self, seed: int) -> Task:
        return ColouredTask(self.core.build(), **self._options(), seed=seed)
