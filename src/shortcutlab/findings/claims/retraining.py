"""R4: retraining the last layer works by shrinking the spurious subnetwork's weights."""

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.derived import RETRAINING_STRENGTHS
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import BALANCED_CORE, CORE, DECODED_CORE, final, final_change
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import Check, Claim, Measure, mean
from shortcutlab.findings.studies import Study

_TASKS = ("parity", "staircase")
_HEADS = {"trained": "as trained", "skewed": "refit, skewed", "balanced": "refit, balanced"}


def _shrinks(task: str, study: Study, *printed: tuple[float, float]) -> Claim:
    """``printed`` has Table 5's mean weights on core and on spurious neurons, for each head."""
    paper = [spurious / (core + spurious) for core, spurious in printed]
    return Claim(
        name=f"retraining-weights-{task}",
        source="R4, Table 5",
        text=f"On a {task} task a retrained head leans less on the spurious neurons, even if its "
        "rows are as skewed as in training.",
        studies=[study],
        checks=[
            Check(
                "Spurious neurons' share of the two mean head weights, as trained",
                final(task, "reliance_trained"),
                paper=f"{paper[0]:.2f}",
            ),
            *(
                Check(
                    f"Fall in the spurious neurons' share on refitting to {rows} rows, C = 0.01",
                    final_change(task, "reliance_trained", f"reliance_{rows}"),
                    above=0,
                    paper=f"{paper[0] - after:.2f}",
                )
                for rows, after in zip(("skewed", "balanced"), paper[1:], strict=True)
            ),
            # Chosen after seeing the result, so it may not decide the claim.
            Check(
                "The same on skewed rows with a light penalty, C = 1",
                final_change(task, "reliance_trained", "reliance_lightly"),
            ),
        ],
        panels=lambda evidence: [
            panels.columns(
                "Spurious neurons' share of the two mean head weights",
                "Share",
                {label: evidence[task].final(f"reliance_{head}") for head, label in _HEADS.items()},
                paper,
            )
        ],
    )


def _early_gain(task: str) -> Measure:
    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[task]
        halfway = runs.first_step(BALANCED_CORE, runs.final(BALANCED_CORE) / 2)
        early = runs.at(DECODED_CORE, halfway) - runs.at(BALANCED_CORE, halfway)
        return mean(early - (runs.final(DECODED_CORE) - runs.final(BALANCED_CORE)))

    return measure


def _gain_panels(evidence: Evidence) -> list[Panel]:
    gains = (
        evidence[task].curve(DECODED_CORE) - evidence[task].curve(BALANCED_CORE) for task in _TASKS
    )
    lines = [panels.line(gain, label=_TASKS[n], tone=n) for n, gain in enumerate(gains)]
    return [panels.through_training("Gain from retraining", "Decoded core minus core", lines)]


def _diminishing(evidence: Evidence) -> Estimate:
    skewed, between, even = (evidence["erm"].final(f"retrained_at_{s}") for s in (0.9, 0.7, 0.5))
    return mean((between - skewed) - (even - between))


def _balance_panels(evidence: Evidence) -> list[Panel]:
    cores = {
        f"strength {s}": evidence["erm"].final(f"retrained_at_{s}") for s in RETRAINING_STRENGTHS
    }
    gains = {name: core - evidence["erm"].final(CORE) for name, core in cores.items()}
    paper = [None] * (len(gains) - 1) + [0.06]
    return [panels.columns("Gain from retraining on rows of each strength", "Core", gains, paper)]


CLAIMS = [
    _shrinks("parity", boolean.PARITY, (1.53, 0.97), (0.57, 0.16), (0.57, 0.01)),
    _shrinks("staircase", boolean.STAIRCASE, (1.38, 0.77), (0.17, 0.08), (0.17, 0.01)),
    Claim(
        name="retraining-early",
        source="R4, Figure 2",
        text="Retraining gains most while the core feature is only partly learned.",
        studies=[boolean.PARITY, boolean.STAIRCASE],
        checks=[
            Check(f"Gain with the core half learned minus final gain, {t}", _early_gain(t), above=0)
            for t in _TASKS
        ],
        panels=_gain_panels,
    ),
    Claim(
        name="retraining-balance",
        source="R4, Figure 24",
        text="Retraining on more balanced rows helps, and the first minority rows help most.",
        studies=[boolean.HARD_STAIRCASE],
        checks=[
            Check(
                "Core gained by retraining at strength 0.5",
                final_change("erm", "retrained_at_0.5", CORE),
                above=0,
                paper="0.06",
            ),
            Check(
                "Gain from strength 0.9 to 0.7, minus that from 0.7 to 0.5", _diminishing, above=0
            ),
        ],
        panels=_balance_panels,
    ),
]
