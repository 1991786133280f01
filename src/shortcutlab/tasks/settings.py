"""The ``[task]`` table of an experiment: its base class, and the types of its keys."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from shortcutlab._core.settings import PathText, Settings, folder_of
from shortcutlab.readers.images import NAMED_SETS
from shortcutlab.tasks.base import Task


def _full_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    return str((folder_of(value, info) / Path(value).expanduser()).resolve())


def _name_or_full_path(value: Any, info: ValidationInfo) -> Any:
    return value if value in NAMED_SETS else _full_path(value, info)


def _path_unless_named(text: str) -> str:
    return text if text in NAMED_SETS else PathText(text)


FullPath = Annotated[str, BeforeValidator(_full_path), AfterValidator(PathText)]
"""A setting that names a file or a folder, which is keyed by content and sent to workers."""
ImageData = Annotated[str, BeforeValidator(_name_or_full_path), AfterValidator(_path_unless_named)]
Strength = Annotated[float, Field(ge=0, le=1)]


class TaskSettings(Settings):
    """A kind of task. Its fields are the keys of the ``[task]`` table.

    A subclass adds its settings as annotated fields, and implements `build`.

    Attributes:
        defaults: What the experiment's other tables default to, as for `Task`.
    """

    kind: str
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = Task.defaults

    @abstractmethod
    def build(self, seed: int) -> Task:
        """Return the task. The same settings and seed must give the same examples."""

    def files(self) -> dict[str, list[Path]]:
        """Return the files that the task reads beyond those that its settings name.

        Each list stands under the name of a setting, and replaces what that setting names. A
        change to one of the files makes a new run, and they are sent to a cluster's workers.
        """
        return {}
