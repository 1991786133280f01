"""The result of an audit."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from shortcutlab._core.folders import REPORT, ResultFolder
from shortcutlab._core.storage import write_csv
from shortcutlab._version import __version__
from shortcutlab.auditing.inputs import plain
from shortcutlab.auditing.store import AUDIT

_SUSPECTS_IN_JSON = 50


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `audit` found. Print it to read the verdict; docs/formats.md explains every field.

    A figure that the inputs cannot give is ``None``, and ``intervals`` holds the 95% interval of
    each of the others. With several attributes, ``attributes`` has the findings on each, and the
    verdict and the spurious and decoded correlations here are those of the most pressing.
    """

    verdict: str
    summary: list[str]
    warnings: list[str]
    rows: int
    accuracy: float | None
    mean_group_accuracy: float | None
    training_weighted_accuracy: float | None
    worst_group_accuracy: float | None
    core_correlation: float | None
    spurious_correlation: float | None
    decoded_core: float | None
    decoded_spurious: float | None
    intervals: dict[str, list[float]]
    worst_group: dict[str, Any] | None
    groups: pd.DataFrame
    empty_groups: list[dict[str, Any]]
    attributes: list[dict[str, Any]]
    settings: dict[str, Any]
    suspects: pd.DataFrame | None

    @property
    def relies(self) -> bool:
        """Whether reliance was established. False may also mean that there were too few rows."""
        return self.verdict.startswith("relies")

    def to_dict(self) -> dict[str, Any]:
        """Return the audit as plain values: what ``--json`` prints and ``audit.json`` holds."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        values["groups"] = _records(self.groups)
        if self.suspects is not None:
            values["suspects"] = _records(self.suspects.head(_SUSPECTS_IN_JSON))
        return values

    def save(
        self,
        directory: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        inputs: Iterable[str | os.PathLike[str]] = (),
    ) -> Path:
        """Write the results and a self-contained report, and return the report's path.

        ``overwrite`` replaces an earlier result, whole or not at all. Files that shortcutlab did
        not write are never touched, nor are ``inputs``: the files that this result was made from.
        """
        from shortcutlab.auditing.audit_report import draw_report

        limits = [each or [None, None] for each in self.groups["interval"]]
        table = self.groups.drop(columns="interval")
        table = table.join(pd.DataFrame(limits, columns=["low", "high"]))
        folder = ResultFolder(directory, AUDIT, overwrite=overwrite, inputs=map(Path, inputs))
        folder.check()
        with folder.replacing() as stage:
            folder.check()  # Another writer may have come first.
            AUDIT.write_document(stage, {"version": __version__, **self.to_dict()})
            write_csv(stage / "groups.csv", table)
            if self.suspects is not None:
                write_csv(stage / "suspects.csv", self.suspects)
            draw_report(stage, stage)
        return folder.path / REPORT

    def __repr__(self) -> str:
        return "\n".join([*self.summary, *self.warnings])


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    return [record | {"label": plain(record["label"])} for record in records]
