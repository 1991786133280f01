"""Search three real data sets, with nothing planted, for the shortcuts that they are known for.

    python benchmarks/discovery_real.py FOLDER [--birds EMBEDDED] [--name-with MODEL] [--seeds 5]

FOLDER holds multinli_dev_matched.jsonl, toxic_comments.csv and waterbirds/. EMBEDDED is what
`shortcutlab embed` wrote of Waterbirds; docs/evaluation.md has that command. The text models are
logistic regressions on TF-IDF, trained on half of the rows. The other half is searched.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import shortcutlab as sl

# The identities of the CivilComments benchmark.
IDENTITIES = {"male", "female", "gay", "lesbian", "christian", "muslim", "jewish", "black", "white"}


def rank_of(table, columns, seed, is_wanted):
    """Print the rank of the first wanted candidate. The model reads the last of the columns."""
    train, test = train_test_split(table, test_size=0.5, random_state=seed)
    words = make_column_transformer((TfidfVectorizer(min_df=2), columns[-1]))
    model = make_pipeline(words, LogisticRegression(C=4, max_iter=300))
    model.fit(train[columns], train["label"])
    names = list(sl.discover(model, test[columns], y=test["label"], seed=seed).attributes)
    wanted = [f"{rank}. {name}" for rank, name in enumerate(names, 1) if is_wanted(name)]
    print(f"  seed {seed}: {next(iter(wanted), 'none')}, of {len(names)}", flush=True)


def names_an_identity(name):
    return bool(
        {word.removesuffix("s") for word in name.lower().strip("”").replace("“", "").split()}
        & IDENTITIES
    )


def waterbirds(folder, embedded, seeds, name_with):
    x, table = np.load(embedded / "embeddings.npy"), pd.read_parquet(embedded / "table.parquet")
    is_training, is_searched = (table["split"] == each for each in ("train", "validation"))
    model = LogisticRegression(max_iter=300).fit(x[is_training], table["label"][is_training])
    x, table = x[is_searched], table[is_searched]
    for seed in seeds:
        found = sl.discover(
            inputs=[folder / "waterbirds" / name for name in table["image"]],
            y=table["label"],
            scores=model.predict_proba(x),
            embeddings=x,
            name_with=name_with if seed == seeds[0] else None,
            seed=seed,
        )
        agrees = found.attributes.iloc[:, 0] == (table["attribute"] == "water")
        by_group = agrees[~found.searched_rows].groupby([table["label"], table["attribute"]]).mean()
        share = max(by_group.mean(), 1 - by_group.mean())
        print(f"  seed {seed}: {share:.2f}, {found.candidates[0].name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--birds", type=Path)
    parser.add_argument("--name-with", help="Used for the first seed.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=200)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    print("MultiNLI, a model of the hypothesis: the rank of negation")
    pairs = pd.read_json(given.folder / "multinli_dev_matched.jsonl", lines=True)
    for seed in seeds:
        rank_of(pairs, ["premise", "hypothesis"], seed, lambda name: "negation" in name)
    print("Toxic comments: the rank of the first identity")
    comments = pd.read_csv(given.folder / "toxic_comments.csv").drop_duplicates("sentence")
    for seed in seeds:
        rank_of(comments, ["sentence"], seed, names_an_identity)
    if given.birds:
        print("Waterbirds' validation rows: the first candidate's agreement with the background")
        waterbirds(given.folder, given.birds, seeds, given.name_with)


if __name__ == "__main__":
    main()
