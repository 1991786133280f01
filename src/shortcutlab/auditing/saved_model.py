"""The folder ``model`` within a repair's folder: the repaired Hugging Face model."""

from pathlib import Path
from typing import Any, cast

from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import ResultFolder
from shortcutlab.learners.adapters import Model, adapt

MODEL = "model"


def check_room(folder: ResultFolder, source: str | Path) -> None:
    """Refuse to replace the model ``source`` itself, or to add to files that we did not write."""
    target = folder.path / MODEL
    if source and Path(source).expanduser().resolve() == target.resolve():
        raise InputError(
            f"{target} is the model to repair, and would be lost. Choose another folder."
        )
    found = [f"{MODEL}/{path.name}" for path in target.glob("[!.]*")]
    if target.is_file() or target.is_symlink():
        raise folder.taken(MODEL, is_ours=False)
    for name in sorted(set(found) - set(folder.files())):
        if not any(ours.startswith(f"{name}/") for ours in folder.files()):
            raise folder.taken(name, is_ours=False)


class SavedModel:
    """A repaired model that is known to be writable into ``folder``."""

    def __init__(self, model: Model, folder: ResultFolder) -> None:
        self._adapter = cast(Any, adapt(model))
        if not hasattr(self._adapter, "save"):
            raise InputError(
                "Only a model of transformers, or its pipeline, is saved with a repair. Save what "
                "apply(model) returns as its own library does."
            )
        check_room(folder, self._adapter.unwrapped.name_or_path)

    def write(self, stage: Path) -> None:
        self._adapter.save(stage / MODEL)
