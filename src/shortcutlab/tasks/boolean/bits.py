"""Rows of signs, 64 to a word. Input ``j`` is bit ``j % 64`` of word ``j // 64``; set means +1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class PackedSigns:
    """A matrix of ±1 that takes one bit an entry until `numpy.asarray` unpacks it."""

    words: Words
    inputs: int

    @classmethod
    def pack(cls, signs: NDArray[Any]) -> "PackedSigns":
        rows, inputs = signs.shape
        octets = np.zeros((rows, 8 * word_count(inputs)), np.uint8)
        octets[:, : -(-inputs // 8)] = np.packbits(signs > 0, axis=1, bitorder="little")
        return cls(octets.view("<u8"), inputs)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.words), self.inputs

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: Any) -> "PackedSigns":
        return PackedSigns(self.words[rows].reshape(-1, self.words.shape[1]), self.inputs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        octets = np.ascontiguousarray(self.words, "<u8").view(np.uint8)
        bits = np.unpackbits(octets, axis=1, count=self.inputs, bitorder="little")
        return np.asarray(2 * bits.view(np.int8) - 1, dtype=dtype or np.float32)


def word_count(inputs: int) -> int:
    return -(-inputs // 64)


def random_words(rows: int, inputs: int, rng: np.random.Generator) -> Words:
    """Return uniform rows of ``inputs`` bits, with the spare bits clear."""
    words: Words = rng.bit_generator.random_raw((rows, word_count(inputs)))  # 64 bits, in PCG64.
    if inputs % 64:
        words[:, -1] >>= np.uint64(64 - inputs % 64)
    return words


def place(target: Words, block: Words, start: int) -> None:
    """Copy the bits of ``block`` into the clear bits of ``target`` from input ``start`` on."""
    word, shift = divmod(start, 64)
    for index in range(block.shape[1]):
        target[:, word + index] |= block[:, index] << np.uint64(shift)
        if shift and word + index + 1 < target.shape[1]:
            target[:, word + index + 1] |= block[:, index] >> np.uint64(64 - shift)
