"""A brief experiment, and files of a user's code, for the tests of the run key."""

import importlib
from pathlib import Path

from tiny_sweeps import TINY

BRIEF = {**TINY, "training": {"steps": 20}}


METHOD = """
from shortcutlab.methods import Method
{imports}
class M(Method):
    file: str = ""
    def fit(self, context):
        context.notes["value"] = {value}
        return context.train(context.new_learner())
"""


FACTORY = """
import functools
from torch import nn
{imports}
def logged(function):
    return functools.lru_cache(function)
def net(width={width}, file=None):
    width = int(open(file).read()) if file else width
    return nn.Sequential(nn.Linear(5, width), nn.ReLU(), nn.Linear(width, 2))
{make}
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    importlib.invalidate_caches()
