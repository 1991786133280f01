"""The ``[task]`` table of a Boolean task."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from shortcutlab._core import plugins
from shortcutlab._core.settings import folder_of
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.boolean.notation import users_reference
from shortcutlab.tasks.boolean.task import BooleanTask
from shortcutlab.tasks.settings import Strength, TaskSettings
from shortcutlab.theory.groups import Law


def _anchored_function(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and (found := users_reference(value)):
        return ":".join(filter(None, [plugins.anchor(found[0], folder_of(value, info)), found[1]]))
    return value


_Function = Annotated[str, BeforeValidator(_anchored_function)]


class BooleanSettings(TaskSettings):
    kind: Literal["boolean"] = "boolean"
    core: _Function = "parity:10"
    spurious: _Function = "parity:4"
    noise: int = Field(0, ge=0)
    strength: Strength = 0.9
    samples: int | None = Field(None, ge=1)
    law: Law = "conditional"

    defaults = BooleanTask.defaults

    def build(self, seed: int) -> Task:
        return BooleanTask(**self.model_dump(exclude={"kind"}), seed=seed)
