"""The curves that a study yields, and the ways in which a rule reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

BySeed = Any  # A pandas Series with one number for each seed. Arithmetic pairs the seeds.


@dataclass(frozen=True, eq=False)
class VariantCurves:
    """One variant of a study: a row for each ``seed`` and ``step``, a column for each metric."""

    rows: pd.DataFrame

    def curve(self, metric: str) -> pd.DataFrame:
        """Return a metric with a row for each step and a column for each seed."""
        return self.rows.pivot(index="step", columns="seed", values=metric)

    @property
    def last_step(self) -> float:
        return float(self.rows["step"].max())

    def final(self, metric: str) -> BySeed:
        return self.curve(metric).iloc[-1]

    def peak(self, metric: str) -> BySeed:
        return self.curve(metric).max()

    def peak_step(self, metric: str) -> BySeed:
        """Return the first step at which a metric is at its highest."""
        return self.curve(metric).idxmax()

    def first_step(self, metric: str, level: float | BySeed) -> BySeed:
        """Return the first step at which a metric is at least ``level``; NaN if it never is."""
        reached = self.curve(metric).ge(level)
        return reached.idxmax().where(reached.any())

    def at(self, metric: str, step: float | BySeed) -> BySeed:
        """Return a metric at the last probe step up to ``step``, which may differ by seed."""
        curve = self.curve(metric)
        steps = pd.Series(step, index=curve.columns).dropna()
        found = {seed: curve.loc[:last, seed].iloc[-1] for seed, last in steps.items()}
        return pd.Series(found, index=curve.columns, dtype=float)

    def when(self, metric: str, other: str, level: float) -> BySeed:
        """Return a metric where ``other`` first rises through ``level``, by interpolation."""
        values, others = self.curve(metric), self.curve(other)

        def crossing(seed: int) -> float:
            after = int(np.argmax(others[seed].to_numpy() >= level))
            pair = slice(after - 1, after + 1)
            if after == 0:
                return np.nan
            return float(np.interp(level, others[seed].iloc[pair], values[seed].iloc[pair]))

        return pd.Series({seed: crossing(seed) for seed in values})


Evidence = Mapping[str, VariantCurves]


def curves_by_variant(curves: pd.DataFrame) -> dict[str, VariantCurves]:
    """Split a table of curves by its column ``variant``."""
    return {str(name): VariantCurves(rows) for name, rows in curves.groupby("variant", sort=False)}
