import csv
import json

import numpy as np
import pandas as pd
import pytest

from shortcutlab import InputError
from shortcutlab._core import storage


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.txt"
    storage.write_text(path, "old")

    def fail():
        with storage.atomic(path) as scratch:
            scratch.write_text("half")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-2.5", "a,b"], "value": [-1.5, 2, 3, 4]})
    storage.write_csv(tmp_path / "t.csv", table)
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "-2.5", "a,b"]
    assert rows[1][1] == "-1.5"


def test_json_is_strict():
    assert json.loads(storage.to_json({"a": np.array([np.nan, 1]), "b": np.int8(2)})) == {
        "a": [None, 1],
        "b": 2,
    }


def test_a_newer_or_foreign_document_is_refused(tmp_path):
    path = tmp_path / "d.json"
    storage.write_document(path, {}, kind="run", version=2)
    with pytest.raises(InputError, match="Upgrade"):
        storage.read_document(path, kind="run", version=1)
    with pytest.raises(InputError, match="not a shortcutlab audit"):
        storage.read_document(path, kind="audit", version=2)


def test_arrays_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "objects.npz", a=np.array([{}]))
    with pytest.raises(InputError, match=r"objects\.npz"):
        storage.read_arrays(tmp_path / "objects.npz")
