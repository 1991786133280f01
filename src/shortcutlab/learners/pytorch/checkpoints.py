"""Find a folder's checkpoints, and load their weights without unpickling."""

import json
import os
import pickle
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from shortcutlab._core.errors import InputError, check_count

_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")
_SHARDS = ".index.json"
_IN_A_FOLDER = (
    *(name + end for name in ("model.safetensors", "pytorch_model.bin") for end in ("", _SHARDS)),
    "model.pt",
    "model.pth",
)
_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")
_PREFIXES = re.compile(r"^(module\.|_orig_mod\.|model\.|net\.)+")  # What wrappers put before names.


def find_checkpoints(source: Any) -> dict[int, Path]:
    """Return checkpoints in the order of their steps, from a folder or from {step: file}."""
    if isinstance(source, Mapping) and source:
        found = {check_count("A checkpoint's step", k): Path(v) for k, v in source.items()}
        return {step: _file_of(found[step]) or found[step] for step in sorted(found)}
    if not isinstance(source, str | os.PathLike) or not Path(source).expanduser().is_dir():
        raise InputError(f"checkpoints must be a folder, or {{step: file}}, not {source!r}.")
    found = {}
    for entry in sorted(Path(source).expanduser().glob("[!.]*")):
        if (file := _file_of(entry)) is None:
            continue
        step = _step_of(entry.name if entry.is_dir() else entry.stem)
        if step is None:
            warnings.warn(f"Skipped {entry.name}, whose name has no step number.", stacklevel=3)
        elif found.setdefault(step, file) != file:
            raise InputError(
                f"{found[step]} and {file} both seem to be step {step:,}. "
                "Give the checkpoints as {step: file}."
            )
    if not found:
        raise InputError(f"{source} holds no numbered checkpoints, such as step-100.pt.")
    return dict(sorted(found.items()))


def match_names(weights: Mapping[str, Any], model: torch.nn.Module) -> dict[str, Any]:
    """Return ``weights`` under the model's names, whatever wrappers either was in."""
    own = model.state_dict(keep_vars=True)
    if weights.keys() == own.keys():
        return dict(weights)
    names = {_plain(name): name for name in own}
    found = {names.get(_plain(name), name): value for name, value in weights.items()}
    # A safetensors file holds tied weights only once.
    tied = {id(own[name]): value for name, value in found.items() if name in own}
    return {name: tied[id(value)] for name, value in own.items() if id(value) in tied} | found


def load_weights(model: torch.nn.Module, weights: Mapping[str, Any], path: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"{path} does not fit the model. {cause}") from error


def _plain(name: str) -> str:
    return _PREFIXES.sub("", name).replace("._orig_mod.", ".")


def _file_of(entry: Path) -> Path | None:
    if entry.is_dir():
        return next((entry / name for name in _IN_A_FOLDER if (entry / name).is_file()), None)
    return entry if entry.is_file() and entry.suffix in _SUFFIXES else None


def _step_of(name: str) -> int | None:
    """Return the number after "step", or else after "epoch", or else the last."""
    for pattern in (r"(?:step|iter)[a-z]*[-_= ]?(\d+)", r"epoch[-_= ]?(\d+)", r"(\d+)\D*$"):
        if match := re.search(pattern, name, re.IGNORECASE):
            return int(match[1])
    return None


def read_weights(path: Path) -> Mapping[str, Any]:
    """Return the state dict in a file, or in the shards that it lists."""
    if not path.name.endswith(_SHARDS):
        return _read(path)
    try:
        listed = json.loads(path.read_bytes())["weight_map"].values()
        shards = sorted({path.with_name(name) for name in listed})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read {path}: it is missing or damaged.") from error
    return {name: value for shard in shards for name, value in _read(shard).items()}


def _read(path: Path) -> Mapping[str, Any]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is damaged, or holds more than weights, which is never unpickled. "
            "Save model.state_dict()."
        ) from None
    except (OSError, EOFError, RuntimeError, LookupError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot read {path}: it is missing or damaged.") from error
    if not isinstance(content, Mapping):
        raise InputError(f"{path} holds no state dict. Save model.state_dict().")
    inner = (content[key] for key in _WRAPPERS if isinstance(content.get(key), Mapping))
    return next(inner, content)
