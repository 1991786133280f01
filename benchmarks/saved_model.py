"""Repair a real classifier in one command, and check the saved model with `pipeline` alone.

    python benchmarks/saved_model.py reviews REVIEWS.tsv
    python benchmarks/saved_model.py waterbirds WATERBIRDS EMBEDDINGS

REVIEWS.tsv has the columns Sentiment and Text. The attribute is whether a review has a word of
negation. EMBEDDINGS is what `shortcutlab embed WATERBIRDS --layout waterbirds --encoder
microsoft/resnet-50 --size 176` wrote; the classifier is a plain head on its training rows.

The repair's own predictions are its layer applied to what the original pipeline feeds its last
layer, so the comparison shares no code with the way that shortcutlab runs a model.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.linear_model import LogisticRegression

import shortcutlab as sl

SST2, RESNET = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "microsoft/resnet-50"
NEGATION, SIZE = r"\b(?:no|never|nothing|nobody)\b", 176


def reviews(sources, out):
    table = pd.read_csv(*sources, sep="\t").rename(columns={"Sentiment": "label", "Text": "input"})
    table["attribute"] = table["input"].str.contains(NEGATION, case=False)
    return table, SST2, "text"


def waterbirds(sources, out):
    images, embedded = sources
    table, x = pd.read_parquet(embedded / "table.parquet"), np.load(embedded / "embeddings.npy")
    train = (table["split"] == "train").to_numpy()
    # Not in sorted order, so that the model's own labels must decide.
    names = sorted(table["label"].unique(), reverse=True)
    head = LogisticRegression(max_iter=1000).fit(x[train], table["label"][train] == names[1])
    model = transformers.AutoModelForImageClassification.from_pretrained(
        RESNET,
        id2label=dict(enumerate(names)),
        label2id={name: k for k, name in enumerate(names)},
        ignore_mismatched_sizes=True,
    )
    with torch.no_grad():
        model.classifier[1].weight.copy_(torch.tensor(np.vstack([-head.coef_, head.coef_]) / 2))
        model.classifier[1].bias.copy_(torch.tensor([-0.5, 0.5]) * head.intercept_[0])
    model.save_pretrained(out / "classifier")
    transformers.ViTImageProcessorPil(
        size={"height": SIZE, "width": SIZE},
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
    ).save_pretrained(out / "classifier")
    table = table[table["split"] == "validation"]
    table = table.assign(input=[str((images / name).absolute()) for name in table["image"]])
    return table, str(out / "classifier"), "image"


def compare(name, repaired, kind, table):
    options = {"truncation": True} if kind == "text" else {}
    original, saved = (
        transformers.pipeline(f"{kind}-classification", str(each))
        for each in (name, repaired / "model")
    )
    fix, seen = sl.Repair.load(repaired), []
    layer = original.model.get_submodule(fix.settings["layer"])
    with layer.register_forward_pre_hook(lambda _, x: seen.append(x[0][0].clone())):
        before = [original(row, **options)[0]["label"].lower() for row in table["input"]]
    answers = pd.DataFrame([saved(row, **options)[0] for row in table["input"]])
    x, truth = torch.stack(seen).numpy(), table["label"].str.lower()
    agree = answers["label"].str.lower() == np.char.lower(fix.predict(x).astype(str))
    print(f"\nThe saved pipeline agrees with the repair on {agree.sum()} of {len(table)} rows.")
    print("Its labels:", sorted(set(answers["label"])))
    gap = np.abs(answers["score"] - fix.predict_proba(x).max(axis=1)).max()
    print(f"Largest difference in probability: {gap:.1e}")
    print("Predictions that the repair changed:", (answers["label"].str.lower() != before).sum())
    print(f"Accuracy before: {np.mean(truth == before):.4f} by the pipeline, ", end="")
    print(f"{fix.before['accuracy']:.4f} by the repair.")
    return agree.all()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", choices=["reviews", "waterbirds"])
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("runs/saved-model"))
    options = parser.parse_args()
    out = options.out / options.data
    out.mkdir(parents=True, exist_ok=True)
    table, name, kind = (reviews if options.data == "reviews" else waterbirds)(options.sources, out)
    table = table.sample(options.rows, random_state=0)[["input", "label", "attribute"]]
    table.to_csv(out / "rows.csv", index=False)

    command = ["repair", out / "rows.csv", "--model", name, f"--{kind}", "input"]
    command += [
        "--label",
        "label",
        "--attribute",
        "attribute",
        "--out",
        out / "repair",
        "--overwrite",
    ]
    print("$ shortcutlab", *command, flush=True)
    subprocess.run([sys.executable, "-m", "shortcutlab", *map(str, command)], check=True)
    sys.exit(0 if compare(name, out / "repair", kind, table.reset_index(drop=True)) else 1)


if __name__ == "__main__":
    main()
