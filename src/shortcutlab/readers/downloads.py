"""The image sets that can be asked for by name, and the cache that keeps them."""

import io
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from shortcutlab._core.errors import InputError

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
    import pooch

    logging.getLogger(__name__).info("Downloading %s to %s", path.name, path.parent)
    failures, own_notices = [], pooch.get_logger()
    level = own_notices.level
    own_notices.setLevel(logging.WARNING)  # They would go straight to standard error.
    try:
        for url in (mirror + path.name for mirror in mirrors):
            try:
                pooch.retrieve(url, f"md5:{digest}", path.name, path.parent, downloader=_save)
                return
            except ValueError:
                failures.append(f"  {url}: it arrived incomplete or changed (wrong checksum)\n")
            except OSError as error:
                failures.append(f"  {url}: {error}\n")
    finally:
        own_notices.setLevel(level)
    raise InputError(
        f"Cannot download {path.name}:\n{''.join(failures)}Put a copy at {path}, "
        f"or give the path of a local folder in place of the name {path.parent.name!r}."
    )


def _save(url: str, scratch: str, _: object) -> None:
    import pooch

    Path(scratch).unlink()  # A temporary file is private, and a cache may be shared.
    headers = {"Accept-Encoding": "identity"}  # The digests are those of the packed files.
    download = pooch.HTTPDownloader(chunk_size=2**20, timeout=TIMEOUT_SECONDS, headers=headers)
    with _LimitedFile(io.FileIO(scratch, "x")) as file:
        download(url, file, None)


class _LimitedFile(io.BufferedWriter):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > _MAX_BYTES:
            raise OSError(f"it is larger than the limit of {_MAX_BYTES:,} bytes")
        return super().write(data)
