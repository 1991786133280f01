"""Studies cut down to a few steps, and tiny data under the names of real sets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tiny_encoders import save_encoder

from shortcutlab.findings import calculations, studies
from shortcutlab.readers.benchmarks import IDENTITIES

CIFAR = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
_ROW = np.arange(144)
_Y, _ATTRIBUTE, _SPLIT = _ROW % 2, _ROW // 2 % 2, _ROW // 4 % 3


def shorten(monkeypatch, *, seeds, **more):
    """Make the quick form of every study take a moment."""
    full_config = studies._Training._config

    def config(study, conditions, own):
        steps = 20 if study.extra else 200
        brief = {"training.steps": steps, "probes.count": 2, "probes.first": None, **more}
        if isinstance(study, studies.OrdersStudy):
            brief |= {"orders.rows": 50, "task.samples": None, "training.warmup": 0}
            brief |= {"orders.wgan_steps": 1} if "orders.wgan_steps" in study.quick else {}
        if study.extra == "pretrained":
            brief |= {"training.steps": 2, "training.batch_size": 4, "training.precision": None}
            brief |= {"probes.count": 1, "training.warmup": None}
        return full_config(study, conditions, {**own, **brief})

    monkeypatch.setattr(studies._Training, "_config", config)
    monkeypatch.setattr(studies, "QUICK_SEEDS", seeds)
    monkeypatch.setattr(calculations, "_GAP_BATCHES", 1)


def image_sets():
    rng, y = np.random.default_rng(0), np.arange(400) % 10
    for name, channels in (("cifar10", 3), ("mnist", 1)):
        x = rng.integers(100, size=(len(y), 8, 8, channels)) + 15 * y[:, None, None, None]
        x[:, 0, 0] = 0  # A coloured background needs a black pixel.
        names = {"class_names": CIFAR} if name == "cifar10" else {}
        np.savez(f"{name}.npz", x=x.astype(np.uint8), y=y, **names)
    return {"cifar10": "cifar10.npz", "mnist": "mnist.npz", "fashion-mnist": "mnist.npz"}


def benchmarks():
    """Return a folder in the true layout of each benchmark, and of each encoder."""
    files, words = [f"{row}.jpg" for row in _ROW], np.array(["good film", "bad film"])[_Y]
    for name in ("waterbirds", "celeba/img_align_celeba", "civilcomments", "multinli"):
        Path(name).mkdir(parents=True)
    for file, y, attribute in zip(files, _Y, _ATTRIBUTE, strict=True):
        for folder in ("waterbirds", "celeba/img_align_celeba"):
            Image.new("RGB", (8, 8), (200 * y, 200 * attribute, 0)).save(Path(folder, file))
    tables = {
        "waterbirds/metadata": {
            "img_filename": files,
            "y": _Y,
            "place": _ATTRIBUTE,
            "split": _SPLIT,
        },
        "celeba/list_attr_celeba": {
            "image_id": files,
            "Blond_Hair": 2 * _Y - 1,
            "Male": 2 * _ATTRIBUTE - 1,
        },
        "celeba/list_eval_partition": {"image_id": files, "partition": _SPLIT},
        "civilcomments/all_data_with_identities": {
            "comment_text": words,
            "split": np.array(["train", "val", "test"])[_SPLIT],
            "toxicity": _Y,
            **dict.fromkeys(IDENTITIES, _ATTRIBUTE),
        },
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    pairs = [
        json.dumps({"sentence1": "film", "sentence2": text, "gold_label": label})
        for text in ("good", "never")
        for label in ("contradiction", "entailment", "neutral")
    ]
    for part in ("train", "dev_matched", "dev_mismatched"):
        Path(f"multinli/multinli_1.0_{part}.jsonl").write_text("\n".join(pairs * 8))
    encoders = {"resnet-50": "resnet", "bert": "bert"}
    folders = {name: save_encoder(kind, Path(name)) for name, kind in encoders.items()}
    return folders | {name: name for name in ("waterbirds", "celeba", "civilcomments", "multinli")}
