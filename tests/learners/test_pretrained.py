import itertools
from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load_file
from tiny_encoders import save_encoder

import shortcutlab as sl

pytest.importorskip("transformers")


@pytest.fixture
def reviews():
    rows = itertools.product(["good", "bad"], ["", "never"], range(10))
    table = [(f"{word} {no} {'film ' * (n % 3)}", word, bool(no)) for word, no, n in rows]
    pd.DataFrame(table, columns=["review", "label", "attribute"]).to_csv("reviews.csv")
    return {"kind": "table", "data": "reviews.csv", "text": "review"}


def experiment(task, steps, **model):
    return {
        "task": task,
        "model": {"kind": "pretrained", **model},
        "training": {"steps": steps, "batch_size": 16, "learning_rate": 0.01},
        "probes": {"count": 2},
    }


def test_fine_tuning_on_text_learns_and_moves_the_encoder(reviews, tmp_path):
    save_encoder("bert", tmp_path / "bert")
    run = sl.run(experiment(reviews, 40, name="bert"))
    assert run.final["worst_group_accuracy"] == 1
    key = "encoder.layer.0.output.dense.weight"
    moved = run.weights[f"encoder.network.{key}"] - load_file("bert/model.safetensors")[key]
    assert abs(moved).max() > 0.01


def test_an_encoder_can_start_from_random_weights_that_follow_the_seed(reviews, tmp_path):
    save_encoder("bert", tmp_path / "bert")
    key, still = "encoder.layer.0.output.dense.weight", {"training.learning_rate": 1e-12}

    def start(seed, **model):
        run = sl.run(experiment(reviews, 1, name="bert", **model), seed=seed, settings=still)
        return run.weights[f"encoder.network.{key}"]

    first = start(0, pretrained=False)
    assert abs(first - start(0)).max() > 0.01
    assert abs(first - start(1, pretrained=False)).max() > 0.01
    assert (first == start(0, pretrained=False)).all()


def test_fine_tuning_a_resnet_on_a_domino(tmp_path):
    task = {
        "kind": "domino",
        "core": {"data": "digits", "classes": [3, 8]},
        "spurious": {"data": "digits", "classes": [0, 1]},
    }
    run = sl.run(experiment(task, 60, name=save_encoder("resnet", tmp_path / "net"), size=32))
    assert run.final["train_accuracy"] > 0.8
    assert run.final["train_loss"] < run.history["train_loss"].iloc[0] / 1.5


def test_other_weights_in_the_same_folder_make_another_run(reviews, tmp_path):
    prints = []
    for seed in (0, 0, 1):
        save_encoder("bert", tmp_path / "bert", seed=seed)
        prints.append(sl.run(experiment(reviews, 1, name="bert")).fingerprint)
    assert prints[0] == prints[1] != prints[2]


def test_a_folder_is_found_beside_the_experiments_file(cli, reviews, tmp_path):
    save_encoder("distilbert", tmp_path / "study" / "encoder")
    Path("study/e.toml").write_text(
        'task = { kind = "table", data = "../reviews.csv", text = "review" }\n'
        'model = { kind = "pretrained", name = "encoder" }\n'
        "training = { steps = 2 }\n"
    )
    result = cli("run", "study/e.toml", "--json").json
    assert Path(result["directory"], "report.html").is_file()


def test_a_model_that_does_not_suit_the_task_is_refused(reviews):
    with pytest.raises(sl.InputError, match=r"texts\. Set model\.kind to 'pretrained'"):
        sl.run({"task": reviews})
    with pytest.raises(sl.InputError, match=r"model\.name is missing"):
        sl.run(experiment(reviews, 1))
    with pytest.raises(sl.InputError, match="needs images or texts"):
        sl.run(experiment({"kind": "boolean"}, 1, name="any"))
