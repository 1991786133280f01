from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_encoders import save_encoder

import shortcutlab as sl
from shortcutlab.readers.benchmarks import IDENTITIES
from shortcutlab.tasks.table.settings import BenchmarkSettings

pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:This copy of")

ROW = np.arange(48)
Y, ATTRIBUTE, SPLIT = ROW % 2, ROW // 2 % 2, ROW // 4 % 3
FILES = [f"{row:06}.jpg" for row in ROW]


def put_pictures(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for row, file in enumerate(FILES):
        colour = (255 * int(Y[row]), 255 * int(ATTRIBUTE[row]), row)
        Image.new("RGB", (10 + row, 12), colour).save(Path(folder, file))


def put_benchmarks():
    put_pictures("data")
    put_pictures("data/img_align_celeba")
    words = np.array(["good", "bad"])[Y]
    tables = {
        "metadata": {"img_filename": FILES, "y": Y, "split": SPLIT, "place": ATTRIBUTE},
        "list_attr_celeba": {"image_id": FILES, "Blond_Hair": 2 * Y - 1, "Male": 2 * ATTRIBUTE - 1},
        "list_eval_partition": {"image_id": FILES, "partition": SPLIT},
        "all_data_with_identities": {
            "comment_text": words,
            "split": np.array(["train", "val", "test"])[SPLIT],
            "toxicity": 0.6 * Y,
            **dict.fromkeys(IDENTITIES, 0.5 * ATTRIBUTE),
        },
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(f"data/{name}.csv", index=False)
    pairs = {"sentence1": words, "sentence2": np.array(["film", "never"])[ATTRIBUTE]}
    pairs["gold_label"] = np.array(["neutral", "entailment", "contradiction"])[ROW % 3]
    for part in ("train", "dev_matched", "dev_mismatched"):
        pd.DataFrame(pairs).to_json(f"data/multinli_1.0_{part}.jsonl", orient="records", lines=True)


@pytest.mark.parametrize(
    ("preset", "kind"),
    [
        ("waterbirds", "resnet"),
        ("celeba", "resnet"),
        ("multinli", "bert"),
        ("civilcomments", "bert"),
    ],
)
def test_each_preset_runs_on_a_small_folder_in_its_layout(cli, tmp_path, preset, kind):
    put_benchmarks()
    changes = ["task.data=data", f"model.name={save_encoder(kind, tmp_path / kind)}"]
    changes += ["training.steps=2", *["task.size=16"] * (kind == "resnet")]
    result = cli("run", preset, "--json", *(f"--set={change}" for change in changes)).json
    assert [row["step"] for row in result["history"]] == [0, 1, 2]
    assert ("spurious_correlation" in result["final"]) == (preset != "multinli")


@pytest.mark.parametrize(
    "inputs", [{"features": "f_*"}, {"embeddings": "e.npy"}, {"image": "file", "size": 4}]
)
def test_a_users_table_is_learned(inputs):
    put_pictures(".")
    features = np.column_stack([1000 + Y, ATTRIBUTE]).astype(float)
    np.save("e.npy", features)
    columns = {"Kind": np.array(["cat", "dog"])[Y], "attribute": ATTRIBUTE, "file": FILES}
    pd.DataFrame(features).add_prefix("f_").assign(**columns, SPLIT=SPLIT).to_csv("t.csv", sep=";")
    task = {"kind": "table", "data": "t.csv", "label": "kind", **inputs}
    run = sl.run({"task": task, "training": {"steps": 40}, "probes": {"count": 1}})
    assert run.final["worst_group_accuracy"] == 1
    assert run.task["description"] == "t.csv, 16 samples"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "name the inputs"),
        ({"features": "*"}, "includes the label"),
        ({"features": "f", "size": 8}, "task.size has no effect"),
        ({"features": "f", "split": "fold"}, "no column 'fold'"),
        ({"features": "f", "attribute": "gappy"}, "missing in 1 of 48 rows"),
        ({"kind": "benchmark", "layout": "celeb"}, "Did you mean 'celeba'"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    table = pd.DataFrame({"label": Y, "attribute": ATTRIBUTE, "f": ROW})
    table.assign(gappy=[None, *ATTRIBUTE[1:]]).to_csv("t.csv")
    with pytest.raises(sl.InputError, match=cause):
        sl.run({"task": {"kind": "table", "data": "t.csv", **settings}})


def test_without_the_official_split_a_fifth_of_each_group_is_held_out_twice():
    put_benchmarks()
    table = {"layout": "waterbirds", "data": "data"}
    official, pooled = (
        BenchmarkSettings.parse({**table, "official_split": kept}).build(0)
        for kept in (True, False)
    )
    assert (len(official.train), len(official.evaluation)) == (16, 16)
    assert (len(pooled.train), len(pooled.evaluation), len(pooled.validation())) == (32, 8, 8)
