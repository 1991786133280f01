"""Feed the parsers damaged copies of good inputs. They may raise nothing but InputError.

    python tests/fuzzing.py PARSER SECONDS [SEED]

runs one parser at length, and prints each kind of failure with its shortest input.
"""

import contextlib
import gzip
import io
import itertools
import pickle
import random
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd

from shortcutlab import InputError
from shortcutlab.readers.embeddings import read_embeddings
from shortcutlab.readers.images import read_images
from shortcutlab.readers.tables import read_table
from shortcutlab.runs.loading import parse_overrides, read_config
from shortcutlab.tasks.boolean.notation import parse_function

WORDS = [
    *(bytes([byte]) for byte in b"\0\1\x7f\x80\xff\n\r\t ,;|\"'.:=[]{}()-+*\\x019e"),
    *(word.encode() for word in ["\ufeff", "\u00a0", "−", "²", "٣", "é", "\u017f", "İ", "\\ud800"]),
    *b"Total label NA nan inf null true none 1e999 1.137 1,234 007 seed=1 order=9 x22".split(),
    *[b"9" * 19, b"9" * 400, b"9" * 5000, b"[" * 2000, b"a." * 2000, b"[]", b"{}", b'""'],
    *[b"\xff" * 4, b"\0" * 4, b"\x7f\xff\xff\xff", b"\xff\xfe"],
]
FRAME = pd.DataFrame({"label": [1, 0, 1, 1], "site": list("aébb"), "x": [0.5, 1137, -2.125, 4]})


def mutated(seeds, rng):
    data = bytearray(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        # Headers and footers hold the structure, and the middle of a long file only its pixels.
        near = rng.randrange(min(len(data), 200) + 1)
        at = rng.choice([rng.randrange(len(data) + 1), near, len(data) - near])
        other, word, length = rng.choice(seeds), rng.choice(WORDS), rng.randrange(1, 12)
        start = rng.randrange(len(other))
        end, new = rng.choice(
            [
                (at, word),
                (at + len(word), word),
                (at + 1, rng.randbytes(1)),
                (at + length, b""),
                (at, other[start : start + 3 * length]),
                (len(data) if rng.random() < 0.3 else at + length, word),
            ]
        )
        data[at:end] = new
    return bytes(data)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_both_ways(name, data):
    Path(name).write_bytes(data)
    with contextlib.suppress(InputError):
        read_table(name, wanted=["label", "x"], verbatim=["site"])
    read_embeddings(f"{name}:x")


def tables():
    text = FRAME.to_csv(index=False)
    seeds = [
        text + "Total,,1139.375\n",
        "Results\n\n" + FRAME.to_csv(sep=";", decimal=","),
        FRAME.to_csv(sep="\t", quoting=1),
        FRAME.to_csv(sep=" ", quoting=2, index_label=False),
        'site,label,x\na,1,"[0.5, 1]"\nb,0,"[np.float32(2.0), 3]"\n',
        "label\n1\n\n0\n",
        FRAME.to_json(orient="records", lines=True),
        '{"label": "1", "site": {"a": [1]}, "x": [0.5, 1.0]}\n{"label": 0, "x": [1, 2]}\n',
        *(FRAME.to_json(orient=o) for o in ("records", "columns", "index", "split", "table")),
    ]
    packed = [text.encode("utf-16"), gzip.compress(text.encode(), mtime=0), zipped({"t.csv": text})]
    return [*map(str.encode, seeds), *packed], lambda data: read_both_ways("t.csv", data)


def workbooks():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [list(FRAME), *FRAME.to_numpy().tolist()]:
        book.active.append(row)
    book.active.merge_cells("B4:B5")
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    return [parts[sheet]], lambda xml: read_both_ways("t.xlsx", zipped({**parts, sheet: xml}))


def parquet():
    lists = FRAME.assign(x=[[0.5, 1.0]] * 4)
    seeds = [FRAME.to_parquet(), lists.to_parquet(row_group_size=2)]
    return seeds, lambda data: read_both_ways("t.parquet", data)


def npy():
    file = io.BytesIO()
    np.save(file, np.ones((2, 2)))

    def parse(data):
        Path("e.npy").write_bytes(data)
        read_embeddings("e.npy")

    return [file.getvalue()], parse


def idx():
    labels = struct.pack(">2I", 2049, 2) + b"\0\1"
    images = struct.pack(">4I", 2051, 2, 2, 2) + bytes(range(8))
    floats = struct.pack(">4I2f", 0x0D03, 2, 1, 1, 0.5, 1)
    seeds = [labels, images, floats, struct.pack(">3I4i", 0x0C02, 2, 2, 0, 1, 1, 0)]

    def parse(data):
        for pair in [(data, labels), (images, data)]:
            Path("train-images-idx3-ubyte").write_bytes(pair[0])
            Path("train-labels-idx1-ubyte").write_bytes(pair[1])
            with contextlib.suppress(InputError):
                read_images("train-images-idx3-ubyte")

    return [*seeds, gzip.compress(images, mtime=0)], parse


def cifar():
    x = np.full((2, 3072), 7, np.uint8)
    contents = [
        {b"data": x, b"labels": [0, 1]},
        {"data": list(x), "fine_labels": list(np.arange(2))},
        {"data": x, "labels": np.array(["a", "b"]), "label_names": [b"a", b"b"]},
    ]
    seeds = [pickle.dumps(content, protocol) for content in contents for protocol in (2, 4, 5)]

    def parse(data):
        Path("batches.meta").unlink(missing_ok=True)
        for name in ("data_batch_1.bin", "data_batch_1", "batches.meta"):
            Path(name).write_bytes(data)
            with contextlib.suppress(InputError):
                read_images("data_batch_1" if name == "batches.meta" else name)

    return [*seeds, bytes(2 * 3073)], parse


def notation():
    seeds = b"""parity:4 staircase:5 majority:3 polynomial:5,order=2,seed=1 random:4,seed=2
        table:0110 polynomial:x1+2*x2*x3-0.5 polynomial:.5x1-x2x4 mine.py:rule:3""".split()

    def parse(data):
        # A stand-in for the user's function, so that no module is imported by a random name.
        with mock.patch("shortcutlab._core.plugins.resolve", return_value=lambda x: x[:, 0]):
            parse_function(data.decode(errors="surrogateescape"))

    return seeds, parse


def overrides():
    seeds = b"""seed=3 task.strength=0.95 task.samples=none probes.include=[decoding,minority]
        name="a" model={width=8,depth=2} training.learning_rate=1e-3 task.core='parity:4'
        model.options.a=[[1],{b=1979-05-27}] training.steps=0x10 method.name=erm""".split()

    def parse(data):
        changes = parse_overrides([data.decode(errors="surrogateescape")])
        with mock.patch("shortcutlab._core.plugins.resolve", side_effect=InputError("No module.")):
            read_config("parity").changed(changes).check()

    return seeds, parse


PARSERS = {
    make.__name__: make
    for make in (tables, workbooks, parquet, npy, idx, cifar, notation, overrides)
}


def outcomes(parser, seed=0):
    """Yield each input, and the error that it should not have raised or else None."""
    (seeds, parse), rng = PARSERS[parser](), random.Random(seed)
    for data in itertools.chain(seeds, (mutated(seeds, rng) for _ in itertools.count())):
        failure = None
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
                parse(data)
        except Exception as error:
            failure = error
        yield data, failure


def main(parser, seconds, seed=0):
    end, count, found = time.monotonic() + float(seconds), 0, {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for data, error in outcomes(parser, int(seed)):
            count += 1
            if error is not None:
                frames = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in frames if "shortcutlab" in frame.filename][-1]
                kind = f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}"
                found.setdefault(kind, []).append((len(data), data[:300], str(error)[:100]))
            if time.monotonic() > end:
                break
    for kind, cases in found.items():
        print(f"{kind}, {len(cases)} times: {min(cases)}")
    print(f"{parser}: {count:,} inputs, {len(found)} kinds of failure")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
