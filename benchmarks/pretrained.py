"""Take raw texts or images through `embed`, `audit` and `repair` with a pretrained encoder.

    python benchmarks/pretrained.py multinli multinli_1.0_dev_matched.jsonl
    python benchmarks/pretrained.py domino cifar10 mnist

The model under audit is the frozen encoder with a logistic head, fitted in the ordinary way to the
training rows. The audit looks at the test rows. The repair is fitted to the validation rows, and
measured on the test rows. Embeddings that are already in the output folder are used again.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shortcutlab.tasks import DominoTask, ImageSource

TEXT_ENCODER, IMAGE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-50"
TRAINING_DOMINOES, HELD_OUT_DOMINOES, SIZE = 1000, 600, 96


def shortcutlab(*arguments):
    print("\n$ shortcutlab", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "shortcutlab", *map(str, arguments)], check=True)


def embed(source, out, *options):
    if not (out / "embed.json").exists():
        shortcutlab("embed", source, *options, "--out", out)


def multinli(sources, out, rng):
    embed(*sources, out, "--layout", "multinli", "--encoder", TEXT_ENCODER)
    table = pd.read_parquet(out / "table.parquet")
    # A premise has several hypotheses, which must not lie in different splits.
    codes, premises = pd.factorize(table["premise"])
    splits = rng.choice(["train", "validation", "test"], len(premises), p=[0.4, 0.3, 0.3])
    return table.assign(split=splits[codes])


def domino(sources, out, rng):
    core, spurious = sources
    task = DominoTask(
        ImageSource(core, ["automobile", "truck"]),
        ImageSource(spurious, [0, 1]),
        strength=0.95,
        samples=TRAINING_DOMINOES,
    )
    parts = {"train": task.train}
    for split, rows in zip(("validation", "test"), task.decoder_rows(), strict=True):
        parts[split] = task.evaluation.take(rng.permutation(rows)[:HELD_OUT_DOMINOES])
    table = pd.concat(
        pd.DataFrame({"label": part.y, "attribute": part.attribute, "split": split})
        for split, part in parts.items()
    )
    images = np.concatenate([part.x for part in parts.values()])
    np.savez(out / "dominoes.npz", x=images, y=table["label"])
    embed(out / "dominoes.npz", out, "--encoder", IMAGE_ENCODER, "--size", SIZE)
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", choices=["multinli", "domino"])
    parser.add_argument("sources", nargs="+", help="MultiNLI's file, or CIFAR-10 and MNIST")
    parser.add_argument("--out", type=Path, default=Path("runs/pretrained"))
    options = parser.parse_args()
    out = options.out / options.data
    out.mkdir(parents=True, exist_ok=True)
    prepare = multinli if options.data == "multinli" else domino
    table = prepare(options.sources, out, np.random.default_rng(0))

    x, train = np.load(out / "embeddings.npy"), (table["split"] == "train").to_numpy()
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    table["prediction"] = head.fit(x[train], table["label"][train]).predict(x)
    table.to_parquet(out / "predictions.parquet", index=False)

    given = [out / "predictions.parquet", "--embeddings", out / "embeddings.npy", "--overwrite"]
    given += ["--label", "label", "--attribute", "attribute", "--prediction", "prediction"]
    shortcutlab("audit", *given, "--where", "split=test", "--out", out / "audit")
    given += ["--where", "split=validation", "--test", "split=test"]
    shortcutlab("repair", *given, "--out", out / "repair")


if __name__ == "__main__":
    main()
