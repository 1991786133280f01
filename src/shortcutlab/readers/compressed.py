"""Read a file that may be compressed, within the limit on its expanded size."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from shortcutlab._core.errors import InputError
from shortcutlab._core.sizes import check_unpacked, check_zip

ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_HELD_UNMEASURED = 2**26


def read_unpacked(path: Path) -> bytes:
    """Return the content of a plain file, or of gzip, bzip2, xz or a zip of one file.

    The first bytes decide, as browsers unpack downloads and leave the name as it was.
    """
    stored = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(10)
    opener = next((each for magic, each in _OPENERS.items() if re.match(magic, start)), None)
    if start.startswith(ZIP):
        opener = _open_only_member
    if opener is None:
        check_unpacked(stored, stored)
        return path.read_bytes()
    with opener(path) as file:
        first: bytes = file.read(_HELD_UNMEASURED)
        size = len(first)
        while more := len(file.read(2**20)):  # Measure it before holding it all.
            size += more
            check_unpacked(size, stored)
    if size == len(first):
        return first
    with opener(path) as file:
        return bytes(file.read(size))


@contextmanager
def _open_only_member(path: Path) -> Iterator[Any]:
    try:
        check_zip(path)
        with zipfile.ZipFile(path) as archive:
            files = (name for name in archive.namelist() if not name.endswith("/"))
            names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
            if len(names) != 1:
                raise InputError(
                    f"It is a zip archive of {len(names):,} files, and only one can be read. "
                    "Unpack it and name the file. If it is a spreadsheet, save it as xlsx."
                )
            with archive.open(names[0]) as file:
                yield file
    except RuntimeError:
        raise InputError("It has a password, or is an unusual zip. Unpack it first.") from None
