"""Read a Parquet file or folder, within the limit on its expanded size."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shortcutlab._core.sizes import check_unpacked
from shortcutlab.readers.columns import CELL_BYTES, Columns
from shortcutlab.readers.faults import reading


def read_parquet(path: Path) -> Columns:
    """Return the columns, with a named index among them."""
    with reading(path, ValueError, LookupError, TypeError):  # From damage to pandas' own metadata.
        files = [Path(f) for f in pq.ParquetDataset(path).files] if path.is_dir() else [path]
        stored = sum(file.stat().st_size for file in files)
        for file in files:
            _try_first_rows(file)
        size = sum(map(_stated_size, files))
        check_unpacked(size, stored)
        check_unpacked(size + sum(map(_repeated_text_size, files)), stored)
        table = pd.read_parquet(path)
    named_index = any(name is not None and name not in table for name in table.index.names)
    table = table.reset_index(drop=not named_index)
    return [str(name).strip() for name in table], [column for _, column in table.items()]


def _try_first_rows(file: Path) -> None:
    """Let damage raise an error here. Met by `_chunks`, it makes Arrow abort the process."""
    with pq.ParquetFile(file) as reader:
        for group in range(reader.num_row_groups):
            next(reader.iter_batches(1, [group], use_threads=False), None)


def _chunks(file: Path) -> list[tuple[pq.ColumnSchema, pq.ColumnChunkMetaData]]:
    stated = pq.read_metadata(file)
    groups = (g for g in map(stated.row_group, range(stated.num_row_groups)) if g.num_rows > 0)
    return [(stated.schema.column(at), g.column(at)) for g in groups for at in range(g.num_columns)]


def _stated_size(file: Path) -> int:
    widths = {"FLOAT": 4, "INT32": 4, "BOOLEAN": 1}
    return sum(
        max(
            chunk.total_uncompressed_size,
            chunk.num_values * (column.length or widths.get(column.physical_type, CELL_BYTES)),
        )
        for column, chunk in _chunks(file)
    )


def _repeated_text_size(file: Path) -> int:
    """Measure the texts that are stored once and referred to, without writing them out."""
    texts = [(c.path, chunk) for c, chunk in _chunks(file) if c.physical_type == "BYTE_ARRAY"]
    names = {name for name, chunk in texts if chunk.has_dictionary_page}
    # Arrow cannot read delta encodings as a dictionary.
    names -= {name for name, chunk in texts if "DELTA" in "".join(chunk.encodings)}
    size = 0
    with pq.ParquetFile(file, read_dictionary=list(names)) as reader:
        for name in names:
            for group in range(reader.num_row_groups):
                table = reader.read_row_group(group, [name], use_threads=False)
                size += sum(_text_size(part) for column in table.columns for part in column.chunks)
    return size


def _text_size(array: pa.Array) -> int:
    if isinstance(array, pa.StructArray):
        return sum(map(_text_size, array.flatten()))
    if isinstance(array, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return _text_size(array.values) if hasattr(array, "values") else 0
