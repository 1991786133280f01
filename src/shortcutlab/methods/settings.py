"""The ``[method]`` table of an experiment."""

from typing import Literal

from shortcutlab.settings import Settings


class MethodSettings(Settings):
    name: Literal["erm"] = "erm"
