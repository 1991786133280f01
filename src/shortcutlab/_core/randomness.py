"""Named random streams from one seed. Nothing here touches a global generator."""

import zlib

import numpy as np


def stream(seed: int, *path: str | int) -> np.random.Generator:
    """Return the generator called ``path`` under ``seed``.

    Streams with different paths are independent, so drawing from one never shifts another.

    >>> stream(0, "data", 3).random() == stream(0, "data", 3).random()
    True
    """
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def child_seed(seed: int, *path: str | int) -> int:
    """Return a seed for a part that draws its own streams, or for another library."""
    return int(stream(seed, *path).integers(2**31 - 1))
