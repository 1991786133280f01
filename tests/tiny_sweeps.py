"""Small experiments, and ways to watch and hold up the processes that carry them out."""

import time
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np

import shortcutlab as sl

TINY = {
    "name": "tiny",
    "task": {"core": "parity:3", "spurious": "parity:1", "noise": 1},
    "model": {"width": 16},
    "training": {"steps": 300},
    "probes": {"count": 3, "include": []},
}
TINY_TOML = """
task = { core = "parity:3", spurious = "parity:1", noise = 1 }
model.width = 16
training.steps = 300
probes = { count = 3, include = [] }
"""

# A core feature that signs a log once in each run, and holds runs up while a gate exists.
_WATCHED = """
import os, time
from pathlib import Path

def rule(x):
    log, gate = Path({log!r}), Path({gate!r})
    with log.open("a") as file:
        file.write(f"{{os.getpid()}} {{__file__}}\\n")
    if len(log.read_text().splitlines()) > {let_through}:
        while gate.exists():
            time.sleep(0.01)
    return x.prod(axis=1)
"""


class Here(Executor):
    """Carries out each run at once. A sweep cannot know that it shares the disk."""

    def __init__(self):
        self.calls = 0

    def submit(self, function, /, *arguments):
        self.calls += 1
        future = Future()
        future.set_result(self.call(function, *arguments))
        return future

    def call(self, function, *arguments):
        return function(*arguments)


def sweep(experiment=TINY, **options):
    return sl.sweep(experiment, **{"executor": Here(), **options})


class Watched:
    core = "watched.py:rule:3"

    def __init__(self, let_through):
        self.log, self.gate = Path("log").resolve(), Path("gate").resolve()
        self.log.touch()
        self.gate.touch()
        code = _WATCHED.format(log=str(self.log), gate=str(self.gate), let_through=let_through)
        Path("watched.py").write_text(code)

    @property
    def starts(self):
        """The process and the source file of each run that has started."""
        lines = (line.split(maxsplit=1) for line in self.log.read_text().splitlines())
        return [(int(pid), Path(file)) for pid, file in lines]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def save_images(path, seed=0):
    y = np.arange(80) % 2
    x = np.random.default_rng(seed).integers(0, 128, (80, 6, 6)) + 100 * y[:, None, None]
    Path(path).parent.mkdir(exist_ok=True)
    np.savez(path, x=x.astype(np.uint8), y=y)


def domino(data):
    return {
        "task": {"kind": "domino", "core": {"data": data}, "spurious": {"data": data}},
        "model": {"kind": "mlp", "width": 8},
        "training": {"steps": 5},
        "probes": {"count": 1, "include": []},
    }
