"""Inputs that become arrays only when a batch of them is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shortcutlab.readers.pictures import read_pictures

MAX_CHARACTERS = 4096  # Eight for each of the 512 tokens that BERT reads.
_MAX_CACHED_BYTES = 2**29


@dataclass(frozen=True, eq=False)
class _Store:
    items: NDArray[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, items=np.asarray(self.items[rows], dtype=object))


@dataclass(frozen=True, eq=False)
class PictureFiles(_Store):
    """Image files, as uint8 of shape (rows, 3, size, size). The first 512 MB read are kept."""

    size: int
    cache: dict[Path, NDArray[np.uint8]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, paths: Sequence[Path], size: int) -> Self:
        return cls(np.fromiter(paths, dtype=object), size)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.items.shape, 3, self.size, self.size

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        x = np.empty((self.items.size, 3, self.size, self.size), np.uint8)
        for target, path in zip(x, self.items.flat, strict=True):
            pixels = self.cache.get(path)
            if pixels is None:
                pixels = read_pictures([path], size=self.size)[0].transpose(2, 0, 1)
                if len(self.cache) * target.nbytes < _MAX_CACHED_BYTES:
                    self.cache[path] = pixels
            target[:] = pixels
        return x.reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Texts(_Store):
    """Texts or pairs, as Unicode code points of shape (rows, 1 or 2, characters), padded with 0.

    So a task knows no tokenizer, and any encoder can read it: `to_texts` undoes the coding.
    """

    characters: int

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> Self:
        longest = max(len(text) for row in texts for text in row)
        return cls(np.array(texts, dtype=object), min(max(longest, 1), MAX_CHARACTERS))

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.items.shape, self.characters

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        padded = np.ascontiguousarray(self.items.astype(f"U{self.characters}"))
        return padded.view(np.uint32).reshape(self.shape).astype(np.int64)


def to_texts(points: NDArray[Any]) -> list[list[str]]:
    """Return the texts that `Texts` coded."""
    packed = np.ascontiguousarray(points, dtype=np.uint32).view(f"U{points.shape[-1]}")
    return list(packed[..., 0].tolist())
