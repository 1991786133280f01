"""Read a pickled dictionary of arrays, without running anything that the pickle names."""

import io
import pickle
import pickletools
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.sizes import check_unpacked
from shortcutlab._core.storage import depth_of


def read_pickled_arrays(data: bytes, keys: tuple[str, ...]) -> dict[str, NDArray[Any]]:
    """Return those of ``keys`` that the dictionary has, each as an array."""
    try:
        for opcode, argument, _ in pickletools.genops(data):  # Also checks each stated length.
            if opcode.name.endswith("PUT") and int(argument or 0) > len(data):
                raise ValueError("it claims more objects than it has bytes")
        content = _Unpickler(io.BytesIO(data), encoding="latin-1").load()
        if not isinstance(content, dict):
            raise InputError(f"It should hold a dictionary, not a {type(content).__name__}.")
        entries = {_text(key): value for key, value in content.items()}
        return {key: _as_array(entries[key], len(data)) for key in keys if key in entries}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise EOFError(error) from error


def _as_array(value: Any, stored: int) -> NDArray[Any]:
    if isinstance(value, _Array):
        value = value.content
    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, list | tuple) or depth_of(value) > 2:
        raise ValueError("an entry is not an array")
    # A pickle can repeat one long row at two bytes a time.
    rows = [row.content if isinstance(row, _Array) else _text(row) for row in value]
    sizes = (len(row) if isinstance(row, str | list | tuple) else np.size(row) for row in rows)
    check_unpacked(8 * len(rows) * max(sizes, default=0), stored)
    array = np.array(rows)
    if array.dtype.kind not in "biufU":
        raise ValueError("an entry holds neither numbers nor text")
    return array


def _text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _bytes(data: Any, encoding: str = "latin1") -> Any:
    return data.encode("latin-1") if isinstance(data, str) else data


class _Dtype:
    """A NumPy data type, as a pickle describes it."""

    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


class _Array:
    """A NumPy array, made only from bytes that the pickle holds, whatever shape it claims."""

    def __init__(self, *_: object) -> None:
        self.content: Any = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, data = state[-4:]
        is_objects = isinstance(data, list)
        self.content = data if is_objects else _view(data, dtype, shape, "F" if is_fortran else "C")


def _view(data: Any, dtype: _Dtype, shape: Any, order: Any) -> NDArray[Any]:
    code = dtype.byte_order + dtype.code
    if not re.fullmatch(r"[<>|=][biufSU]\d+", code):
        raise ValueError("an array holds neither numbers nor text")
    values: NDArray[Any] = np.frombuffer(_bytes(data), code)
    if "U" in code and values.view(f"{code[0]}u4").max(initial=0) > sys.maxunicode:
        raise ValueError("a text holds characters that do not exist")
    return values.reshape(shape, order=order)


def _scalar(dtype: _Dtype, data: Any) -> Any:
    return _view(data, dtype, (), "C").item()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # The names under which NumPy pickles its arrays, and protocol 2 its bytes.
        known: dict[str, Any] = {
            "numpy.dtype": _Dtype,
            "numpy.ndarray": _Array,
            "numpy._reconstruct": _Array,
            "numpy._frombuffer": _view,
            "numpy.scalar": _scalar,
            "_codecs.encode": _bytes,
        }
        if found := known.get(f"{module.partition('.')[0]}.{name}"):
            return lambda *arguments: found(*arguments)  # Fresh, as a pickle can set attributes.
        raise InputError(
            f"It asks to run {module}.{name}. Only NumPy arrays are admitted from a pickle; "
            "save the images as NPZ instead."
        )
