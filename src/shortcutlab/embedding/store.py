"""The folder of embeddings, and the saved rows from which an unfinished one resumes.

Until every row is done, all lies in the folder's hidden `next`: a document with the request and
its key, and a file for each stretch of rows. No row is saved there twice.
"""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from shortcutlab._core import storage
from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import Format, ResultFolder
from shortcutlab._core.hashing import digest_of
from shortcutlab._version import __version__
from shortcutlab.embedding.encoding import CorpusEncoder
from shortcutlab.stats.metrics import Floats

EMBEDDINGS, TABLE = "embeddings.npy", "table.parquet"
EMBED = Format("embed", 1, (EMBEDDINGS, TABLE))
_SECONDS_BETWEEN_SAVES = 10

log = logging.getLogger(__name__)
Request = Mapping[str, Any]  # The source's path, or None for a Python object, and the options.


def is_unfinished(directory: Path, request: Request) -> bool:
    """Tell whether a folder holds saved rows of this request, though its files may have changed."""
    saved = _unfinished(ResultFolder(directory, EMBED)).get("request")
    return request["source"] is not None and saved == json.loads(storage.to_json(request))


def embed_into(
    folder: ResultFolder, encoder: CorpusEncoder, table: bytes, request: Request, *, overwrite: bool
) -> Floats:
    """Embed the rows that ``folder`` has not saved yet, and then replace its result."""
    key = digest_of(encoder.key(), np.frombuffer(table, np.uint8))
    with folder.locked():
        earlier = _unfinished(folder)
        folder.check(resume=earlier.get("key") == key)
        if earlier.get("key") != key:
            if earlier and not overwrite:
                _check_same_request(folder, request)
            folder.discard_next()
        rows = _SavedRows(folder.next.path, {"key": key, "request": request})
        if rows.saved:
            log.info("Resuming from row %s in %s.", f"{rows.saved:,}", folder.path)
        try:
            for batch in encoder.batches(rows.saved):
                rows.add(batch)
            embeddings = encoder.join(rows.parts)
            _replace(folder, embeddings, table, request)
        except BaseException:
            with suppress(OSError):  # A full disk may be the very cause.
                rows.save()
            if rows.saved:
                log.info("Saved %s rows. The same command resumes from them.", f"{rows.saved:,}")
            raise
        folder.discard_next()
    return embeddings


def _unfinished(folder: ResultFolder) -> dict[str, Any]:
    try:
        return EMBED.read_document(folder.next.path, ("key", "request"))
    except InputError:
        return {}


def _check_same_request(folder: ResultFolder, request: Request) -> None:
    if not is_unfinished(folder.path, request):
        raise InputError(
            f"{folder.path} holds unfinished embeddings of another source, encoder or options. "
            "Choose another folder, or discard them with --overwrite (overwrite=True in Python)."
        )
    log.warning("The source, the encoder or a library has changed, so embedding starts again.")


def _replace(folder: ResultFolder, embeddings: Floats, table: bytes, request: Request) -> None:
    with folder.replacing() as stage:
        # Given a real file, numpy.save does not notice if its last bytes find no room.
        with storage.atomic(stage / EMBEDDINGS) as scratch, scratch.open("wb") as file:
            header = np.lib.format.header_data_from_array_1_0(embeddings)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(embeddings.data)
        with storage.atomic(stage / TABLE) as scratch:
            scratch.write_bytes(table)
        rows, units = embeddings.shape
        made = {"rows": rows, "units": units, "version": __version__}
        EMBED.write_document(stage, {**request, **made})


class _SavedRows:
    """The embeddings so far, in ``parts`` of whole batches. The first ``saved`` are on disk."""

    def __init__(self, directory: Path, document: Mapping[str, Any]) -> None:
        self._directory, self._document = directory, document
        self.parts: list[Floats] = []
        self.saved = 0
        with suppress(InputError):  # They end at the first file that is missing or damaged.
            while True:
                self.parts.append(storage.read_arrays(self._path(self.saved))["embeddings"])
                self.saved += len(self.parts[-1])
        self._saved_parts, self._saved_at = len(self.parts), time.monotonic()

    def add(self, batch: Floats) -> None:
        self.parts.append(batch)
        if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if not (unsaved := self.parts[self._saved_parts :]):
            return
        if not self.saved:
            EMBED.write_document(self._directory, self._document)
        rows = np.concatenate(unsaved)
        storage.write_arrays(self._path(self.saved), {"embeddings": rows})
        self.saved, self._saved_parts = self.saved + len(rows), len(self.parts)
        self._saved_at = time.monotonic()

    def _path(self, first_row: int) -> Path:
        return self._directory / f"rows-{first_row}.npz"
