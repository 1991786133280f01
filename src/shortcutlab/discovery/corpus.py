"""Texts of any script as one array of token numbers, in which phrases are quick to find."""

import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, islice

import numpy as np
import regex

from shortcutlab._core import logs
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes

# Scripts that put no space between words. Each of their characters is a token.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_LETTER = rf"[\w--{_UNSPACED}]"
_TOKEN = regex.compile(rf"(?V1){_LETTER}+(?:['\u2019]{_LETTER}+)*|(?=\S)\X")
_END = 0  # The number that follows each text, so that no phrase runs into the next.
_PROGRESS_EVERY = 5_000
_SPELLINGS = 10


def fold(token: str) -> str:
    """Return a token without its differences of case, width and encoding."""
    return unicodedata.normalize("NFKC", token).casefold().replace("\u2019", "'")


def split(text: str) -> list[str]:
    """Return a text's words, marks and characters of unspaced scripts.

    >>> split("Don't go! 不好")
    ["don't", 'go', '!', '不', '好']
    """
    return [fold(token) for token in _TOKEN.findall(text)]


def spans(text: str, phrases: Iterable[str]) -> list[tuple[int, int]]:
    """Return where the phrases start and end in a text, in order.

    >>> spans("Not bad, not  BAD.", ["not bad"])
    [(0, 7), (9, 17)]
    """
    matches = list(_TOKEN.finditer(text))
    tokens = [fold(match[0]) for match in matches]
    return sorted(
        (matches[at].start(), matches[at + len(wanted) - 1].end())
        for wanted in map(split, phrases)
        for at in range(len(tokens))
        if tokens[at : at + len(wanted)] == wanted
    )


class Corpus:
    """One column of texts.

    Attributes:
        tokens: The numbers of all texts' tokens, with a 0 after each text.
        starts: Where each text's tokens start, and last where they all end.
        words: The folded token of each number.
        counts: How often each occurs.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        spelled: dict[str, int] = defaultdict(count().__next__)
        numbers, starts, end = array("i"), [0], spelled[""]
        for row, text in enumerate(texts, 1):
            numbers.extend(map(spelled.__getitem__, _TOKEN.findall(text)))
            numbers.append(end)
            starts.append(len(numbers))
            if len(texts) > _PROGRESS_EVERY and (row % _PROGRESS_EVERY == 0 or row == len(texts)):
                logs.progress(row, len(texts), "text")
        folded: dict[str, int] = defaultdict(count().__next__)
        renumbered = np.array([folded[fold(token)] for token in spelled], np.int32)
        self.tokens: Array = renumbered[np.frombuffer(numbers, np.intc)]
        self.starts, self.words, self._numbers = np.array(starts), list(folded), dict(folded)
        self.counts = np.bincount(self.tokens)
        self._sorted, self._ends = np.argsort(self.tokens, kind="stable"), self.counts.cumsum()

    def __len__(self) -> int:
        return len(self.texts)

    def numbers(self, phrase: str) -> list[int]:
        """Return a phrase's tokens, with −1 for one that no text has."""
        return [self._numbers.get(token, -1) for token in split(phrase)]

    def places(self, numbers: Sequence[int]) -> Codes:
        """Return each position at which these tokens start."""
        rarest = int(self.counts[list(numbers)].argmin())
        end = self._ends[numbers[rarest]]
        found = self._sorted[end - self.counts[numbers[rarest]] : end] - rarest
        for offset, number in enumerate(numbers):
            found = found[self.tokens.take(found + offset, mode="wrap") == number]
        return np.asarray(found)

    def rows_at(self, places: Codes) -> Codes:
        return np.searchsorted(self.starts, places, side="right") - 1

    def has_any(self, phrases: Iterable[str]) -> Array:
        """Mark the texts that hold any of the phrases."""
        found = np.zeros(len(self), bool)
        for numbers in map(self.numbers, phrases):
            if numbers and min(numbers) > _END:
                found[self.rows_at(self.places(numbers))] = True
        return found

    def totals(self, of_word: Array) -> Array:
        """Return for each text the sum, over its tokens, of a number for each of `words`."""
        return np.add.reduceat(of_word[self.tokens], self.starts[:-1], dtype=np.int32)

    def spelling(self, places: Codes, length: int) -> str:
        """Return how the ``length`` tokens at these positions are most often written."""
        written: Counter[str] = Counter()
        for place, row in zip(places[:_SPELLINGS], self.rows_at(places[:_SPELLINGS]), strict=True):
            text, first = self.texts[row], place - self.starts[row]
            matches = list(islice(_TOKEN.finditer(text), first, first + length))
            part = text[matches[0].start() : matches[-1].end()]
            written[" ".join(part.split())] += 1
        return written.most_common(1)[0][0]
