"""Send a run's files to a worker that does not share this machine's disk."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from shortcutlab._core import plugins
from shortcutlab.readers.faults import reading

FileBundle = Mapping[str, bytes]

SENT = "<sent>"  # Starts a path that is to be looked up in the bundle.


def sent_path(path: str | PurePath) -> str:
    """Return what a worker calls a file of the client. Files keep their places to each other."""
    path = PurePath(path)
    drive = "".join(filter(str.isalnum, path.drive))
    return "/".join(filter(None, [SENT, drive, *path.parts[1:]]))


def pack(paths: Iterable[Path]) -> FileBundle:
    bundle = {}
    for path in paths:
        with reading(path):
            bundle[sent_path(path)] = path.read_bytes()
    return bundle


@contextmanager
def unpacked(bundle: FileBundle) -> Iterator[str]:
    """Yield a temporary folder that holds the bundle's files."""
    with tempfile.TemporaryDirectory(prefix="shortcutlab-") as folder:
        root = Path(folder).resolve()
        for name, content in bundle.items():
            path = Path(name.replace(SENT, str(root)))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        try:
            yield str(root)
        finally:
            plugins.forget(root)


def with_texts(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Return settings with each text passed, with its dotted key, through ``change``."""
    if isinstance(value, Mapping):
        return {k: with_texts(v, change, f"{key}.{k}" if key else k) for k, v in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change, key) for each in value]
    return change(key, value) if isinstance(value, str) else value
