"""Train a CNN in an ordinary PyTorch loop; track it, audit it and repair it.

    python examples/track_and_repair_domino.py

Each image is a CIFAR-10 automobile or truck above an MNIST 0 or 1 that gives the label away 95% of
the time. Both sets are downloaded once, unless --cifar and --mnist name local copies.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

import shortcutlab as sl
from shortcutlab.tasks import DominoTask, ImageSource


def once_each(examples):
    """Keep one row of each vehicle. One seen with both digits could be fitted and then scored."""
    vehicles = examples.x[:, :, :32].reshape(len(examples), -1)
    return examples.take(np.unique(vehicles, axis=0, return_index=True)[1]).dataset()


def make_model():
    layers = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.1), nn.Linear(64 * 4 * 2, 2))


def train(task, *, seed, epochs, tracked, out=None):
    torch.manual_seed(seed)
    model = make_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    loader = DataLoader(task.train.dataset(), batch_size=64, shuffle=True)
    tracker = sl.Tracker(model, once_each(task.evaluation), out=out) if tracked else None
    for _ in range(epochs):
        for x, y, _attribute in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
            if tracker:
                tracker.step()
    if tracker:
        print(tracker.finish(), end="\n\n")
    return model


def main(cifar, mnist, seed=0, epochs=25, out=None, compare=False):
    core, spurious = ImageSource(cifar, ["automobile", "truck"]), ImageSource(mnist, [0, 1])
    task = DominoTask(core, spurious, strength=0.95, validation=0.2, seed=seed)
    model = train(task, seed=seed, epochs=epochs, tracked=True, out=out and out / "run")

    held_out = once_each(task.validation(balanced=True))
    found = sl.audit(model, held_out)
    fix = sl.repair(model, held_out, seed=seed)
    print(found, fix, sep="\n\n", end="\n\n")
    if out is not None:
        found.save(out / "audit")
        fix.save(out / "repair")

    test = task.evaluation.dataset()
    before, after = (sl.audit(each, test).core_correlation for each in (model, fix.apply(model)))
    print(f"Core correlation on the test images: {before:.3f} before, {after:.3f} after.")
    if compare:
        untracked = train(task, seed=seed, epochs=epochs, tracked=False)
        torch.testing.assert_close(model.state_dict(), untracked.state_dict(), rtol=0, atol=0)
        print("Training without the tracker ends in the same weights.")
    return before, after


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifar", default="cifar10")
    parser.add_argument("--mnist", default="mnist")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--out", type=Path, help="a folder for the reports")
    parser.add_argument("--compare", action="store_true", help="train again with no tracker")
    main(**vars(parser.parse_args()))
