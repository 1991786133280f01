"""The length of a text, and its use of punctuation, capitals and digits."""

import numpy as np
import pandas as pd
import regex

from shortcutlab.discovery.corpus import Corpus
from shortcutlab.discovery.inputs import Inputs, Tables
from shortcutlab.discovery.sources.base import Source

_CAPITAL = regex.compile(r"\p{Lu}")


def measure(inputs: Inputs) -> Tables:
    return {field: _measure(inputs.corpus(field)) for field in inputs.texts}


def is_word(corpus: Corpus) -> np.typing.NDArray[np.bool_]:
    """Mark the entries of `Corpus.words` that are words and not punctuation."""
    return np.array([word[:1].isalnum() for word in corpus.words])


def _measure(corpus: Corpus) -> pd.DataFrame:
    texts, wordlike = corpus.texts, is_word(corpus)
    tokens, words = np.diff(corpus.starts) - 1, corpus.totals(wordlike)
    characters = np.array(list(map(len, texts)))
    capitals = np.array([len(_CAPITAL.findall(text)) for text in texts])
    numbers = np.array([any(map(str.isdigit, word)) for word in corpus.words])
    last = corpus.tokens[corpus.starts[1:] - 2]
    return pd.DataFrame({
        "length in words": words,
        "length in characters": characters,
        "share of punctuation": (tokens - words) / tokens.clip(1),
        "share of capitals": capitals / characters.clip(1),
        "has a number": corpus.totals(numbers) > 0,
        "starts with a capital": [text.lstrip()[:1].isupper() for text in texts],
        "ends in punctuation": ~wordlike[last] & (tokens > 0),
        "has a line break": ["\n" in text for text in texts],
        "has stray spaces": ["  " in text or text != text.strip() for text in texts],
    })  # fmt: skip


SOURCE = Source("shape", "text", "measures of length and punctuation", measure=measure)
