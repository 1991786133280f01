import random
from pathlib import Path

import pytest

from shortcutlab import InputError
from shortcutlab.readers.text import to_utf8

WESTERN = ["Zürich", "São Paulo", "€5", "naïve", "±0.5", "µg", "–", "“q”", "Å", "°C", "ß", "a"]
OTHERS = ["北京", "猫", "😀", "Москва", "coding: latin-1"]
UTF = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]


@pytest.mark.filterwarnings("ignore:.*is read as Windows-1252")
@pytest.mark.parametrize("encoding", [*UTF, "cp1252"])
def test_short_and_untidy_tables_keep_every_character(encoding):
    rng = random.Random(0)
    for rows in [1, 2, 3, 200] * 15:
        words = rng.sample(WESTERN if encoding == "cp1252" else WESTERN + OTHERS, 3)
        text = "label,site\n" + "".join(f"{n % 2},{rng.choice(words)}\n" for n in range(rows))
        assert to_utf8(text.encode(encoding), Path("t.csv")).decode() == text


@pytest.mark.filterwarnings("ignore:.*is read as Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_deep_within_a_large_file(encoding):
    text = "0,Bern\n" * 10**6 + "1,Zürich\n" + "0,Bern\n" * 10**6
    assert to_utf8(text.encode(encoding), Path("t.csv")) == text.encode()


@pytest.mark.parametrize("data", [b"label\n1\n\0\0\0\0", b"label\n1\n\x000\n1", b"label\n\x81\x8d"])
def test_what_is_no_text_is_refused(data):
    with pytest.raises(InputError, match="not text"):
        to_utf8(data, Path("t.csv"))
