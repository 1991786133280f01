import json
from pathlib import Path

import pandas as pd
import pytest

from shortcutlab._core.errors import InputError
from shortcutlab.readers.benchmarks import IDENTITIES, has_negation, read_benchmark, read_listing


def put(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def groups(table):
    return list(table[["label", "attribute", "split"]].itertuples(index=False, name=None))


def test_waterbirds_is_found_in_its_archives_folder_and_other_counts_are_announced():
    put(
        "data/waterbird_complete95_forest2water2/metadata.csv",
        "img_id,img_filename,y,split,place,place_filename\n"
        "1,001.Albatross/a.jpg,1,2,0,/l/lake/1.jpg\n2,002.Wren/b.jpg,0,1,1,/b/bamboo/2.jpg\n",
    )
    put("data/waterbird_complete95_forest2water2/001.Albatross/a.jpg")
    with pytest.warns(UserWarning, match="not the official"):
        listing = read_listing("waterbirds", "data")
    assert groups(listing.table) == [
        ("waterbird", "land", "test"),
        ("landbird", "water", "validation"),
    ]
    with pytest.raises(InputError, match=r"1 of the 2 images.*b\.jpg"):
        listing.paths()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", ["waterbirds", "subpopbench"])
def test_the_real_waterbirds_metadata_has_the_official_counts(real_data, layout):
    table = read_benchmark(layout, real_data / "metadata_waterbirds.csv")
    counts = table.groupby(["split", "label", "attribute"]).size()
    assert counts["train"].tolist() == [3498, 184, 56, 1057]
    assert counts["validation"].tolist() == [467, 466, 133, 133]
    assert counts["test"].tolist() == [2255, 2255, 642, 642]


CELEBA = {
    "txt": (
        "2\nBald Blond_Hair Male \n000001.jpg -1  1 -1\n000002.jpg  1 -1  1\n",
        "000002.jpg 2\n000001.jpg 0\n",
    ),
    "csv": (
        "image_id,Bald,Blond_Hair,Male\n000001.jpg,-1,1,-1\n000002.jpg,1,-1,1\n",
        "image_id,partition\n000002.jpg,2\n000001.jpg,0\n",
    ),
}


@pytest.mark.parametrize("suffix", CELEBA)
def test_celeba_is_joined_on_the_image_and_not_by_order(suffix):
    put(f"celeba/Anno/list_attr_celeba.{suffix}", CELEBA[suffix][0])
    put(f"celeba/Eval/list_eval_partition.{suffix}", CELEBA[suffix][1])
    put("celeba/img_align_celeba/img_align_celeba/000001.jpg")
    with pytest.warns(UserWarning, match="not the official"):
        table = read_benchmark("celeba", "celeba")
    assert groups(table) == [("blond", "female", "train"), ("not blond", "male", "test")]
    assert Path(table["image"][0]).is_file()


@pytest.mark.parametrize(
    ("marks", "parts", "cause"),
    [
        ("3" + CELEBA["txt"][0][1:], CELEBA["txt"][1], "announces 3 rows and has 2"),
        (CELEBA["txt"][0], "000001.jpg 0\n", "does not list 000002.jpg"),
    ],
)
def test_celeba_lists_must_be_whole(marks, parts, cause):
    put("celeba/list_attr_celeba.txt", marks)
    put("celeba/list_eval_partition.txt", parts)
    with pytest.raises(InputError, match=cause):
        read_benchmark("celeba", "celeba")


def test_civilcomments_in_both_groupings():
    columns = {
        "comment_text": ['Two\nlines, "quoted"', "NA", "12"],
        "split": ["train", "val", "test"],
        "toxicity": [0.5, 0.49, 0.0],
        **dict.fromkeys(IDENTITIES, 0.0),
        "male": [0.5, 0.4, 1.0],
        "black": [0.0, 0.0, 0.7],
    }
    pd.DataFrame(columns).to_csv("all_data_with_identities.csv")
    four = read_listing("civilcomments", ".")
    assert four.table["text"].tolist() == columns["comment_text"]
    assert groups(four.table) == [
        ("toxic", "identity", "train"),
        ("not toxic", "no identity", "validation"),
        ("not toxic", "identity", "test"),
    ]
    sixteen = read_listing("civilcomments-wilds", ".")
    assert sixteen.table["attribute"].tolist() == ["male", "no identity", "black"]
    assert sixteen.table["male"].tolist() == [True, False, True]
    assert "4 groups" in four.name
    assert "16 overlapping groups" in sixteen.name


def test_negation_is_four_whole_words():
    texts = ["No, thanks.", "NOTHING!", "It is not so.", "A notion of snow.", "He never came"]
    assert [has_negation(text) for text in texts] == [True, True, False, False, True]


def test_multinli_takes_its_splits_from_the_files_or_from_the_random_metadata():
    parts = {
        "train": [("Never.", "contradiction"), ("Unsure.", "-")],
        "dev_matched": [("Yes.", "entailment")],
        "dev_mismatched": [("Maybe.", "neutral")],
    }
    for name, pairs in parts.items():
        records = [{"sentence1": "No.", "sentence2": text, "gold_label": y} for text, y in pairs]
        put(f"nli/multinli_1.0/multinli_1.0_{name}.jsonl", "\n".join(map(json.dumps, records)))
    assert groups(read_benchmark("multinli", "nli")) == [
        ("contradiction", "negation", "train"),
        ("entailment", "no negation", "validation"),
        ("neutral", "no negation", "test"),
    ]
    put("nli/data/metadata_random.csv", ",gold_label,split\n0,0,2\n1,1,0\n2,2,1\n")
    assert read_benchmark("multinli", "nli")["split"].tolist() == ["test", "train", "validation"]
    put("nli/data/metadata_random.csv", ",gold_label,split\n0,1,2\n1,0,0\n2,2,1\n")
    with pytest.raises(InputError, match="are not those of the 3 pairs"):
        read_benchmark("multinli", "nli")


def test_multinli_with_numbered_labels():
    pd.DataFrame({"premise": "a", "hypothesis": "b", "label": [0, -1, 2]}).to_parquet("nli.parquet")
    labels = read_benchmark("multinli", "nli.parquet")["label"]
    assert labels.tolist() == ["entailment", "contradiction"]


def test_real_multinli_negations_go_with_contradiction(real_data):
    table = read_benchmark("multinli", real_data / "multinli_dev_matched.jsonl")
    shares = (table["label"] == "contradiction").groupby(table["attribute"]).mean().round(2)
    assert (len(table), shares.to_dict()) == (9815, {"negation": 0.74, "no negation": 0.30})


def test_subpopbench_in_any_column_order_with_absolute_paths(tmp_path):
    put("elsewhere/a.jpg")
    put("set/metadata_set.csv", f"a,y,split,filename,id\n3,1,1,{tmp_path}/elsewhere/a.jpg,1\n")
    listing = read_listing("subpopbench", "set")
    assert groups(listing.table) == [(1, 3, "validation")]
    assert listing.paths() == [tmp_path / "elsewhere/a.jpg"]


def test_a_wrong_folder_layout_or_split_is_named():
    put("set/metadata_set.csv", "filename,split,y,a\na.jpg,7,0,0\n")
    for layout, cause in [
        ("celeba", "no list_attr_celeba.csv"),
        ("waterbird", "Did you mean 'waterbirds'"),
        ("subpopbench", "'split' should hold train.*not '7'"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_benchmark(layout, "set")


@pytest.mark.parametrize("place", ["celeba/Anno", "celeba/Anno/list_attr_celeba.txt"])
def test_celeba_as_published_is_found_from_its_attributes(place):
    put("celeba/Anno/list_attr_celeba.txt", CELEBA["txt"][0])
    put("celeba/Eval/list_eval_partition.txt", CELEBA["txt"][1])
    put("celeba/Img/img_align_celeba/000001.jpg")
    with pytest.warns(UserWarning, match="not the official"):
        table = read_benchmark("celeba", place)
    assert groups(table) == [("blond", "female", "train"), ("not blond", "male", "test")]
    assert Path(table["image"][0]).is_file()


@pytest.mark.parametrize(
    "splits", [["0", "1", "2", "3"], ["train", "val", "test", "mixed_rand", "no_fg", "only_fg"]]
)
def test_subpopbench_leaves_out_further_test_sets(splits):
    lines = [f"{at}.jpg,{split},{at},0\n" for at, split in enumerate(splits)]
    put("set/metadata.csv", "filename,split,y,a\n" + "".join(reversed(lines)))
    with pytest.warns(UserWarning, match=rf"further test sets \({', '.join(splits[3:])}\)"):
        table = read_benchmark("subpopbench", "set")
    assert groups(table) == [(2, 0, "test"), (1, 0, "validation"), (0, 0, "train")]
