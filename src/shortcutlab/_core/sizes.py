"""Refuse a file that would unpack to a huge size, before the memory for it is asked for."""

import math
import tokenize
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from shortcutlab._core.errors import InputError

MAX_UNPACKED = 2**30  # Bytes that any file may unpack to. A large file has `MAX_RATIO` instead.
MAX_RATIO = 200


def unpacked_limit(stored: int, *, least: int = MAX_UNPACKED) -> int:
    """Return the number of bytes that a file of ``stored`` bytes may unpack to."""
    return max(least, MAX_RATIO * stored)


def check_unpacked(size: int, stored: int, *, least: int = MAX_UNPACKED) -> None:
    """Refuse ``size`` bytes of content from a file of ``stored`` bytes, if that is too much."""
    if size > (limit := unpacked_limit(stored, least=least)):
        raise InputError(
            f"It expands to more than {limit:,} bytes, the limit for a file of {stored:,} bytes. "
            "If it is meant to be that large, save it uncompressed."
        )
    if size > MAX_UNPACKED and size > (memory := total_memory()):
        raise InputError(
            f"It needs {size / 1e9:,.1f} GB of memory, and this machine has {memory / 1e9:,.1f}. "
            "Use a part of it, or a larger machine."
        )


def total_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def check_zip(path: Path, *, least: int = MAX_UNPACKED) -> None:
    """Refuse a zip archive whose members are too large together."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_unpacked(size, path.stat().st_size, least=least)


def npy_shape(file: IO[bytes], size: int) -> tuple[int, ...]:
    """Return the shape in an NPY header, if the file's ``size`` in bytes bears it out."""
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    try:
        shape, _, dtype = read_header(file)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise EOFError("an array's header cannot be read") from error
    claimed = file.tell() + math.prod(shape) * max(dtype.itemsize, 1)
    if claimed > size and not dtype.hasobject:
        raise EOFError(f"an array's header calls for {claimed:,} bytes, and it has {size:,}")
    return shape


def npz_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array of an NPZ file, having checked every size that it claims."""
    shapes, size = {}, 0
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            size += member.file_size
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    shapes[member.filename.removesuffix(".npy")] = npy_shape(file, member.file_size)
    # Only some of the arrays may be wanted, so the machine's memory does not bind their sum.
    stored = path.stat().st_size
    if size > unpacked_limit(stored):
        check_unpacked(size, stored)
    return shapes
