"""R4: retraining the last layer works by shrinking the spurious subnetwork's weights."""

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.derived import RETRAINING_STRENGTHS
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import BALANCED_CORE, CORE, DECODED_CORE, final, final_change
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import NEGLIGIBLE, Check, Claim, Measure, mean
from shortcutlab.findings.studies import Study

_TASKS = ("parity", "staircase")
_HEADS = {"trained": "as trained", "skewed": "refit, skewed", "balanced": "refit, balanced"}


def _refit(task: str, rows: str, printed: float) -> list[Check]:
    def fall(suffix: str) -> Measure:
        return final_change(task, "reliance_trained", f"reliance_{rows}{suffix}")

    return [
        Check(
            f"Fall in that share on refitting to {rows} rows, C chosen by worst-group accuracy",
            fall(""),
            above=0,
            paper=f"{printed:.2f}",
            alternatives={"C chosen by worst-class accuracy": fall("_by_class")},
        ),
        Check(
            f"Core gained by the refit to {rows} rows",
            final_change(task, f"core_{rows}", "core_trained"),
            above=-NEGLIGIBLE,
            premise=True,
        ),
    ]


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
                check
                for rows, after in zip(("skewed", "balanced"), paper[1:], strict=True)
                for check in _refit(task, rows, paper[0] - after)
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
        departure="The paper gives neither its penalty nor the step at which it refits.",
        would_decide="the paper's penalty, and the step at which it refits",
    )


def _gain(evidence: Evidence, task: str, core: float) -> BySeed:
    """The decoded core's lead when the group-balanced core first reaches ``core``."""
    return evidence[task].when(DECODED_CORE, BALANCED_CORE, core) - core


def _earlier_gain(task: str, early: float, late: float) -> Measure:
    """``late`` leaves room for a gain as large as the early one, so no ceiling decides this."""
    return lambda evidence: mean(_gain(evidence, task, early) - _gain(evidence, task, late))


def _late_gain(task: str) -> Measure:
    return lambda evidence: mean(_gain(evidence, task, 0.6))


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
        text="Retraining helps while the core feature is being learned, and most early on.",
        studies=[boolean.PARITY, boolean.STAIRCASE],
        checks=[
            check
            for task in _TASKS
            for check in (
                Check(
                    f"Gain at a core of 0.25 minus gain at 0.6, {task}",
                    _earlier_gain(task, 0.25, 0.6),
                    above=0,
                    alternatives={"at 0.35 and 0.7": _earlier_gain(task, 0.35, 0.7)},
                ),
                Check(f"Gain at a core of 0.6, {task}", _late_gain(task), above=0),
            )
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
