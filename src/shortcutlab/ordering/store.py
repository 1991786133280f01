"""The folder of `orders`. Each file is written atomically, and ``orders.json`` last."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

from shortcutlab._core import storage
from shortcutlab._core.claims import FolderKind
from shortcutlab._core.errors import InputError
from shortcutlab.moments import Predictability, Profile
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.settings import WGAN
from shortcutlab.runs import store as run_store

FORMAT_VERSION = 1
DOCUMENT, CURVES, CURVES_CSV, SAMPLES = "orders.json", "curves.parquet", "curves.csv", "samples.npz"
RUNS, CACHE = "orders-runs", "orders-cache"

_FILES = (DOCUMENT, CURVES, CURVES_CSV, SAMPLES, "report.html")
_FIELDS = ("name", "status", "fingerprint", "specification", "task", "versions", "runs", "matches")


def save_orders(result: Orders, directory: Path) -> None:
    if len(result.curves):
        storage.write_parquet(directory / CURVES, result.curves)
        storage.write_csv(directory / CURVES_CSV, result.curves)
    if result.samples:
        storage.write_arrays(directory / SAMPLES, result.samples)
    body = {field: getattr(result, field) for field in _FIELDS}
    body["profile"] = result.profile and asdict(result.profile)
    body["files"] = [CURVES] * bool(len(result.curves)) + [SAMPLES] * bool(result.samples)
    storage.write_document(directory / DOCUMENT, body, kind="orders", version=FORMAT_VERSION)
    result.directory = directory


def load_orders(directory: str | os.PathLike[str]) -> Orders:
    """Read a folder that `orders` wrote, in this release or any earlier one."""
    directory = Path(directory).expanduser()
    if not (directory / DOCUMENT).is_file():
        raise InputError(f"{directory} holds no results of orders: it has no {DOCUMENT}.")
    fields = *_FIELDS, "profile", "files"
    document = storage.read_document(
        directory / DOCUMENT, kind="orders", version=FORMAT_VERSION, fields=fields
    )
    result = Orders(**{field: document[field] for field in _FIELDS}, directory=directory)
    if profile := document["profile"]:
        attribute = profile["attribute"] and Predictability(**profile["attribute"])
        result.profile = Profile(Predictability(**profile["label"]), attribute)
    if SAMPLES in document["files"]:
        result.samples = storage.read_arrays(directory / SAMPLES)
    if CURVES in document["files"]:
        result.curves = storage.read_parquet(directory / CURVES)
    return result


def clear(directory: Path) -> None:
    """Delete the results in a folder that has been claimed, and no file of the user's."""
    for name in (RUNS, CACHE):
        if (directory / name).exists():
            shutil.rmtree(directory / name)
    for name in _FILES:  # Last, so that runs are never left without the settings that made them.
        (directory / name).unlink(missing_ok=True)


claim = FolderKind(DOCUMENT, (*_FILES, RUNS, CACHE, "figures"), load_orders, clear).claim


def holds_training(directory: Path) -> bool:
    """Whether any run or generator has got far enough to be worth resuming."""
    patterns = (f"{RUNS}/*/{run_store.DOCUMENT}", f"{CACHE}/{WGAN}.*.npz")
    return any(any(directory.glob(pattern)) for pattern in patterns)
