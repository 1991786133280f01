"""Repair a plain head on frozen embeddings of Waterbirds, and measure it on the test rows.

    python examples/repair_waterbirds.py FOLDER

FOLDER holds what `shortcutlab embed` wrote; docs/evaluation.md has that command. The head is fitted
to the training rows, and the repair is fitted and tuned on the validation rows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import shortcutlab as sl


def main(folder, seeds=(0,), out=None):
    rows, x = pd.read_parquet(folder / "table.parquet"), np.load(folder / "embeddings.npy")
    train = (rows["split"] == "train").to_numpy()
    head = LogisticRegression(max_iter=1000).fit(x[train], rows["label"][train])
    rows, x = rows[~train], x[~train]
    for seed in seeds:
        fix = sl.repair(
            embeddings=x,
            y=rows["label"],
            attribute=rows["attribute"],
            head=head,
            test=rows["split"] == "test",
            seed=seed,
        )
        print(f"Seed {seed}", fix, sep="\n", end="\n\n")
        if out is not None:
            print(fix.save(out / f"seed-{seed}"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `shortcutlab embed` wrote")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, help="a folder for the reports")
    main(**vars(parser.parse_args()))
