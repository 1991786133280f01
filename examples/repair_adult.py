"""Audit and repair an income classifier that leans on sex. Needs no PyTorch.

    python examples/repair_adult.py FOLDER

FOLDER holds adult.data and adult.test, from the UCI Adult data set (Becker and Kohavi, 1996).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import shortcutlab as sl

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_years", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours", "country", "income"),
]
NUMBERS = ["age", "education_years", "capital_gain", "capital_loss", "hours"]
CATEGORIES = ["workclass", "marital_status", "occupation", "relationship", "race", "sex", "country"]


def read(path):
    table = pd.read_csv(path, names=COLUMNS, skipinitialspace=True, comment="|")
    return table.assign(income=table["income"].str.rstrip("."))


def main(folder, seed=0, out=None):
    rows, test = read(folder / "adult.data"), read(folder / "adult.test")
    train, held_out = train_test_split(rows, test_size=0.2, random_state=seed)
    features = make_column_transformer(
        (StandardScaler(), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), CATEGORIES),
    ).fit(train)
    network = MLPClassifier([100], early_stopping=True, random_state=seed)
    network.fit(features.transform(train), train["income"].to_numpy(object))

    def arrays(table):
        x = features.transform(table)
        hidden = np.maximum(x @ network.coefs_[0] + network.intercepts_[0], 0)
        labels = {"y": table["income"], "attribute": table["sex"]}
        return labels | {"predictions": network.predict(x), "embeddings": hidden}

    found = sl.audit(**arrays(held_out), training_groups=(train["income"], train["sex"]))
    both = pd.concat([held_out, test])
    fix = sl.repair(**arrays(both), test=np.arange(len(both)) >= len(held_out), seed=seed)
    print(found, fix, sep="\n\n")
    if out is not None:
        print(found.save(out / "audit"), fix.save(out / "repair"), sep="\n")
    return fix


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a folder for the reports")
    main(**vars(parser.parse_args()))
