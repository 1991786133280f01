"""Plan some findings, run the studies that they need, and judge each claim."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shortcutlab.findings.claims import TOPIC_OF
from shortcutlab.findings.curves import curves_by_variant
from shortcutlab.findings.options import ReproduceOptions, Unavailable
from shortcutlab.findings.results import Finding
from shortcutlab.findings.rules import Claim
from shortcutlab.findings.store import STUDIES
from shortcutlab.findings.studies import Outcome, Study, Work
from shortcutlab.findings.verdicts import judged
from shortcutlab.sweeps.workers import ExecutorConfig, SharedExecutor

log = logging.getLogger(__name__)


def stated(claim: Claim) -> dict[str, Any]:
    """Return the fields of a finding that depend on the claim alone."""
    topic = TOPIC_OF[claim.name]
    return {
        "name": claim.name,
        "topic": topic,
        "claim": claim.text,
        "source": f"{'Aswani' if topic == 'primer' else 'Qiu et al.'}, {claim.source}",
        "rules": [f"{check.quantity}: {check.rule}" for check in claim.checks if check.rule],
        "observation": claim.observation,
    }


class Reproducer:
    """Some claims with the options of `reproduce`. Bad input is refused before anything is written.

    Attributes:
        obstacles: For each claim that cannot run, by name, the reason.
    """

    def __init__(self, claims: Sequence[Claim], options: ReproduceOptions) -> None:
        self.claims, self._options = claims, options
        self._prepared: dict[Study, Work | str] = {}
        self._stand_ins: set[Study] = set()
        self.obstacles = {c.name: why for c in claims if (why := self._obstacle(c))}
        needed = (s for claim in claims if claim.name not in self.obstacles for s in claim.studies)
        self._works = {s: work for s in needed if isinstance(work := self._prepared[s], Work)}

    def planned(self) -> list[Finding]:
        """Return the findings as they stand before anything has run."""
        return [Finding(**{"verdict": "not run", **self._unmeasured(c)}) for c in self.claims]

    def _unmeasured(self, claim: Claim) -> dict[str, Any]:
        """Return the fields of a finding that are known before it runs."""
        facts = stated(claim)
        if claim.name in self.obstacles:
            return {**facts, "verdict": "not run", "reason": self.obstacles[claim.name]}
        return {
            **facts,
            "setup": [self._works[study].setup for study in claim.studies],
            "quick": self._options.quick,
            "stand_in": not self._stand_ins.isdisjoint(claim.studies),
        }

    def estimate(self, directory: Path | None, workers: int) -> tuple[int, float]:
        """Return how many runs ``directory`` lacks, and about how many seconds they take."""
        runs, seconds = 0, 0.0
        for work in self._works.values():
            left = work.runs - (work.kept(directory / STUDIES) if directory else 0)
            runs += left
            seconds += work.seconds * (-(-left // workers) if work.is_parallel else left)
        return runs, seconds

    def findings(
        self, directory: Path, workers: ExecutorConfig, *, overwrite: bool
    ) -> Generator[Finding]:
        """Yield each claim's finding as soon as its studies have ended."""
        outcomes: dict[Study, Outcome] = {}
        with SharedExecutor(workers) as shared:
            for claim in self.claims:
                if claim.name in self.obstacles:
                    yield Finding(**self._unmeasured(claim))
                    continue
                for study in (each for each in claim.studies if each not in outcomes):
                    work = self._works[study]
                    log.info(
                        "  Study %d of %d, %s", len(outcomes) + 1, len(self._works), study.name
                    )
                    outcomes[study] = work.run(directory / STUDIES, shared, overwrite)
                yield self._judged(claim, [outcomes[study] for study in claim.studies])

    def _obstacle(self, claim: Claim) -> str | None:
        for study in claim.studies:
            if study not in self._prepared:
                self._prepared[study] = self._prepare(study)
        found = (self._prepared[study] for study in claim.studies)
        return next((why for why in found if isinstance(why, str)), None)

    def _prepare(self, study: Study) -> Work | str:
        if self._options.wants_paper_size:
            study = study.paper_size or study
        try:
            return study.prepare(self._options)
        except Unavailable as lack:
            if study.stand_in is None:
                return str(lack)
            self._stand_ins.add(study)
            return self._prepare(study.stand_in)

    def _judged(self, claim: Claim, outcomes: Sequence[Outcome]) -> Finding:
        works = [self._works[study] for study in claim.studies]
        facts: dict[str, Any] = self._unmeasured(claim) | {
            "studies": [f"{STUDIES}/{each.folder}" for each in outcomes if each.folder],
            "tasks": {name: task for each in outcomes for name, task in each.tasks.items()},
        }
        # The runs that survive are no fair sample, so a failure leaves the claim undecided.
        if failures := [failure for each in outcomes for failure in each.failures]:
            runs = sum(work.runs for work in works)
            reason = f"{len(failures):,} of its {runs:,} runs failed. {failures[0]}"
            is_empty = any(each.curves.empty for each in outcomes)
            return Finding(
                **facts, verdict="not run" if is_empty else "inconclusive", reason=reason
            )
        evidence = {
            name: runs for each in outcomes for name, runs in curves_by_variant(each.curves).items()
        }
        measured = [check.apply(evidence) for check in claim.checks]
        panels = claim.panels(evidence)
        if self._options.wants_paper_size and all(study.paper_size for study in claim.studies):
            claim = replace(claim, departure=None, would_decide=None)
        return judged(claim, Finding(**facts, verdict="not run", measured=measured, panels=panels))
