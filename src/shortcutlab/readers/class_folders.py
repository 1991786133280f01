"""A folder of images for each class, as a table of their paths."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from shortcutlab._core.errors import InputError
from shortcutlab.readers.pictures import class_folders, pictures_under


def list_class_folders(folder: Path, wanted: Iterable[str] = ()) -> pd.DataFrame:
    """Return the columns image and label, and subfolder if any image lies a level deeper."""
    classes = class_folders(folder)
    if len(classes) < 2:
        raise InputError(f"{folder} must be a table, or hold a folder of images for each class.")
    paths = [path.relative_to(folder) for each in classes for path in pictures_under(each)]
    table = pd.DataFrame({"image": map(Path.as_posix, paths), "label": [p.parts[0] for p in paths]})
    if any(len(path.parts) > 2 for path in paths):
        table["subfolder"] = [path.parts[1] if len(path.parts) > 2 else None for path in paths]
    for name in (name for name in wanted if name not in table):
        raise InputError(f"The folder {folder} gives no column {name!r}, only {', '.join(table)}.")
    return table
