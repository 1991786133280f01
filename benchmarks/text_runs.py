"""Fine-tune a small encoder on stand-ins for the two text benchmarks, from file to report.

    python benchmarks/text_runs.py {nli,comments} DATA OUT [--steps N] [--seed N]

DATA holds multinli_dev_matched.jsonl (premise, hypothesis, label) and toxic_comments.csv (sentence,
label). The attribute is a negation in the hypothesis, or a word for an identity in the comment.
These are not the paper's data or encoder, so the figures decide nothing about the paper.
The same command resumes after a stop. No text is printed.
"""

import argparse
from pathlib import Path

import pandas as pd

import shortcutlab as sl
from shortcutlab.readers.benchmarks import has_negation

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
IDENTITY = (
    r"\b(?:m[ae]n|wom[ae]n|males?|females?|gays?|lesbians?|homosexuals?|transgender|christians?"
    r"|catholics?|muslims?|islam|jews?|jewish|blacks?|whites?)\b"
)
SHOWN = [
    *("step", "train_accuracy", "core_correlation", "worst_group_accuracy"),
    *("decoded_core", "decoded_spurious", "errors_jaccard"),
]


def nli(data):
    table = pd.read_json(data / "multinli_dev_matched.jsonl", lines=True)
    table["attribute"] = table["hypothesis"].map(has_negation)
    return "multinli", table, ["premise", "hypothesis"]


def comments(data):
    table = pd.read_csv(data / "toxic_comments.csv").dropna().drop_duplicates("sentence")
    table["attribute"] = table["sentence"].str.contains(IDENTITY, case=False)
    return "civilcomments", table, ["sentence"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=["nli", "comments"])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    preset, table, text = {"nli": nli, "comments": comments}[arguments.name](arguments.data)
    arguments.out.mkdir(parents=True, exist_ok=True)
    file = arguments.out / f"{arguments.name}.csv"
    table.to_csv(file, index=False)
    print(pd.crosstab(table["label"], table["attribute"]))
    settings = {
        "seed": arguments.seed,
        "task": {"kind": "table", "data": str(file), "text": text, "evaluation_rows": 300},
        "model.name": ENCODER,
        "model.max_tokens": 128,
        "training.steps": arguments.steps,
        "training.learning_rate": 5e-5,
        "training.precision": "bfloat16",
        "probes": {"count": 4, "spacing": "even", "training_rows": 500},
        "probes.include": ["decoding", "minority"],
    }
    run = sl.run(preset, settings=settings, out=arguments.out / arguments.name, progress=True)
    print(f"A stand-in for {preset}: {run.task['description']}, {run.seconds:,.0f} s")
    print(run.history[SHOWN].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
