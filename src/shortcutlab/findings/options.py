"""What a user brings to `reproduce`: data, a device, and the time for a full run or not."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shortcutlab._core.errors import InputError, check_choice, require
from shortcutlab.readers import downloads
from shortcutlab.readers.images import read_images

BENCHMARKS = ("waterbirds", "celeba", "multinli", "civilcomments")
# Each encoder's name here, and the setting and value by which an experiment asks the hub for it.
ENCODERS = {
    "resnet-18": ("pretrained", True),
    "resnet-50": ("name", "microsoft/resnet-50"),
    "bert": ("name", "google-bert/bert-base-uncased"),
}
DATA_NAMES = (
    *BENCHMARKS,
    *(name + part for name in downloads.DOWNLOADS for part in ("", "-test")),
    *ENCODERS,
)
_MODULES = {"torch": "torch", "pretrained": "transformers"}


class Unavailable(Exception):
    """A study cannot run here. The message says what it lacks."""


@dataclass(frozen=True, kw_only=True)
class ReproduceOptions:
    quick: bool = False
    data: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    download: bool = False
    device: str | None = None
    paper_size: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.data, Mapping):
            raise InputError(f'data must be a dict, as in {{"celeba": FOLDER}}, not {self.data!r}.')
        for name, path in self.data.items():
            check_choice("The name of a data set", name, DATA_NAMES)
            if not isinstance(path, str | os.PathLike) or not Path(path).expanduser().exists():
                raise InputError(f"There is no file or folder {path}, given for {name}.")
            if (whole := name.removesuffix("-test")) not in self.data:
                raise InputError(f"{name} has no effect without {whole}. Name both.")
            if whole in downloads.DOWNLOADS:
                read_images(Path(path).expanduser())  # A fault must not wait for an hour of runs.
        if self.device is not None:
            require("torch", extra="torch", purpose="Choosing a device")
            from shortcutlab.learners.pytorch.network import usable_device

            usable_device(self.device, setting="device")

    @property
    def wants_paper_size(self) -> bool:
        """Whether studies use ResNet-50. Naming its folder asks for that too."""
        return self.paper_size or "resnet-50" in self.data

    def meet(self, settings: Any, extra: str | None) -> Any:
        """Return settings with the user's paths in place of the names of data sets and encoders.

        Raises `Unavailable` with all that is missing, be it data or the package's ``extra``.
        """
        absent: dict[str, str] = {}
        located = self._located(settings, absent)
        flags = " ".join(f"--data {name}={what}" for name, what in absent.items())
        fetchable = absent.keys() <= downloads.DOWNLOADS.keys()
        remedy = f"--download, or {flags}" if fetchable else flags
        lacks = [f"It needs {remedy}."] if absent else []
        try:
            if extra is not None:
                require(_MODULES[extra], extra=extra, purpose="It")
        except InputError as error:
            lacks.append(str(error))
        if lacks:
            raise Unavailable(" ".join(lacks))
        return located

    def _located(self, settings: Any, absent: dict[str, str]) -> Any:
        if isinstance(settings, list):
            return [self._located(each, absent) for each in settings]
        if not isinstance(settings, Mapping):
            return settings
        table = {key: self._located(value, absent) for key, value in settings.items()}
        for encoder, (key, value) in ENCODERS.items():
            if table.get(key) == value and encoder in self.data:
                table[key] = self._path(encoder)
        if (name := table.get("data")) in downloads.DOWNLOADS:
            if name not in self.data and not (self.download or downloads.is_fetched(name)):
                absent[name] = "PATH"
            table |= {"data": self._path(name) or name, "test_data": self._path(f"{name}-test")}
        elif name in BENCHMARKS:
            if name not in self.data:
                absent[name] = "FOLDER"
            table["data"] = self._path(name)
        return table

    def _path(self, name: str) -> str | None:
        return str(Path(self.data[name]).expanduser().resolve()) if name in self.data else None
