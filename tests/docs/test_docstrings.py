import doctest
import importlib
import pkgutil
from pathlib import Path

import pytest

import shortcutlab

MODULES = [
    found.name
    for found in pkgutil.walk_packages(shortcutlab.__path__, "shortcutlab.")
    if ">>>" in Path(found.module_finder.find_spec(found.name).origin).read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    failed, _ = doctest.testmod(importlib.import_module(name))
    assert not failed


def test_every_public_name_loads():
    assert all(getattr(shortcutlab, name) is not None for name in shortcutlab.__all__)
