"""For every claim, made-up curves on which it is true, and others on which each rule is false."""

import numpy as np
import pandas as pd
from findings import primer_worlds

from shortcutlab import theory
from shortcutlab.findings.curves import VariantCurves
from shortcutlab.findings.neurons import COMPARISONS

STEPS = [0, 100, 1000, 10_000, 20_000, 40_000, 100_000]
SEEDS = 6
_SHORT = {
    "core": "core_correlation",
    "spurious": "spurious_correlation",
    "balanced": "balanced_core",
}


def arm(**metrics):
    """A metric is a number, or a list over `STEPS` whose last value goes on. Seeds differ a bit."""
    rng = np.random.default_rng(len(str(metrics)))
    rows = pd.MultiIndex.from_product([range(SEEDS), STEPS], names=["seed", "step"]).to_frame()
    for name, values in metrics.items():
        values = np.atleast_1d(values)
        curve = np.pad(values, (0, len(STEPS) - len(values)), mode="edge")
        rows[_SHORT.get(name, name)] = np.outer(rng.normal(1, 0.002, SEEDS), curve).ravel()
    return VariantCurves(rows.reset_index(drop=True))


def alike(names, **metrics):
    return {name: arm(**metrics) for name in names}


def finals(values):
    return {
        name: arm(core=[0, value], worst_group_accuracy=value) for name, value in values.items()
    }


def arrivals(positions):
    """Variants whose core correlation jumps to 1 at these positions in `STEPS`."""
    return {name: arm(core=[0] * position + [1]) for name, position in positions.items()}


IN_TURN = {"spurious": [0, 1, 1, 0.1], "core": [0, 0, 0, 1], "balanced": [0, 0, 0, 1]}
IN_TURN |= {"decoded_spurious": [0, 1], "decoded_core": [0, 0.5, 0.5, 1.2]}
TOGETHER = {"spurious": [0, 0.5, 0.1], "core": [0, 0.5, 0.6], "balanced": [0, 0.5, 0.6]}
TOGETHER |= {"decoded_spurious": [0, 1, 0.2], "decoded_core": [0, 0.3]}
DECAYS = ["decay 0.00001", "decay 0.0001", "decay 0.001"]
SIDES = ("core", "spurious")
DEPTHS = ["depth 2", "depth 3"]


def shortcut_first(*names):
    return lambda true: alike(names, **IN_TURN if true else TOGETHER)


def side_by_side(*names):
    def world(true):
        order = range(1, 5) if true else range(4, 0, -1)
        terms = {
            f"{side}_term_{degree}": [0] * late + [1]
            for degree, late in enumerate(order, start=1)
            for side in SIDES
        }
        curves = TOGETHER if true else IN_TURN
        return alike(names, **curves | {"decoded_core": [0.2, 0.5 if true else 0.2, 1]}, **terms)

    return world


def ranked(*names):
    """The final core correlation falls along ``names``, or else rises."""
    return lambda true: finals(
        dict(zip(names[:: 1 if true else -1], np.linspace(0.9, 0.1, len(names)), strict=True))
    )


def slower(*names):
    """The core feature arrives later along ``names``, or else sooner."""
    return lambda true: arrivals(
        {name: n + 1 for n, name in enumerate(names[:: 1 if true else -1])}
    )


STRENGTHS = [f"strength {each}" for each in (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)]
PARITY_DEGREES = ["strength 0.5", "degree 8", "degree 6", "degree 4", "degree 2"]
STAIRCASE_DEGREES = ["strength 0.5", "degree 11", "degree 7", "degree 3"]


def sudden(true):
    return arrivals(
        dict(zip(STRENGTHS, [3, 3, 3, 4, 6, 6] if true else [3, 5, 5, 5, 5, 5], strict=True))
    )


def however_sorted(**metrics):
    return {name + suffix: value for name, value in metrics.items() for suffix in COMPARISONS}


def split(name):
    def world(true):
        count, focus, stays = (30, 3, 0.95) if true else (1, 1.3, 0.4)
        groups = {f"{side}_count": count for side in SIDES} | {f"{s}_focus": focus for s in SIDES}
        shares = {"stayed_spurious": [0, stays, 1], "core_spiked": [0, 1 - stays, 0]}
        shares["core_once_spurious"] = shares["core_spiked"]
        return {name: arm(core=1, spurious=[0, 1, 0.1], **however_sorted(**groups, **shares))}

    return world


def deep_split(true):
    values = {"focus": 3 if true else 1.1, "chance": 1.2}
    sizes = {f"layer{n}_{s}_{kind}": values[kind] for n in (2, 3) for s in SIDES for kind in values}
    return {"depth 3": arm(core=1, **however_sorted(**sizes))}


def memory(*, strong_keeps, weak_keeps):
    def one(keeps):
        trace = [0, 1, 1, 0.98 if keeps else 0.3]
        totals = however_sorted(hidden_total=trace, head_total=trace)
        return arm(**IN_TURN | {"decoded_spurious": trace}, **totals)

    return {"parity": one(strong_keeps), "parity at strength 0.6": one(weak_keeps)}


def forgetting(true):
    arms = memory(strong_keeps=true, weak_keeps=not true)
    if not true:
        arms["parity at strength 0.6"].rows["decoded_spurious"] = 1.0
    return arms


def shrinks(name):
    def world(true):
        refits = {
            f"reliance_{rows}{rule}": 0.1 if true else 0.9
            for rows in ("skewed", "balanced")
            for rule in ("", "_by_class")
        }
        cores = {f"core_{head}": 0.9 for head in ("trained", "skewed", "balanced")}
        return {name: arm(reliance_trained=0.6, **refits, **cores)}

    return world


def early_gain(true):
    core = np.array([0, 0.25, 0.35, 0.6, 0.7, 0.9])
    gain = [0, 0.3, 0.3, 0.1, 0.1, 0] if true else [0, -0.2, -0.2, -0.1, -0.1, 0]
    return alike(["parity", "staircase"], balanced=core, decoded_core=core + gain)


def balance(true):
    cores = [0.5, 0.58, 0.62, 0.63, 0.64] if true else [0.3, 0.3, 0.3, 0.35, 0.4]
    names = (f"retrained_at_{strength}" for strength in (0.9, 0.8, 0.7, 0.6, 0.5))
    return {"erm": arm(core=0.5, **dict(zip(names, cores, strict=True)))}


def minority(*names, found):
    def world(true):
        scores = [0.1, 0.95 if found == true else 0.3, 0.1]
        guesses = ("errors", "clusters", "loss", "disagreement")
        kinds = ("jaccard", "containment")
        return alike(names, **{f"{g}_{kind}": scores for g in guesses for kind in kinds})

    return world


def table_6(true):
    guesses = dict.fromkeys(["CE", "KL", "JTT", "SPARE"], -0.1 if true else 0.7)
    erm = arm(core=0.5, **{"retrained_at_0.5": 0.6 if true else 0.4})
    return finals({"strength 0.5": 0.8, **guesses}) | {"erm": erm}


def gaps(*, spurious=0.02, growth=1):
    def one(step):
        predicted = {"predicted_core_gap": 0.01, "predicted_spurious_gap": spurious}
        ratios = {f"ratio_in_{inputs}": growth**step for inputs in (21, 101, 1001)}
        return arm(core_gap=0.01, spurious_gap=spurious, **predicted, **ratios)

    return {f"degree {degree}": one(step) for step, degree in enumerate((6, 8, 10, 12))}


def layerwise(true):
    sizes = [f"degree {s} in {n} inputs" for s, n in ((2, 15), (2, 33), (4, 15))]
    found = 1 if true else 0.3
    return alike(sizes, spurious=found, spurious_margin=2.2 * found, blind_correlation=0)


def dead_neurons(true):
    moved = 0 if true else 0.3
    return {
        "random neurons": arm(corrected=moved, printed=moved, others=0.9),
        "parity": arm(dead_neurons=3, core_growth=0.6),
    }


def margin_curves(true):
    sign, strengths = 1 if true else -1, (0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    return {
        f"strength {s}": arm(
            spurious_margin=[2 * sign * s, sign * s], slow_down=[0, sign], far_margin=1 - true
        )
        for s in strengths
    }


def margins(true):
    """Networks that follow the theory, or that miss it by half and then slow down more."""
    core = [0, 0, 0, 0, 2.9, 3.1, 8]
    arms = {}
    for strength in (0.5, 0.7, 0.9, 0.95):
        error = 1 if true or strength == 0.5 else 0.5
        at = [{"strength": strength, "core_margin": margin} for margin in core]
        best = np.array([theory.optimal_spurious_margin(**each) for each in at])
        slow = np.array([theory.slow_down(**each) for each in at])
        late = np.where(np.array(core) > 0, error**3, 1)
        arms[f"strength {strength}"] = arm(
            core_margin=core,
            spurious_margin=error * best,
            best_shift=(1 - error) * best * (np.array(core) > 0),
            core_gradient=error * late * slow / (1 + np.exp([0, 0, 0, 0, 1, 1, 1])),
            gradient_overlap=error * slow,
            plain_gradient=1,
            remainder=core,
        )
    return arms


def perceptron(true):
    start, real, clone = (60, 0.5, 6) if true else (40, 6, 0.5)
    fixed = {"naive": 60, "discriminant": 6}
    return {
        "rectangles": arm(angle=[start, real], order_0=start, order_1=clone, **fixed),
        "Gaussian clone": arm(angle=[start, clone], **fixed),
    }


WORLDS = {
    "dynamics-parity": shortcut_first("parity"),
    "dynamics-staircase": side_by_side("staircase"),
    "dynamics-staircase-terms": side_by_side("staircase"),
    "dynamics-decay-parity": shortcut_first(*DECAYS),
    "dynamics-decay-staircase": side_by_side(*DECAYS),
    "dynamics-deep-parity": shortcut_first(*DEPTHS),
    "dynamics-deep-staircase": side_by_side(*DEPTHS),
    "slowdown-degree-parity": slower(*PARITY_DEGREES),
    "slowdown-degree-staircase": slower(*STAIRCASE_DEGREES),
    "slowdown-degree-finite-parity": ranked(*PARITY_DEGREES),
    "slowdown-degree-finite-staircase": ranked(*STAIRCASE_DEGREES),
    "slowdown-strength-parity": sudden,
    "slowdown-strength-staircase": lambda true: {
        **sudden(true),
        "no shortcut": sudden(true)["strength 0.5"],
    },
    "slowdown-strongest": lambda true: finals({"strength 0.99": 0.99 if true else 0.5}),
    "slowdown-strength-finite-parity": ranked(*STRENGTHS),
    "slowdown-strength-finite-staircase": ranked(*STRENGTHS),
    "subnetworks-parity": split("parity"),
    "subnetworks-staircase": split("staircase"),
    "subnetworks-deep": deep_split,
    "retention-strong": lambda true: memory(strong_keeps=true, weak_keeps=False),
    "retention-weak": forgetting,
    "retraining-weights-parity": shrinks("parity"),
    "retraining-weights-staircase": shrinks("staircase"),
    "retraining-early": early_gain,
    "retraining-balance": balance,
    "inference-parity": minority("finite parity", found=True),
    "inference-hard-staircase": minority("erm", "no noise inputs", found=False),
    "methods-hard-staircase": table_6,
    "gradient-gap": lambda true: gaps(spurious=0.02 if true else 0.005),
    "gradient-gap-growth": lambda true: gaps(growth=11 if true else 1.3),
    "layerwise": layerwise,
    "dead-neurons": dead_neurons,
    "dead-neurons-corrected": dead_neurons,
    "margin-curves": margin_curves,
    "margin-limit": margin_curves,
    "gradient-plateau": margins,
    "gradient-late": margins,
    "margin-plateau": margins,
    "margin-late": margins,
    **primer_worlds.WORLDS,
    "perceptron": perceptron,
}
