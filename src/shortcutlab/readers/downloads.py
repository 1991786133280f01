"""The image sets that can be asked for by name, and the cache that keeps them."""

import hashlib
import http.client
import os
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from shortcutlab._core.errors import InputError
from shortcutlab._core.storage import atomic

TIMEOUT_SECONDS = 20.0
_MAX_BYTES = 2**30  # The largest file has 170 MB; an endless answer must not fill the disk.


@dataclass(frozen=True)
class Download:
    """Where a set is published, and the MD5 digest that its publishers give for each file."""

    mirrors: tuple[str, ...]
    digests: dict[str, str]


DOWNLOADS = {
    "mnist": Download(
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Download(
        (
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": Download(
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-10-python.tar.gz": "c58f30108f718f92721af3b95e74349a"},
    ),
}


def cache_folder() -> Path:
    chosen = os.environ.get("SHORTCUTLAB_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("shortcutlab")


def is_fetched(name: str) -> bool:
    return all((_folder_of(name) / file).exists() for file in DOWNLOADS[name].digests)


def _folder_of(name: str) -> Path:
    return cache_folder() / "data" / name


def fetch(name: str) -> Path:
    """Return the folder of a named set, first downloading the files that it lacks."""
    download, folder = DOWNLOADS[name], _folder_of(name)
    for file, digest in download.digests.items():
        path = folder / file
        if path.exists():  # Checked before the lock, so that a read-only cache works.
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                if not path.exists():
                    _download(download.mirrors, path, digest)
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache {folder}: {error.strerror}. "
                "Set SHORTCUTLAB_CACHE to another folder."
            ) from error
    return folder


def _download(mirrors: tuple[str, ...], path: Path, digest: str) -> None:
    print(f"Downloading {path.name} to {path.parent}", file=sys.stderr)
    failures = []
    for mirror in mirrors:
        try:
            with atomic(path) as scratch:
                if _save(mirror + path.name, scratch) != digest:
                    raise OSError("the file arrived incomplete or changed (wrong checksum)")
            return
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"  {mirror}{path.name}: {getattr(error, 'reason', error)}\n")
    raise InputError(
        f"Cannot download {path.name}:\n{''.join(failures)}Put a copy at {path}, "
        f"or give the path of a local folder in place of the name {path.parent.name!r}."
    )


def _save(url: str, path: Path) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as answer, path.open("wb") as file:
        while file.tell() < _MAX_BYTES and (block := answer.read(2**20)):
            digest.update(block)
            file.write(block)
    return digest.hexdigest()
