"""Which files of a folder shortcutlab wrote, by the list that each write brings up to date."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shortcutlab._core import storage, swaps
from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import file_digest, stamp_of

REPORT, FIGURES = "report.html", "figures"
MANIFEST = f"{swaps.HIDDEN}/files.json"
DOUBT = "unknown"  # As a digest: the file is never deleted, and is kept aside if it is replaced.
_EDITABLE = (".csv", ".md", ".tex", ".html", ".png", ".pdf")
_SECONDS_TO_WRITE = 600

Manifest = dict[str, dict[str, Any]]  # For each file: its result's kind, a stamp, maybe a digest.


def kinds_in(directory: Path) -> list[str]:
    """Return the kinds of result that a folder holds, going by how its documents begin."""
    swaps.recover(directory)
    return [path.stem for path in sorted(directory.glob("*.json")) if is_document(path)]


def is_document(path: Path) -> bool:
    return _begins_with(path, f'"shortcutlab.{path.stem}"')


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    if not path.is_file():
        return {}
    try:
        files = storage.read_document(path, kind="files", version=1, fields=["files"])["files"]
    except InputError:
        return {}  # The folder is then treated as one that never had a list.
    swaps.check_inside(list(files), path)
    return dict(files)


def write_manifest(directory: Path, manifest: Manifest) -> None:
    storage.write_document(directory / MANIFEST, {"files": manifest}, kind="files", version=1)


def entry_of(path: Path, kind: str) -> dict[str, Any]:
    """Return the entry of a file that has just been written."""
    digest = {"digest": file_digest(path)} if path.name.endswith(_EDITABLE) else {}
    return {"kind": kind, "stamp": stamp_of(path), **digest}


def matching(directory: Path, patterns: Sequence[str]) -> list[str]:
    found = (path for pattern in patterns for path in sorted(directory.glob(pattern)))
    return [path.relative_to(directory).as_posix() for path in found]


def owned_files(
    directory: Path, kind: str, patterns: Sequence[str], *, dedicated: bool
) -> Manifest:
    """Return the files of the results that are still here. ``patterns`` are those of ``kind``."""
    listed, kinds = read_manifest(directory), kinds_in(directory)
    known = {name: each for name, each in listed.items() if (directory / name).is_file()}
    ours = {
        name: each
        for name, each in known.items()
        if f"{each['kind']}.json" in known or each.get("stamp") == [*stamp_of(directory / name)]
    }
    # Version 1 of each format had no list, and a copy may have lost it.
    for found in (each for each in kinds if f"{each}.json" not in listed):
        names = matching(directory, patterns) if found == kind else [f"{found}.json"]
        if found != kind and _begins_with(
            directory / REPORT, " · shortcutlab</title>", within=2000
        ):
            names.append(REPORT)
        ours = {name: _unlisted(directory, name, found) for name in names} | ours
    if dedicated and f"{kind}.json" not in known:
        ours = {name: {"kind": kind} for name in matching(directory, patterns)} | ours
    return ours


def _unlisted(directory: Path, name: str, kind: str) -> dict[str, str]:
    """Return the entry of a file that has one of our names, but that the user may have made."""
    path, page = directory / name, directory / REPORT
    if name.startswith(f"{FIGURES}/"):  # Our pages embed their figures.
        png = path.with_suffix(".png")
        is_sure = page.is_file() and png.is_file()
        is_sure = is_sure and base64.b64encode(png.read_bytes()) in page.read_bytes()
    else:
        age = path.stat().st_mtime - (directory / f"{kind}.json").stat().st_mtime
        is_sure = path.suffix != ".csv" or age < _SECONDS_TO_WRITE
    return {"kind": kind} if is_sure else {"kind": kind, "digest": DOUBT}


def _begins_with(path: Path, text: str, *, within: int = 200) -> bool:
    try:
        with path.open("rb") as file:
            return text.encode() in file.read(within)
    except OSError:
        return False
