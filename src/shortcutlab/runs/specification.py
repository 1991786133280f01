"""An experiment: everything that decides a run."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError
from shortcutlab._core.settings import Settings, folder_of, given
from shortcutlab.learners.settings import OBJECT, ModelSettings, TrainingSettings
from shortcutlab.methods import Method
from shortcutlab.methods.registry import method_class
from shortcutlab.probes.suite import ProbeSettings
from shortcutlab.tasks import Task
from shortcutlab.tasks.kinds import settings_class
from shortcutlab.tasks.settings import TaskSettings


class ObjectTaskSettings(TaskSettings):
    """Stands in for a task that was passed in from Python."""

    kind: Literal["object"] = "object"

    def build(self, seed: int) -> Task:
        raise InputError("This experiment's task was a Python object. Pass it again as `task`.")


class Experiment(Settings):
    name: str = "experiment"
    seed: int = Field(0, ge=0, lt=2**63)
    task: SerializeAsAny[TaskSettings]
    model: ModelSettings
    training: TrainingSettings
    probes: ProbeSettings
    method: SerializeAsAny[Method]

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_task(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, Mapping):
            return table
        cls.check_keys(table)
        if not isinstance(table.get("task"), Mapping):
            raise ValueError('An experiment needs a [task] table, with a kind such as "boolean".')
        task = dict(table["task"])
        if isinstance(kind := task.get("kind"), str) and ":" in kind:
            task["kind"] = plugins.anchor(kind, folder_of(kind, info))
        return with_defaults({**table, "task": task}, _task_class(task).defaults)

    @field_validator("task", mode="before")
    @classmethod
    def _task_of_its_kind(cls, table: Any, info: ValidationInfo) -> TaskSettings:
        return _task_class(table).model_validate(table, context=info.context)

    @field_validator("method", mode="before")
    @classmethod
    def _method_of_its_name(cls, table: Any, info: ValidationInfo) -> Method:
        if isinstance(table, Method):
            return table
        table = given(table) if isinstance(table, Mapping) else {"name": table}
        name = table.get("name", "erm")
        if isinstance(name, str) and ":" in name:
            name = plugins.anchor(name, folder_of(name, info))
        return method_class(name).model_validate({**table, "name": name}, context=info.context)

    def as_table(self) -> dict[str, Any]:
        """Return every setting, defaults included, in a form that `parse` takes back."""
        return self.model_dump(mode="json", exclude_none=True)


def with_defaults(
    table: Mapping[str, Any], defaults: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Fill the other tables with a task's ``defaults``, and then with those of every task."""
    filled = dict(table)
    for name in ("model", "training", "probes", "method"):
        own = given(table).get(name, {})
        if isinstance(own, Mapping):
            declared = _over(Task.defaults.get(name, {}), defaults.get(name, {}))
            filled[name] = _over(declared, given(own))
    model, training = filled.get("model"), filled.get("training")
    pretrained = isinstance(model, dict) and model.get("kind") == "pretrained"
    if pretrained and isinstance(training, dict) and training.get("optimizer", "sgd") != "sgd":
        training.setdefault("learning_rate", 1e-5)  # Adam's usual rate would wreck the weights.
    return filled


def _over(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return a table with those of its defaults that still apply."""
    for key in ("kind", "name"):
        if key in defaults and own.get(key, defaults[key]) != defaults[key]:
            return dict(own)
    spaced = {"count", "spacing", "first"}
    replaced = spaced if "every" in own else {"every"} if spaced & own.keys() else set()
    return {**{key: defaults[key] for key in defaults if key not in replaced}, **own}


def _task_class(table: Mapping[str, Any]) -> type[TaskSettings]:
    kind = given(table).get("kind", "boolean")
    return ObjectTaskSettings if kind == OBJECT else settings_class(kind)
