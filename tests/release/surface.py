"""Describe what a release promises: names, parameters, flags, settings and JSON keys."""

import dataclasses
import functools
import importlib
import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel
from typer.main import get_command

import shortcutlab as sl

HERE = Path(__file__).parent
MODULES = [
    "shortcutlab",
    *(f"shortcutlab.{name}" for name in ("tasks", "probes", "methods", "moments", "theory")),
    *(f"shortcutlab.readers.{name}" for name in ("tables", "embeddings", "images", "benchmarks")),
    "shortcutlab.methods.heads",
    "shortcutlab.reports.perceptron",
]
BRIEF = ["--set", "training.steps=20", "--set", "probes.count=2"]
TABLE = ["rows.csv", "--label", "label", "--prediction", "guess", "--embeddings", "unit*"]
CALLS = {
    "run": ["run", "parity", *BRIEF],
    "sweep": ["sweep", "parity", *BRIEF, "--seeds", "2", "--jobs", "1"],
    "orders": ["orders", "digits", *BRIEF, "--set", "orders.seeds=1"],
    "reproduce": ["reproduce", "gradient-gap", "--quick"],
    "audit": ["audit", *TABLE, "--attribute", "site"],
    "audit without an attribute": ["audit", *TABLE],
    "repair": ["repair", *TABLE, "--attribute", "site"],
    "embed": ["embed", "rows.csv", "--text", "text", "--encoder", "encoder"],
}
HISTORIES = {
    "parity": {"training.steps": 2000, "probes.count": 4},
    "hard-staircase": {"training.steps": 2000, "probes.count": 4},
    "digits-domino": {"training.steps": 10, "probes.count": 2},
}


def pinned(name):
    return json.loads((HERE / "60f9dfa" / f"{name}.json").read_text(encoding="utf-8"))


def parameters(function):
    """Return each parameter as `name`, `name=default` or `*name`, with `*` before keywords."""
    listed = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        plain = isinstance(each.default, int | float | str | tuple | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if plain else "=..."
        listed.append(stars + each.name + default)
    return listed


def members(cls):
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("shortcutlab"):
            found |= dict.fromkeys(vars(base).get("__annotations__", {}))
            for name, value in vars(base).items():
                if name.startswith("_"):
                    continue
                is_method = inspect.isroutine(value) and not isinstance(
                    value, functools.cached_property
                )
                found[name] = parameters(getattr(cls, name)) if is_method else None
    if issubclass(cls, BaseModel):
        found = {name: found[name] for name in found if not name.startswith("model_")}
    return {name: found[name] for name in found if not name.startswith("_")}


def describe(thing):
    if not isinstance(thing, type):
        return {"parameters": parameters(thing)} if inspect.isfunction(thing) else {}
    is_ours = getattr(thing.__init__, "__module__", "").startswith("shortcutlab")
    made = is_ours or dataclasses.is_dataclass(thing) or hasattr(thing, "_fields")
    return {**({"parameters": parameters(thing)} if made else {}), "members": members(thing)}


def names():
    modules = {name: importlib.import_module(name) for name in MODULES}
    return {
        f"{name}:{public}": describe(getattr(module, public))
        for name, module in modules.items()
        for public in module.__all__
    }


def flags():
    from shortcutlab.cli import app

    return {
        f"{name} {flag}": {
            "default": each.default if isinstance(each.default, int | str) else None,
            "required": each.required,
            "repeatable": bool(each.multiple or each.nargs == -1),
        }
        for name, command in get_command(app).commands.items()
        for each in command.params
        for flag in each.opts
    }


def keys_of(value, prefix=""):
    """Return the dotted path of every key in a JSON value."""
    if isinstance(value, list):
        return set().union(*(keys_of(item, prefix) for item in value))
    if not isinstance(value, dict):
        return set()
    return set().union(*({prefix + k} | keys_of(v, f"{prefix}{k}.") for k, v in value.items()))


def write_rows():
    rng = np.random.default_rng(0)
    label, site = rng.integers(2, size=(2, 200))
    units = {"unit0": label + rng.normal(size=200), "unit1": site + rng.normal(size=200) / 4}
    table = {"label": label, "site": site, "guess": site, "text": "a film", **units}
    pd.DataFrame(table).to_csv("rows.csv", index=False)


def outputs(cli, name):
    """Run a command, and return the keys that it prints and stores, and the files it writes."""
    printed = cli(*CALLS[name], "--out", "out", "--json").json
    (document,) = Path("out").glob("[!.]*.json")
    files = (path.relative_to("out").as_posix() for path in Path("out").rglob("*"))
    return {
        "printed": sorted(keys_of(printed)),
        "stored": sorted(keys_of(json.loads(document.read_text(encoding="utf-8")))),
        "files": sorted(file for file in files if "/." not in f"/{file}"),
    }


class _Refusing(ThreadPoolExecutor):
    def submit(self, *_, **__):
        raise RuntimeError("not run")


def unstarted_sweep(preset, settings):
    """Return a sweep of one seed whose rows have their keys, though nothing was trained."""
    return sl.sweep(preset, settings={"sweep": {"seed": [0]}, **settings}, executor=_Refusing())


def settings_of(preset, changes):
    """Return every setting by its dotted key. A path is given from the working folder."""
    from shortcutlab.runs.loading import read_config

    table = read_config(preset).changed(changes).check().as_table()
    text = json.dumps(table).replace(json.dumps(str(Path.cwd()))[1:-1], ".")
    return pd.json_normalize(json.loads(text)).to_dict("records")[0]
