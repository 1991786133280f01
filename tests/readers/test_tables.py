import csv
import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shortcutlab._core.errors import InputError
from shortcutlab.readers.tables import read_table

CLEAN = "label,city,score\n1,Zürich,0.5\n0,Köln,1234.25\n1,Zürich,-2.125\n"
EXPECTED = {
    "label": [1, 0, 1],
    "city": ["Zürich", "Köln", "Zürich"],
    "score": [0.5, 1234.25, -2.125],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def read(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(name, **options)


def assert_clean(table):
    assert table.to_dict("list") == EXPECTED
    assert table["label"].dtype == "int64"


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "quoted decimal commas": "".join(f'"{x}"\n' for x in EUROPEAN.split()).replace(";", '","'),
    "sep line": "sep=;\n" + EUROPEAN,
    "pipes": CLEAN.replace(",", "|"),
    "title": "Results, March\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " ,\u00a0 "),
    "spaces round quotes": CLEAN.replace("Köln", ' "Köln" '),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below": HEADER + "".join(LINES).replace("\n", ",\n"),
    "1.0 for 1": CLEAN.replace("\n1,", "\n1.0,", 1),
    "signs": CLEAN.replace("-", "−").replace("0.5", "+5e-1"),
    "joined files": HEADER + LINES[0] + "\ufeff" + HEADER + "".join(LINES[1:]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wanted", [(), tuple(EXPECTED)])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(form, wanted):
    assert_clean(read(SAVED[form], wanted=wanted))


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252"),
        (CLEAN.replace("Zürich,-", "zürich,-"), "'zürich' is read as 'Zürich'"),
        (CLEAN.replace("Zürich,-", "Zürich.,-"), "is read as 'Zürich'"),
        (CLEAN + "Total,,1232.625\n", "totals"),
    ],
)
def test_a_judgement_is_announced(content, warning):
    with pytest.warns(UserWarning, match=warning):
        assert_clean(read(content, wanted=list(EXPECTED)))


def test_wanted_columns_come_back_as_asked_for_even_below_a_wide_title():
    table = read("Made,by,us\n TRUE label ,City\n1,a\n0,b\n", wanted=["true_label", "city", "CITY"])
    assert table.to_dict("list") == {"true_label": [1, 0], "city": ["a", "b"], "CITY": ["a", "b"]}


def test_words_for_missing_stay_words_and_empty_cells_stay_missing():
    with pytest.warns(UserWarning, match="'NA' in column 'country' counts as a value"):
        table = read("country,dose\nNA,1\nNone,NA\n,2\n#N/A,\nFR,3\n", wanted=["country", "dose"])
    assert table["country"].fillna("gap").tolist() == ["NA", "None", "gap", "gap", "FR"]
    assert table["dose"].fillna(-1).tolist() == [1, -1, 2, -1, 3]


def test_codes_truth_values_and_letters_keep_their_meaning():
    with pytest.warns(UserWarning, match="single letters"):
        table = read("zip,ok,letter\n007,TRUE,a\n7,false,A\n", wanted=["zip", "ok", "letter"])
    assert table.to_dict("list") == {"zip": ["007", "7"], "ok": [True, False], "letter": ["a", "A"]}


def test_a_class_called_total_is_kept():
    assert len(read("loss,n\npartial,1\ntotal,2\n")) == 2


def test_verbatim_text_is_neither_merged_nor_made_a_number():
    table = read("a,b\nGood,1.50\ngood,2\n", verbatim=["a", "b"])
    assert table.to_dict("list") == {"a": ["Good", "good"], "b": ["1.50", "2"]}


def test_tab_separated_text_may_hold_unpaired_quotes():
    table = read('text\tlabel\n"Stop, he said\t1\nfine\t0\nthe "end" came\t1\n')
    assert table["text"].tolist() == ['"Stop, he said', "fine", 'the "end" came']


def test_a_short_line_is_padded_with_a_warning():
    with pytest.warns(UserWarning, match="Line 5 has fewer cells"):
        assert read(CLEAN + "1,Bern\n")["score"].isna().tolist() == [False] * 3 + [True]


@given(st.lists(st.text('ab ,;\t"\n|é', max_size=9).map("x{}x".format), min_size=1, max_size=8))
def test_any_quoted_text_survives(texts):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("n", "text"), *enumerate(texts)])
    assert read_table("t.csv", verbatim=["text"])["text"].tolist() == texts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("label", "lable"), "no column 'label'. Did you mean 'lable'"),
        ("".join(LINES), "first row should name the columns"),
        ("Label,LABEL\n1,2\n", "Columns 1 and 2 could both be"),
        (CLEAN.replace("0.5", "0,5"), "Line 2 has 4 cells"),
        (CLEAN.replace("Köln", '"Köln'), "quotation marks do not pair up, in line 3"),
        ("label\tb\n1,234\tx\n", "decimals or thousands"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
        (b"PAR1 cut short", "truncated or damaged"),
        (b"\xd0\xcf\x11\xe0", "Save it as"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        ('{"label": 1}\n{"label": ', "Line 2 is not valid JSON"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read(content, wanted=["label"])


def test_parquet_and_json_agree_with_csv():
    table = pd.DataFrame(EXPECTED).astype({"label": float, "city": "category"})
    table.set_index("label").to_parquet("t.parquet")
    assert_clean(read_table("t.parquet", wanted=list(EXPECTED)))
    records = pd.DataFrame(EXPECTED).to_dict("records")
    records[0]["label"] = "1"
    assert_clean(read("\n\n".join(map(json.dumps, records)), "t.jsonl"))
    assert_clean(read(json.dumps(records, indent=2), "t.json"))


def test_a_key_that_a_record_lacks_is_missing_in_that_row():
    table = read('{"a": 1}\n{"b": "x"}\n{"a": 3}\n', "t.jsonl")
    assert table.isna().to_dict("list") == {"a": [False, True, False], "b": [True, False, True]}


def test_a_workbook_is_searched_for_the_sheet_and_the_header():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in [["Results"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        sheet.append([None, *row])
    book.save("t.xlsx")
    assert_clean(read_table("t.xlsx", wanted=["label"]))
    book.copy_worksheet(sheet).title = "April"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="'March' and 'April' could both be meant"):
        read_table("t.xlsx", wanted=["label"])
    assert_clean(read_table("t.xlsx:april"))


def test_real_reviews_read_as_pandas_reads_them(real_data):
    path = real_data / "imdb_cad_orig_test.tsv"
    expected = pd.read_csv(path, sep="\t")["Text"].str.strip()
    assert read_table(path, verbatim=["text"])["text"].tolist() == expected.tolist()


def test_long_numbers_lose_no_digit():
    table = read(f"a,b\n{2**53 + 1},{10**30 + 1}\n1,2\n")
    assert table.to_dict("list") == {"a": [2**53 + 1, 1], "b": [str(10**30 + 1), "2"]}


def test_a_quote_left_open_in_the_last_column_swallows_no_rows():
    with pytest.raises(InputError, match="do not pair up, in line 2"):
        read('label,note\n1,"open\n0,fine\n1,fine\n')


@pytest.mark.parametrize("gap", ["", '""', "  "])
def test_a_single_column_keeps_its_empty_cells(gap):
    table = read(f"label\ncat\n{gap}\ndog\n\n\n", wanted=["label"])
    assert table["label"].isna().tolist() == [False, True, False]
