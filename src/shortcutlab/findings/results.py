"""The result of `reproduce`, and the file that keeps it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.reports.notebook import card

Verdict = Literal["holds", "does not hold", "inconclusive", "not run"]
Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Estimate(_Record):
    """A mean over ``seeds`` with its 95% interval. An end that they cannot give is NaN."""

    value: Number
    low: Number
    high: Number
    seeds: int
    is_ratio: bool = False


class Measurement(Estimate):
    """One quantity of a finding. Without a ``rule``, it is there only to compare with the paper.

    ``alternatives`` has the same quantity under other choices of a threshold or a penalty.
    """

    quantity: str
    rule: str | None
    paper: str | None
    verdict: Verdict | None
    alternatives: dict[str, Estimate] = {}


class Line(_Record):
    """A mean over seeds and its band. ``tone`` is a feature's name, or a place in the palette."""

    label: str
    x: list[Number]
    y: list[Number]
    low: list[Number] = []
    high: list[Number] = []
    tone: Literal["core", "spurious", "noise"] | int
    dashed: bool = False


class Column(_Record):
    """Each seed's value, and their mean. A ``censored`` value is only a lower bound."""

    label: str
    values: list[Number]
    censored: list[Number] = []
    mean: Estimate
    reference: float | None = None


class Panel(_Record):
    """One part of a finding's figure. ``reference`` says what the columns are compared with.

    The ``small`` panels form a gallery under the others.
    """

    title: str
    x_label: str = ""
    y_label: str
    lines: list[Line] = []
    columns: list[Column] = []
    reference: str = "Paper"
    log_x: bool = False
    log_y: bool = False
    graded: bool = False
    small: bool = False


class Finding(_Record):
    """A claim of one of the sources, and what became of it.

    Attributes:
        name: What `reproduce` calls it.
        topic: The group that it belongs to, such as ``"slowdown"``.
        claim: The claim, in a sentence.
        source: Where it is made.
        rules: Where each quantity's whole interval must lie for the claim to hold.
        verdict: ``"holds"``, ``"does not hold"``, ``"inconclusive"`` or ``"not run"``.
        reason: Why it was not run, or which of its runs failed.
        explanation: Why it is inconclusive and what would decide it, or why it does not hold.
        observation: Whether the statement is ours. It is then not counted as a claim of the source.
        measured: Each ``quantity`` with its ``value``, the ends ``low`` and ``high`` of its 95%
            interval, its ``seeds``, ``rule`` and ``verdict``, and the value in the ``paper``.
        setup: The tasks, models, steps and seeds behind it.
        tasks: The task of each variant.
        studies: The folders of its runs, within the folder of results.
        quick: Whether it comes from the quick form.
        stand_in: Whether scikit-learn's digits stood in for data that were missing.
        panels: What its figure shows.
    """

    name: str = Field(pattern=r"^[a-z0-9-]+$")  # It also names files.
    topic: str
    claim: str
    source: str
    rules: list[str]
    verdict: Verdict
    reason: str | None = None
    explanation: str | None = None
    observation: bool = False
    measured: list[Measurement] = []
    setup: list[str] = []
    tasks: dict[str, str] = {}
    studies: list[str] = []
    quick: bool = False
    stand_in: bool = False
    panels: list[Panel] = []

    @property
    def qualified_verdict(self) -> str:
        """The verdict, with any reason to take it less seriously, as in ``holds (quick)``."""
        flags = {"quick": self.quick, "on stand-in data": self.stand_in}
        limits = [word for word, applies in flags.items() if applies]
        notes = ["our observation"] if self.observation else []
        notes += limits if self.measured else []
        return self.verdict + (f" ({', '.join(notes)})" if notes else "")

    def to_dict(self) -> dict[str, Any]:
        """Return all but the figure as plain values: what ``--json`` prints."""
        return self.model_dump(exclude={"panels"})

    def __repr__(self) -> str:
        return f"<Finding {self.name!r}: {self.qualified_verdict}>"


class Findings:
    """Findings in order. Iterate over them, or index by name.

    Attributes:
        directory: Where they are stored, if they are.
    """

    def __init__(self, findings: list[Finding], directory: Path | None = None) -> None:
        self._by_name = {finding.name: finding for finding in findings}
        self.directory = directory

    @property
    def table(self) -> pd.DataFrame:
        """One row for each measured quantity, or for a finding that was not run."""
        facts, notes = ["verdict", "reason", "quick", "stand_in"], ["explanation", "observation"]
        rows = [
            {"finding": finding.name, **finding.model_dump(include={*facts, *notes})}
            | {"rule_verdict" if key == "verdict" else key: each[key] for key in each}
            for finding in self
            for each in [measured.model_dump() for measured in finding.measured] or [{}]
        ]
        numbers = ["value", "low", "high", "seeds"]
        columns = ["finding", *facts, "quantity", "paper", *numbers, "rule", "rule_verdict"]
        return pd.DataFrame(rows, columns=columns + notes).astype({"seeds": "Int64"})

    def __getitem__(self, name: str) -> Finding:
        if name not in self._by_name:
            raise InputError(
                f"{name!r} is not among these findings. {suggest(name, self._by_name)}"
            )
        return self._by_name[name]

    def __contains__(self, finding: object) -> bool:
        return getattr(finding, "name", finding) in self._by_name

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return "\n".join(f"{finding.name}: {finding.qualified_verdict}" for finding in self)

    def _repr_html_(self) -> str:
        lines = [(each.name, each.qualified_verdict, each.claim) for each in self]
        return card(["Findings"], [], [("Finding", "Verdict", "Claim"), *lines])
