"""Measure what repair(method="group-free") gains on a shortcut, and what it costs with none.

    python benchmarks/group_free.py --waterbirds birds --mnist mnist.npz \
        --cifar cifar_train.npz cifar_test.npz --cache dominoes

--waterbirds is what `shortcutlab embed` wrote; docs/evaluation.md has that command. The NPZ files
hold x (uint8 images, channels last) and y. The dominoes' CNNs are trained once, and their
embeddings are kept in --cache. A part whose data is not given is skipped. Every repair is given the
embeddings, the labels and the model's probabilities, and is scored on other rows with true labels.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import shortcutlab as sl
from shortcutlab.stats.groups import lowest_mean, occurring_groups

AUTOMOBILE, TRUCK = 1, 9


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    attribute: np.ndarray
    scores: np.ndarray | None = None

    def take(self, rows):
        return Rows(*(None if each is None else each[rows] for each in self))

    def worst(self, predictions):
        return lowest_mean(predictions == self.y, occurring_groups(self.y, self.attribute))


def scored_by_a_head(training, *others):
    model = LogisticRegression(max_iter=300).fit(training.x, training.y)
    return [rows._replace(scores=model.predict_proba(rows.x)) for rows in others]


def group_free(rows, seed):
    return sl.repair(
        embeddings=rows.x, y=rows.y, scores=rows.scores, method="group-free", seed=seed
    )


def compare(name, runs):
    """Print worst-group test accuracy before, after, and after DFR with the rows' true groups."""
    table = []
    for seed, rows, test in runs:
        # With test rows there are no folds to run. They change no weight.
        both = Rows(*map(np.concatenate, zip(rows, test, strict=True)))
        given = {"embeddings": both.x, "y": both.y, "scores": both.scores, "seed": seed}
        given["test"] = np.arange(len(both.y)) >= len(rows.y)
        free = sl.repair(**given, method="group-free")
        dfr = sl.repair(**given, attribute=both.attribute)
        found = test.scores.argmax(axis=1), free.predict(test.x), dfr.predict(test.x)
        table.append([test.worst(each) for each in found])
    before, after, best = np.mean(table, axis=0)
    each = ", ".join(f"{row[1]:.3f}" for row in table)
    closed = (after - before) / (best - before)
    print(
        f"| {name} | {before:.3f} | {after:.3f} ({each}) | {best:.3f} | {closed:.0%} |", flush=True
    )


def cost(name, draw, seeds):
    """Print how often a model with no shortcut is changed, and the points that it loses."""
    losses, changed = [], 0
    for seed in seeds:
        rows, test = draw(seed)
        fix = group_free(rows, seed)
        old, new = test.scores.argmax(axis=1), fix.predict(test.x)
        plain = np.mean(old == test.y) - np.mean(new == test.y)
        losses.append([100 * plain, 100 * (test.worst(old) - test.worst(new))])
        changed += fix.inferred["used"]
    spreads = [f"{x.mean():z.1f} ({x.min():z.1f} to {x.max():z.1f})" for x in np.transpose(losses)]
    print(f"| {name} | {changed} of {len(losses)} | {' | '.join(spreads)} |", flush=True)


def split(make, size, wrong, seed):
    """Return rows to repair on, which an even seed also fits the model to, and test rows."""
    rng = np.random.default_rng(seed)
    rows = make(rng)
    rows, classes = rows.take(rng.permutation(len(rows.y))), rows.y.max() + 1
    given, test = rows.take(slice(2 * size)), rows.take(slice(2 * size, 2 * size + 4000))
    others = (given.y + rng.integers(1, classes, 2 * size)) % classes
    given = given._replace(y=np.where(rng.random(2 * size) < wrong, others, given.y))
    first, second = given.take(slice(size)), given.take(slice(size, None))
    return scored_by_a_head(second if seed % 2 else first, first, test)


def simulated(distance, classes, rng):
    y, x = rng.integers(classes, size=8000), rng.normal(size=(8000, 64))
    x[np.arange(8000), y] += distance / 2**0.5
    return Rows(x @ (np.eye(64) + rng.normal(size=(64, 64)) / 16), y, np.zeros_like(y))


def pixels(images, classes, step, rng):
    chosen = np.sort(rng.choice(10, classes, replace=False))
    rows = np.flatnonzero(np.isin(images["y"], chosen))[:8000]
    x = images["x"][rows, ::step, ::step].reshape(len(rows), -1) / np.float32(255)
    return Rows(x, chosen.searchsorted(images["y"][rows]), np.zeros_like(rows))


def domino(cifar, mnist, strength, seed, cache):
    """Return a CNN's training rows, as many others at that strength, and balanced test rows."""
    path = cache / f"domino-{strength}-{seed}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **embed_domino(cifar, mnist, strength, seed))
    stored = np.load(path)
    rows = Rows(*(stored[name] for name in Rows._fields))
    return [rows.take(stored["part"] == part) for part in range(3)]


def embed_domino(cifar, mnist, strength, seed):
    rng = np.random.default_rng(seed)
    given, held = (np.flatnonzero(np.isin(each["y"], [AUTOMOBILE, TRUCK])) for each in cifar)
    given, held = rng.permutation(given)[:4000], np.tile(held, 2)  # Tested with either digit.
    y = (np.r_[cifar[0]["y"][given], cifar[1]["y"][held]] == TRUCK).astype(int)
    part = np.repeat([0, 1, 2], [len(given) // 2, len(given) - len(given) // 2, len(held)])
    digit = np.where(rng.random(len(y)) < strength, y, 1 - y)
    digit[part == 2] = np.repeat([0, 1], len(held) // 2)
    images = np.zeros((len(y), 64, 32, 3), np.uint8)
    images[:, :32] = np.r_[cifar[0]["x"][given], cifar[1]["x"][held]]
    for value in (0, 1):
        drawn = rng.choice(np.flatnonzero(mnist["y"] == value), (digit == value).sum())
        images[digit == value, 34:62, 2:30] = mnist["x"][drawn].reshape(-1, 28, 28, 1)
    x, scores = through_a_cnn(images, y[part == 0], 800, seed)
    return {"x": x, "y": y, "attribute": digit, "scores": scores, "part": part}


def memorising(mnist, seed):
    """Return the training rows of a CNN on two digits with 10% of wrong labels, and test rows."""
    rng = np.random.default_rng(seed)
    pair = rng.choice(10, 2, replace=False)
    chosen = rng.permutation(np.flatnonzero(np.isin(mnist["y"], pair)))[:3500]
    y = (mnist["y"][chosen] == pair[1]).astype(int)
    y[:1500] ^= rng.random(1500) < 0.1
    images = mnist["x"][chosen].reshape(-1, 28, 28, 1)
    x, scores = through_a_cnn(images, y[:1500], rng.integers(50, 500), seed)
    rows = Rows(x, y, np.zeros_like(y), scores)
    return rows.take(slice(1500)), rows.take(slice(1500, None))


def through_a_cnn(images, y, steps, seed):
    """Train on the first images, which ``y`` labels; return all their embeddings and scores."""
    import torch
    from torch import nn

    x, targets = torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(y)
    torch.manual_seed(seed)
    layers, units = [], 64 * -(-x.shape[2] // 16) * -(-x.shape[3] // 16)
    for inputs, outputs in [(x.shape[1], 16), (16, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.1), nn.Linear(units, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    for batch in torch.randint(len(y), (steps, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), targets[batch]).backward()
        optimizer.step()
    with torch.no_grad():
        embeddings = torch.cat([model.eval()[:-1](batch) for batch in x.split(256)])
        return embeddings.numpy(), softmax(model[-1](embeddings).numpy(), axis=1)


def main(waterbirds, cifar, mnist, cache, runs):
    warnings.simplefilter("ignore", ConvergenceWarning)
    nulls = {
        "Simulated, hard": (partial(simulated, 1, 2), 2000, 0),
        "Simulated, 10% wrong labels": (partial(simulated, 6, 2), 2000, 0.1),
        "The same, 5 classes": (partial(simulated, 6, 5), 2000, 0.1),
    }
    print("| Rows repaired on | Before | `group-free` (each seed) | DFR | Gap closed |")
    if waterbirds:
        table = pd.read_parquet(waterbirds / "table.parquet")
        codes = (pd.factorize(table[name], sort=True)[0] for name in ("label", "attribute"))
        birds = Rows(np.load(waterbirds / "embeddings.npy"), *codes)
        training, test = (birds.take((table["split"] == at).to_numpy()) for at in ("train", "test"))
        training, scored = scored_by_a_head(training, training, test)
        compare("Waterbirds, training rows", [(seed, training, scored) for seed in range(5)])
        # In the test split, the background says nothing of the bird.
        nulls["Waterbirds, any background"] = (lambda rng: test, 1500, 0)
        nulls["The same, 10% wrong labels"] = (lambda rng: test, 1500, 0.1)
    if mnist:
        mnist = dict(np.load(mnist))
        nulls["MNIST's pixels, a random pair"] = (partial(pixels, mnist, 2, 1), 2000, 0)
        nulls["The same, 5% wrong labels"] = (partial(pixels, mnist, 2, 1), 2000, 0.05)
        nulls["MNIST's pixels, ten digits"] = (partial(pixels, mnist, 10, 2), 2000, 0)
    if cifar:
        cifar = [dict(np.load(path)) for path in cifar]
        nulls["CIFAR's pixels, a random pair"] = (partial(pixels, cifar[0], 2, 3), 1200, 0)
    if cifar and mnist:
        made = [domino(cifar, mnist, 0.95, seed, cache) for seed in range(3)]
        for part, name in ((1, "Domino, unseen rows"), (0, "Domino, training rows")):
            compare(name, [(seed, each[part], each[2]) for seed, each in enumerate(made)])

    print("\n| No shortcut | Changed | Points lost, all rows | Worst group or class |")
    for name, case in nulls.items():
        cost(name, partial(split, *case), range(1000, 1000 + runs))
    if mnist:
        name = "A CNN's training rows, 10% wrong labels"
        cost(name, partial(memorising, mnist), range(1000, 1000 + runs))
    if cifar and mnist:

        def fair_domino(seed):
            parts = domino(cifar, mnist, 0.5, seed // 2, cache)
            return parts[seed % 2], parts[2]

        cost("Domino at strength 0.5", fair_domino, range(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waterbirds", type=Path)
    parser.add_argument("--cifar", type=Path, nargs=2, metavar=("TRAINING", "TEST"))
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("runs/dominoes"))
    parser.add_argument("--runs", type=int, default=10, help="of each case with no shortcut")
    main(**vars(parser.parse_args()))
