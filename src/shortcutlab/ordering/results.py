"""The result of `orders`, and what is read from its curves."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from shortcutlab._core.errors import check_choice
from shortcutlab.moments import Profile
from shortcutlab.ordering.settings import BALANCED, REAL
from shortcutlab.reports.notebook import card
from shortcutlab.runs.results import NamedArrays

CURVE_COLUMNS = ["trained_on", "tested_on", "seed", "step", "accuracy"]


@dataclass(eq=False, kw_only=True)
class Orders:
    """Learning curves across real data, clones and grafts.

    Attributes:
        name: The experiment's name.
        status: ``"done"``; ``"diverged"`` if any run did; or ``"running"`` until all have ended.
        specification: Every setting, defaults included. `shortcutlab.orders` takes it back.
        task: The task's description, its class and attribute names, and its groups' masses.
        versions: Of Python and the libraries that decide results.
        curves: One row for each ``trained_on``, ``tested_on``, ``seed`` and ``step``, with its
            ``accuracy``. A run that diverged has none.
        runs: The ``trained_on``, ``seed``, ``status`` and ``seconds`` of each run that has ended.
        matches: Each clone's `shortcutlab.moments.Mismatch`, with its name and ``use``.
        profile: The complexity profile, unless it was turned off or a group was too small.
        samples: A few rows of the real data and of each clone and graft.
        directory: Where the results are stored, if they are.
    """

    name: str
    status: Literal["running", "done", "diverged"] = "running"
    fingerprint: str = ""
    specification: dict[str, Any]
    task: dict[str, Any]
    versions: dict[str, str]
    curves: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CURVE_COLUMNS))
    runs: list[dict[str, Any]] = field(default_factory=list)
    matches: list[dict[str, Any]] = field(default_factory=list)
    profile: Profile | None = None
    samples: NamedArrays = field(default_factory=dict)
    directory: Path | None = None

    def curve(self, trained_on: str = REAL, tested_on: str = REAL) -> pd.DataFrame:
        """Return one curve's accuracy, with a row for each step and a column for each seed."""
        settings = self.specification["orders"]
        check_choice("trained_on", trained_on, (REAL, *settings["train_on"]))
        tests = settings["test_on"] if trained_on == REAL else []
        check_choice("tested_on", tested_on, (REAL, BALANCED, *tests))
        rows = (self.curves["trained_on"] == trained_on) & (self.curves["tested_on"] == tested_on)
        return self.curves[rows].pivot(index="step", columns="seed", values="accuracy")

    @property
    def departures(self) -> dict[str, dict[str, Any]]:
        """For each clone trained on, where its curve on real data leaves the real one.

        ``step`` is the `departure` of the gap averaged over seeds, which are paired, and
        ``by_seed`` that of each seed. None means that the curves had not parted by the end.
        ``last_together`` is the probe step before, and ``final`` the clone's last accuracy.
        """
        real, found = self.curve(), {}
        tolerance = self.specification["orders"]["tolerance"]
        for name in self.specification["orders"]["train_on"]:
            clone = self.curve(name)
            if (gap := (real - clone).dropna(axis=1)).empty:
                continue
            step = departure(gap.mean(axis=1), tolerance)
            together = gap.index[gap.index < (np.inf if step is None else step)]
            found[name] = {
                "step": step,
                "by_seed": [departure(gap[seed], tolerance) for seed in gap],
                "last_together": int(max(together, default=0)),
                "final": float(clone.iloc[-1].mean()),
            }
        return found

    @property
    def peaks(self) -> dict[str, dict[str, Any]]:
        """For each clone and graft tested on, where the accuracy of the real runs is highest.

        ``step`` and ``accuracy`` are those of the mean over seeds, ``by_seed`` holds each seed's
        step, and ``final`` is the last accuracy.
        """
        curves = {name: self.curve(REAL, name) for name in self.specification["orders"]["test_on"]}
        return {
            name: {
                "step": int(curve.mean(axis=1).idxmax()),
                "by_seed": curve.idxmax().tolist(),
                "accuracy": float(curve.mean(axis=1).max()),
                "final": float(curve.iloc[-1].mean()),
            }
            for name, curve in curves.items()
            if not curve.empty
        }

    def __repr__(self) -> str:
        return f"<Orders {self.name!r}: {self.status}, {len(self.runs)} runs>"

    def _repr_html_(self) -> str:
        lines = [
            (name, "never" if each["step"] is None else each["step"], each["final"])
            for name, each in self.departures.items()
        ]
        header = ("Trained on", "Leaves the real curve at step", "Final accuracy")
        title = f"Orders {self.name}: {self.status}, {len(self.runs)} runs"
        return card([title], [], [header, *lines] if lines else [])


def departure(gap: pd.Series, tolerance: float) -> int | None:
    """Return the first step from which ``gap`` stays past ``tolerance`` on one side, to the end.

    Curves part and meet again by chance, so only the last parting counts. One seen at the last step
    alone must be twice as wide.

    >>> departure(pd.Series([0, 0.05, 0, 0.03, 0.1], index=[0, 1, 10, 100, 1000]), 0.02)
    100
    """
    apart = (gap * np.sign(gap.iloc[-1]) > tolerance).to_numpy()
    lasting = int(np.cumprod(apart[::-1]).sum())
    return int(gap.index[-lasting]) if lasting >= 2 or abs(gap.iloc[-1]) > 2 * tolerance else None
