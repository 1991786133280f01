"""Print the tables of docs/leaderboards.md from the sweeps of benchmarks/boards.

    python benchmarks/leaderboards.py boards/hard-staircase boards/finite-parity ...

Each folder is the --out of one board. That page has the commands that make them.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import shortcutlab as sl


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def estimate(mean, low, high, sign="", mark=""):
    return f"{mean:{sign}.2f}{mark} ±{max(high - mean, mean - low):.2f}".replace("-", "−")


def cell(line):
    mark = "▲" if line.difference_low > 0 else "▼" if line.difference_high < 0 else ""
    failed = f" ({line.failed} failed)" if line.failed else ""
    return estimate(line.mean, line.low, line.high, mark=mark) + failed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    boards, notes, labels = {}, {}, {}
    for folder in parser.parse_args().folders:
        sweep = sl.load_sweep(folder)
        for difficulty, board in sweep.leaderboard().groupby("difficulty", sort=False):
            name = f"{folder.name} {difficulty}" if len(sweep.cells) > 1 else folder.name
            boards[name] = {line.entry: line for line in board.itertuples()}
            for entry, rows in sweep.cells[difficulty].items():
                notes[name, entry] = [row.run.method["notes"] for row in rows if row.run]
                line = boards[name][entry]
                labels[entry] = line.labels_for_fitting, line.labels_for_selection

    needs = ["none", "validation", "training"]
    entries = sorted(labels, key=lambda entry: [needs.index(each) for each in labels[entry]])
    print_table(
        ["Method", "Labels to fit / select", *boards],
        [
            [entry, " / ".join(labels[entry])]
            + [cell(board[entry]) if entry in board else "–" for board in boards.values()]
            for entry in entries
        ],
    )

    rows = []
    for name, board in boards.items():
        if (line := board.get("group-free")) is not None:
            used = Counter(each.get("remedy", "none") for each in notes[name, "group-free"])
            gain = estimate(line.difference, line.difference_low, line.difference_high, "+")
            rows.append([name, gain, "; ".join(f"{k}: {n}" for k, n in used.most_common())])
    print_table(["Board", "group-free minus erm", "Remedy: seeds"], rows)

    def jaccard(found):
        scores = [each["jaccard"] for each in found if "jaccard" in each]
        return f"{np.mean(scores):.2f}" if scores else "–"

    rows = [
        [entry, *(jaccard(notes.get((name, entry), [])) for name in boards)]
        for entry in ("jtt", "spare", "xrm")
    ]
    print_table(["Jaccard score", *boards], rows)


if __name__ == "__main__":
    main()
