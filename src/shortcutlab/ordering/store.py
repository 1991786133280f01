"""The orders format."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from shortcutlab._core import storage, swaps
from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import Format, ResultFolder, page_files
from shortcutlab.moments import Predictability, Profile
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.settings import WGAN
from shortcutlab.runs import store as run_store
from shortcutlab.runs.results import NamedArrays

CURVES, CURVES_CSV, SAMPLES = "curves.parquet", "curves.csv", "samples.npz"
RUNS, CACHE = "orders-runs", "orders-cache"
_PAGE = page_files("training", "testing", "samples")
FORMAT = Format("orders", 1, (CURVES, CURVES_CSV, SAMPLES, f"{CACHE}/*.npz", *_PAGE))
_FIELDS = ("name", "status", "fingerprint", "specification", "task", "versions", "runs", "matches")


def save_orders(result: Orders, folder: ResultFolder, *, keep_cache: bool) -> None:
    """Replace the folder's results and drop its report."""
    cache = [name for name in folder.files() if keep_cache and name.startswith(CACHE)]
    with folder.replacing(keep=cache) as stage:
        if len(result.curves):
            storage.write_parquet(stage / CURVES, result.curves)
            storage.write_csv(stage / CURVES_CSV, result.curves)
        if result.samples:
            storage.write_arrays(stage / SAMPLES, result.samples)
        body = {field: getattr(result, field) for field in _FIELDS}
        body["profile"] = result.profile and asdict(result.profile)
        body["files"] = [name for name in (CURVES, SAMPLES) if (stage / name).exists()]
        FORMAT.write_document(stage, body)


def load_orders(directory: str | os.PathLike[str]) -> Orders:
    """Read a folder that `orders` wrote, in this release or any earlier one."""
    return ResultFolder(directory, FORMAT).read(read_orders)


def read_orders(directory: Path) -> Orders:
    if not (directory / FORMAT.document).is_file():
        raise InputError(f"{directory} holds no results of orders: it has no {FORMAT.document}.")
    document = FORMAT.read_document(directory, (*_FIELDS, "profile", "files"))
    result = Orders(**{field: document[field] for field in _FIELDS}, directory=directory)
    if profile := document["profile"]:
        attribute = profile["attribute"] and Predictability(**profile["attribute"])
        result.profile = Profile(Predictability(**profile["label"]), attribute)
    if SAMPLES in document["files"]:
        result.samples = storage.read_arrays(directory / SAMPLES)
    if CURVES in document["files"]:
        result.curves = storage.read_parquet(directory / CURVES)
    return result


def run_path(directory: Path, name: str, seed: int) -> Path:
    return directory / RUNS / f"{name}.{seed}"


def run_folders(folder: ResultFolder) -> list[ResultFolder]:
    """Return the folders of the runs that have been begun."""
    found = (ResultFolder(path, run_store.FORMAT) for path in sorted(folder.path.glob(f"{RUNS}/*")))
    return [each for each in found if each.exists()]


def remove_empty_runs(folder: ResultFolder) -> None:
    for path in folder.path.glob(f"{RUNS}/*"):
        swaps.remove_if_unused(path)
    with suppress(OSError):
        (folder.path / RUNS).rmdir()


def cached(folder: ResultFolder, name: str, make: Callable[[], NamedArrays]) -> NamedArrays:
    """Return arrays that take long to make, from the folder if an earlier start made them."""
    file = f"{CACHE}/{name}.npz"
    if file not in folder.files():
        arrays = make()
        with folder.updating() as stage:
            storage.write_arrays(stage / file, arrays)
    return storage.read_arrays(folder.path / file)


def shared_path(directory: Path, name: str) -> Path:
    return directory / f"{name}.npz"


def shared(directory: Path, name: str, make: Callable[[], NamedArrays]) -> NamedArrays:
    """Return arrays that several experiments use, made by whichever needs them first."""
    if not (path := shared_path(directory, name)).exists():
        storage.write_arrays(path, make())
    return storage.read_arrays(path)


def holds_training(folder: ResultFolder) -> bool:
    """Tell whether any run or generator has got far enough to be worth resuming."""
    return bool(run_folders(folder)) or any(folder.path.glob(f"{CACHE}/{WGAN}.*.npz"))
