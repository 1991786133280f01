"""Turn the bytes of a text file into UTF-8."""

import codecs
import math
import warnings
from pathlib import Path

from shortcutlab._core.errors import InputError

_UTF = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


def to_utf8(data: bytes, path: Path) -> bytes:
    """Return text in a UTF encoding or Windows-1252 as UTF-8, without byte-order marks."""
    # Guessing is for the rest: it takes some short UTF-8 for Windows-1252, and that for UTF-16.
    has_zeros = b"\0" in data
    if has_zeros or not _is_utf8(data):
        from charset_normalizer import from_bytes

        encodings = _UTF if has_zeros else ["cp1252"]
        # A table does not look like prose, so no reading is rejected as too untidy.
        match = from_bytes(data, cp_isolation=encodings, threshold=math.inf).best()
        if match is None or b"\0" in (data := str(match).encode()):
            raise InputError("It is not text, or is damaged. If it is text, save it as UTF-8.")
        if match.encoding == "cp1252":
            warnings.warn(f"{path} is not UTF-8, and is read as Windows-1252.", stacklevel=2)
    return data.replace(codecs.BOM_UTF8, b"").removesuffix(b"\x1a")


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
