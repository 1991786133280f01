"""Tables as other programs save them give the clean table, or a message with the true cause."""

import csv
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from shortcutlab import InputError
from shortcutlab.readers.embeddings import read_embeddings
from shortcutlab.readers.tables import read_table

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "site": ["North clinic"] * 20 + ["South clinic"] * 20,
        "label": RNG.integers(2, size=40),
        "pred": RNG.integers(2, size=40),
        "x": RNG.integers(3000, size=40),
    }
)
WANTED = ["label", "site", "pred"]
AUDIT = ["--label", "label", "--attribute", "site", "--prediction", "pred", "--json"]


def workbook(table, merged=()):
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")


def from_r(sep, quoting=csv.QUOTE_NONNUMERIC):
    table = CLEAN.set_axis([str(n + 1) for n in range(len(CLEAN))])
    table.to_csv("t.txt", sep=sep, quoting=quoting, index_label=False)


def with_totals(**options):
    pd.concat([CLEAN, pd.DataFrame([{**CLEAN.sum(), "site": "Total"}])]).to_csv("t.csv", **options)


def zipped_by_a_mac():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("results/", "")
        archive.writestr("results/t.csv", CLEAN.to_csv())
        archive.writestr("__MACOSX/results/._t.csv", b"\0\5")


SAVED = {
    "R's write.table": lambda: from_r(" "),
    "write.table with commas": lambda: from_r(","),
    "write.table with tabs and no quotes": lambda: from_r("\t", csv.QUOTE_MINIMAL),
    "pandas' default JSON": lambda: CLEAN.to_json("t.json"),
    "JSON by index": lambda: CLEAN.to_json("t.json", orient="index"),
    "split JSON": lambda: CLEAN.to_json("t.json", orient="split"),
    "JSON with a schema": lambda: CLEAN.to_json("t.json", orient="table"),
    "JSON of lists": lambda: pd.Series(CLEAN.to_dict("list")).to_json("t.json"),
    "merged cells": lambda: workbook(CLEAN, ["A2:A21", "A22:A41"]),
    "a full row of totals": lambda: with_totals(index=False),
    "zip": lambda: CLEAN.to_csv("t.csv.zip"),
    "zip from a Mac": zipped_by_a_mac,
    "bzip2": lambda: CLEAN.to_csv("t.csv.bz2"),
    "xz": lambda: CLEAN.to_csv("t.csv.xz"),
    "a column twice": lambda: CLEAN[[*CLEAN, "label"]].to_csv("t.csv"),
}


@pytest.mark.filterwarnings("ignore:The last row holds totals")
@pytest.mark.parametrize("wanted", [WANTED, []])
@pytest.mark.parametrize("form", SAVED)
def test_it_reads_like_the_clean_table(form, wanted):
    SAVED[form]()
    assert_frame_equal(read_table(next(Path().glob("t.*")), wanted=wanted)[list(CLEAN)], CLEAN)


def test_the_audit_is_that_of_the_clean_table(cli):
    CLEAN.to_csv("clean.csv")
    from_r(" ")
    saved, clean = (cli("audit", name, *AUDIT).json for name in ("t.txt", "clean.csv"))
    assert saved["groups"] == clean["groups"]


@pytest.mark.parametrize("text", ["id,label\n1,0,5\n2,1,5\n3,0,7\n", "id label\n1 a b\n2 c d\n"])
def test_an_extra_cell_in_every_line_is_not_taken_for_a_row_name(text):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match="Line 2 has 3 cells"):
        read_table("t.csv", wanted=["label"])


def test_a_last_row_called_total_stays_unless_it_adds_up():
    Path("t.csv").write_text("loss,n\npartial,1\nnone,5\nsome,3\ntotal,2\n")
    assert read_table("t.csv")["n"].tolist() == [1, 5, 3, 2]


def test_a_gap_that_is_not_a_merged_cell_stays_missing():
    workbook(CLEAN.assign(site=["North", None, None, *CLEAN["site"][3:]]), ["A2:A3"])
    assert read_table("t.xlsx")["site"].fillna("gap")[:3].tolist() == ["North", "North", "gap"]


def test_a_row_of_units_is_not_taken_for_a_class():
    header, rows = CLEAN.to_csv(index=False).split("\n", 1)
    Path("t.csv").write_text(f"{header}\nname,-,-,mg\n{rows}")
    with pytest.raises(InputError, match=r"'-' in column 'label'.*units"):
        read_table("t.csv", wanted=WANTED)


def test_a_zip_of_several_files_is_refused():
    with zipfile.ZipFile("t.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, CLEAN.to_csv())
    with pytest.raises(InputError, match="zip archive of 2 files"):
        read_table("t.zip")


def test_a_zip_of_an_unknown_version_is_refused():
    member = zipfile.ZipInfo("t.csv")
    member.extract_version = 99
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr(member, CLEAN.to_csv())
    with pytest.raises(InputError, match="Unpack it first"):
        read_table("t.zip")


def test_a_whole_number_too_large_for_a_vector_is_refused():
    Path("t.jsonl").write_text(f'{{"x": [{10**400}, 1]}}')
    with pytest.raises(InputError, match="too large"):
        read_embeddings("t.jsonl")


def test_lists_of_numpy_numbers_are_vectors():
    vectors = RNG.normal(size=(40, 3)).astype(np.float32)
    CLEAN.assign(vector=[str(list(row)) for row in vectors]).to_csv("t.csv")
    np.testing.assert_array_equal(read_embeddings("vector", table=read_table("t.csv")), vectors)


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv"])
def test_points_that_may_mark_thousands_are_not_guessed(name):
    table = CLEAN.assign(x=[f"{x:,}".replace(",", ".") if x > 999 else x for x in CLEAN["x"]])
    workbook(table)
    table.to_csv("t.csv", sep=";")
    with pytest.raises(InputError, match=r"'x', the point of .* may mark decimals or thousands"):
        read_table(name, wanted=["x"])
    others = read_table(name, wanted=WANTED)
    assert_frame_equal(others[WANTED], CLEAN[WANTED])
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        read_embeddings("x", table=others)


def test_a_workbooks_own_numbers_are_never_in_doubt():
    workbook(pd.DataFrame({"x": [1.137, 795], "typed": ["0,5", "2,25"]}))
    table = read_table("t.xlsx", wanted=["x"])
    assert table.to_dict("list") == {"x": [1.137, 795], "typed": [0.5, 2.25]}


def test_spellings_in_parquet_stay_apart():
    pd.DataFrame({"site": ["US", "us", "US"]}).to_parquet("t.parquet")
    with pytest.warns(UserWarning, match="'us' and 'US' count as different"):
        assert read_table("t.parquet", wanted=["site"])["site"].tolist() == ["US", "us", "US"]
