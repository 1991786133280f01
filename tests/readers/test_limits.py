"""Small files that nest deeply, expand hugely or claim to. None may cost what it asks for."""

import bz2
import cProfile
import gzip
import io
import json
import pickle
import pstats
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from shortcutlab import InputError
from shortcutlab._core.storage import read_arrays
from shortcutlab.readers.embeddings import read_embeddings
from shortcutlab.readers.images import read_images
from shortcutlab.readers.tables import read_table

MIB = 2**20
AUDIT = ["--label", "label", "--attribute", "site", "--prediction", "pred"]


@cache
def gzip_of_8_gib():
    return gzip.compress(b"0" * (16 * MIB)) * 512


def npy_header(shape, descr="<f4"):
    file = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def write_zip(path, name, start, mebibytes, others=None):
    """Write an archive whose last member is ``start`` and then so many mebibytes of spaces."""

    def deflated(data):
        packer = zlib.compressobj(wbits=-15)
        return packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH)

    block, checksum = b" " * MIB, zlib.crc32(start)
    for _ in range(mebibytes):
        checksum = zlib.crc32(block, checksum)
    with zipfile.ZipFile(path, "w") as archive:
        for other, content in (others or {}).items():
            archive.writestr(other, content)
        # Compressing one block and repeating it is quick. The directory is told afterwards.
        archive.writestr(name, deflated(start) + deflated(block) * mebibytes + b"\3\0")
        member = archive.getinfo(name)
        member.compress_type, member.CRC = zipfile.ZIP_DEFLATED, checksum
        member.file_size = len(start) + mebibytes * MIB


def workbook_parts(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def calls_of(function, *arguments, **options):
    """Return a function's result, and the number of calls that it made."""
    profile = cProfile.Profile()
    result = profile.runcall(function, *arguments, **options)
    return result, pstats.Stats(profile).total_calls


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize("form", ['[{{"label": {}}}]', '{{"label": 1}}\n{{"label": {}}}\n'])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deeply_nested_json(depth, form, opening, closing):
    Path("t.json").write_text(form.format(opening * depth + "1" + closing * depth))
    with pytest.raises(InputError, match=r"t\.json.*nested more than 100 levels"):
        read_table("t.json")


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_the_command_refuses_a_gzip_of_8_gib_under_a_cap_on_memory():
    Path("t.csv.gz").write_bytes(gzip_of_8_gib())
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))"
    program = f"{cap}; from shortcutlab.cli import main; main()"
    command = [sys.executable, "-c", program, "audit", "t.csv.gz", *AUDIT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "t.csv.gz: It expands to more than" in done.stderr


def test_a_gzipped_idx_file_is_measured_without_being_held():
    Path("train-images-idx3-ubyte.gz").write_bytes(gzip_of_8_gib()[: len(gzip_of_8_gib()) // 4])
    Path("train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 1) + b"\0")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="expands to more than 1,073,741,824 bytes"):
            read_images(".")
        assert tracemalloc.get_traced_memory()[1] < 400 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
def test_a_compressed_file_of_many_blocks_is_read_whole(monkeypatch, compress):
    monkeypatch.setattr("shortcutlab.readers.compressed._HELD_UNMEASURED", 100)
    Path("t.csv.gz").write_bytes(compress(b"n\n" + b"\n".join(b"%d" % n for n in range(999))))
    assert read_table("t.csv.gz")["n"].tolist() == list(range(999))


def test_a_large_file_is_bound_by_its_ratio_and_by_the_memory(monkeypatch):
    from shortcutlab._core import sizes

    monkeypatch.setattr(sizes, "total_memory", lambda: 64 * 10**9)
    sizes.check_unpacked(40 * 10**9, 10**9)
    with pytest.raises(InputError, match="more than 20,000,000,000 bytes"):
        sizes.check_unpacked(40 * 10**9, 10**8)
    with pytest.raises(InputError, match=r"needs 80\.0 GB of memory"):
        sizes.check_unpacked(80 * 10**9, 80 * 10**9)


def test_running_out_of_memory_names_the_file(monkeypatch):
    np.save("e.npy", np.ones((2, 2)))
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: np.empty(2**60, np.uint8))
    with pytest.raises(InputError, match=r"e\.npy needs more memory"):
        read_embeddings("e.npy")


def test_a_zipped_table_that_expands():
    write_zip("t.csv.zip", "t.csv", b"label\n1\n", 1100)
    with pytest.raises(InputError, match="expands to more than"):
        read_table("t.csv.zip")


@pytest.mark.parametrize("read", [read_arrays, read_embeddings, read_images])
def test_an_npz_that_expands(read):
    labels = {"y.npy": npy_header((1100,), "|u1") + bytes(1100)}
    write_zip("a.npz", "x.npy", npy_header((1100, 1024, 1024), "|u1"), 1100, labels)
    with pytest.raises(InputError, match=r"a\.npz.*expands to more than"):
        read(Path("a.npz"))


@pytest.mark.parametrize("descr", ["<f4", "<U0"])
@pytest.mark.parametrize("read", [read_arrays, read_embeddings, read_images])
def test_an_npz_whose_header_claims_terabytes(read, descr):
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((10**7, 10**6), descr))
        archive.writestr("y.npy", npy_header((0,)))
    with pytest.raises(InputError, match=r"a\.npz is truncated.*header calls for"):
        read(Path("a.npz"))


def test_an_npy_whose_header_claims_terabytes():
    Path("e.npy").write_bytes(npy_header((10**7, 10**6)))
    with pytest.raises(InputError, match=r"e\.npy is truncated.*calls for 40,000,000,000,128"):
        read_embeddings("e.npy")


def test_a_tensor_that_is_one_number_repeated():
    torch = pytest.importorskip("torch")
    torch.save(torch.zeros(1).expand(10**7, 10**6), "e.pt")
    with pytest.raises(InputError, match="expands to more than"):
        read_embeddings("e.pt")


def test_a_workbook_that_expands():
    parts, sheet = workbook_parts([["label"], [1]]), "xl/worksheets/sheet1.xml"
    write_zip("t.xlsx", sheet, parts.pop(sheet), 200, parts)
    with pytest.raises(InputError, match="expands to more than 134,217,728 bytes"):
        read_table("t.xlsx")


def test_a_workbook_with_a_row_number_past_any_sheet():
    parts, sheet = workbook_parts([["label"], [1], [0]]), "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b'<row r="3"', b'<row r="1100000"')
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="1,048,576 rows"):
        read_table("t.xlsx")


def test_cells_in_the_last_column_of_a_sheet_bring_no_empty_columns():
    book, rows = openpyxl.Workbook(), 2000
    book.active.append(["label", "site"])
    for row in range(rows):
        book.active.append({"A": row % 2, "B": "north", "XFD": "stray"})
    book.save("t.xlsx")
    table, calls = calls_of(read_table, "t.xlsx", wanted=["label"])
    assert list(table) == ["label", "site", "Unnamed: 16383"]
    assert table["label"].tolist() == [0, 1] * (rows // 2)
    assert calls < 1000 * rows


def test_a_wide_table_takes_few_calls_for_each_column():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.integers(100, size=(50, 3000)) / 4).add_prefix("e")
    wide = wide.assign(e7=np.arange(50), e900="007", e2000=np.nan, label=1)
    wide.to_csv("t.csv", index=False)
    table, calls = calls_of(read_table, "t.csv", wanted=["label"])
    pd.testing.assert_frame_equal(table, wide)
    assert calls < 200 * wide.shape[1]


@pytest.mark.parametrize(
    "text",
    [
        lambda: ",".join(f"c{n}" for n in range(20_000)) + "\n" + "1\n" * 20_000,
        lambda: "\n".join(json.dumps({f"c{n}": 1}) for n in range(20_000)),
    ],
    ids=["short lines", "a new key in each record"],
)
def test_a_table_of_nearly_nothing_but_gaps(text):
    Path("t.txt").write_text(text())
    with pytest.raises(InputError, match="more than 134,217,728 cells"):
        read_table("t.txt", wanted=["c0"])


def test_a_line_of_millions_of_cells():
    Path("t.csv").write_text("," * 2_000_000)
    with pytest.raises(InputError, match="more than 1,000,000 columns"):
        read_table("t.csv")


@pytest.mark.parametrize("kind", ["numbers", "texts", "lists of texts"])
def test_a_parquet_file_that_expands(kind):
    column = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["a" * MIB])
    if kind == "numbers":
        column = pa.chunked_array([pa.nulls(MIB, pa.int64())] * 200)
    elif kind == "lists of texts":
        column = pa.ListArray.from_arrays(range(2001), column)
    options = {"store_schema": False, "dictionary_pagesize_limit": 4 * MIB}
    pq.write_table(pa.table({"label": column}), "t.parquet", write_statistics=False, **options)
    with pytest.raises(InputError, match="expands to more than"):
        read_table("t.parquet")


@pytest.mark.parametrize("delta", [False, True])
def test_measuring_a_parquet_file_copes_with_nested_and_encoded_texts(delta):
    content = {"a.b": ["x", None], "words": [["a", "ab"], []], "record": [{"k": "v"}] * 2}
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"} if delta else {}
    pq.write_table(pa.table(content), "t.parquet", row_group_size=1, **options)
    pd.testing.assert_frame_equal(read_table("t.parquet"), pd.read_parquet("t.parquet"))


def test_an_archive_of_batches_that_expands():
    member = tarfile.TarInfo("cifar/data_batch_1")
    member.size = 2**33
    Path("c.tar.gz").write_bytes(gzip.compress(member.tobuf()) + gzip_of_8_gib())
    with pytest.raises(InputError, match="expands to more than"):
        read_images("c.tar.gz")


class EmptyArray:
    def __reduce__(self):
        return np.ndarray, ((10**6, 3072), "u1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps({"data": EmptyArray(), "labels": [0]}), "not an array"),
        (pickle.dumps({"data": [[0] * 3072] * 50_000, "labels": [0]}), "expands to more than"),
        (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "expected 1099511627776 bytes"),
        (b"\x80\x02}r" + (2**27).to_bytes(4, "little") + b".", "claims more objects"),
    ],
    ids=["shape", "repeated row", "length", "object number"],
)
def test_a_pickle_that_claims_a_huge_size(content, cause):
    Path("data_batch_1").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_images("data_batch_1")


@pytest.mark.parametrize("shape", [(2**32 - 1, 0), (0, *[2**32 - 1] * 3), (1,) * 100])
def test_an_idx_header_with_an_impossible_shape(shape):
    header = struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)
    Path("train-labels-idx1-ubyte").write_bytes(header + b"\0" * min(shape))
    Path("train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 1, 1, 1) + b"\0")
    with pytest.raises(InputError, match=r"labels-idx1-ubyte is (empty|not an IDX file)"):
        read_images(".")


@pytest.mark.parametrize(("side", "count"), [(14_000, 1), (4000, 40)])
def test_images_that_expand(side, count):
    file = io.BytesIO()
    Image.new("1", (side, side)).save(file, "png")
    for name in ("cat", "dog"):
        Path(name).mkdir()
        for number in range(count):
            Path(name, f"{number}.png").write_bytes(file.getvalue())
    with pytest.raises(InputError, match="expands to more than"):
        read_images(".")
