"""The ``[task]`` table of an experiment, for each kind of task."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from shortcutlab._core import plugins
from shortcutlab._core.settings import PathText, Settings, folder_of
from shortcutlab.readers.images import NAMED_SETS
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.boolean.notation import users_reference
from shortcutlab.tasks.boolean.task import BooleanTask
from shortcutlab.tasks.images.planted import (
    HELD_OUT_SHARE,
    VALIDATION_SHARE,
    ColouredTask,
    DominoTask,
)
from shortcutlab.tasks.images.sources import ImageSource
from shortcutlab.theory.groups import Law


def _full_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    return str((folder_of(value, info) / Path(value).expanduser()).resolve())


def _name_or_full_path(value: Any, info: ValidationInfo) -> Any:
    return value if value in NAMED_SETS else _full_path(value, info)


def _path_unless_named(text: str) -> str:
    return text if text in NAMED_SETS else PathText(text)


def _anchored_function(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and (found := users_reference(value)):
        return ":".join(filter(None, [plugins.anchor(found[0], folder_of(value, info)), found[1]]))
    return value


FullPath = Annotated[str, BeforeValidator(_full_path), AfterValidator(PathText)]
ImageData = Annotated[str, BeforeValidator(_name_or_full_path), AfterValidator(_path_unless_named)]
Strength = Annotated[float, Field(ge=0, le=1)]
_Function = Annotated[str, BeforeValidator(_anchored_function)]


class TaskSettings(Settings):
    kind: str

    defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "model": {"kind": "mlp"},
        "training": {"steps": 2000, "optimizer": "adam"},
        "probes": {"count": 25},
    }
    """What the experiment's other tables default to for this kind of task."""

    @abstractmethod
    def build(self, seed: int) -> Task: ...

    def files(self) -> dict[str, list[Path]]:
        """Return the files that the task reads beyond those that its settings name.

        Each list stands under the name of a setting, and replaces what that setting names. A
        change to one of the files makes a new run, and they are sent to a cluster's workers.
        """
        return {}


class BooleanSettings(TaskSettings):
    kind: Literal["boolean"] = "boolean"
    core: _Function = "parity:10"
    spurious: _Function = "parity:4"
    noise: int = Field(0, ge=0)
    strength: Strength = 0.9
    samples: int | None = Field(None, ge=1)
    law: Law = "conditional"

    defaults = {  # noqa: RUF012
        "model": {"kind": "mlp"},
        "training": {"steps": 250_000, "optimizer": "sgd"},
        "probes": {"count": 40},
    }

    def build(self, seed: int) -> Task:
        return BooleanTask(**self.model_dump(exclude={"kind"}), seed=seed)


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

    defaults = {  # noqa: RUF012
        "model": {"kind": "cnn"},
        "training": {"steps": 1500, "optimizer": "adam"},
        "probes": {"count": 25},
    }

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
