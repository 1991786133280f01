"""The studies on Boolean tasks. An epoch of the paper is 156 steps."""

from dataclasses import replace
from typing import Any

from shortcutlab.findings import calculations, derived, neurons
from shortcutlab.findings.studies import FOURTH_SEED, LATER_SEED, Calculation, SweepStudy, Table

NO_SHORTCUT = "strength 0.5"
MILD_BASELINE = "no shortcut"  # The same task, on the seeds of the mildest strength.
STRENGTHS = (0.7, 0.8, 0.9, 0.95, 0.99)
ONLINE_STRENGTHS, THEORY_STRENGTHS = STRENGTHS[:-1], (0.7, 0.9, 0.95)
PARITY_DEGREES, STAIRCASE_DEGREES = (2, 4, 6, 8), (3, 7, 11)
DECAYS, DEPTHS = (0.00001, 0.0001, 0.001), (2, 3)
GUESSES = {"CE": "loss", "KL": "disagreement", "JTT": "errors", "SPARE": "clusters"}
NO_NOISE = "no noise inputs"
HIGHER_RATE = "Our learning rate is higher than the paper's, which makes the weights noisier."

_SUMMED_RATE = 0.0064  # The paper's rate, if it is on the summed loss of a batch of 64.
_PARITY = "Core parity of 10, spurious parity of 4, 20 inputs"
_STAIRCASE = "Core staircase of 14, spurious staircase of 7"
_HARD = "Staircases of 14 and 10, 10 noise inputs, strength 0.9, 60,000 samples."
_ONLY_ACCURACY = {"probes.include": [], "probes.count": 120, "probes.first": 1000}
_BRIEF = {"probes.count": 25}
_PROBE, _METHOD = "shortcutlab.findings.probes:", "shortcutlab.findings.training:"
_UNTIL_LEARNED = {"method": f"{_METHOD}UntilLearned"}


def decay_name(decay: float) -> str:
    return f"decay {decay:f}".rstrip("0")


def _strengths(strengths: tuple[float, ...] = STRENGTHS) -> dict[str, Table]:
    return {f"strength {each}": {"task.strength": each} for each in (0.5, *strengths)}


def _degrees(function: str, degrees: tuple[int, ...], *, spare_inputs: int) -> dict[str, Table]:
    """Noise inputs make up for the degree, so that the core feature is equally hard to find."""
    return {
        f"degree {each}": {"task.spurious": f"{function}:{each}", "task.noise": spare_inputs - each}
        for each in degrees
    }


def _slowdown(name: str, setup: str, steps: int, quick: int, **rest: Any) -> SweepStudy:
    settings = {**_ONLY_ACCURACY, "training.steps": steps, **rest.pop("settings", {})}
    brief = {**_BRIEF, "training.steps": quick}
    rest.setdefault("seeds", 30)
    return SweepStudy(name=name, setup=setup, settings=settings, quick=brief, **rest)


# One variant is both a degree and a strength. A sweep runs it once.
_STAIRCASES = _degrees("staircase", STAIRCASE_DEGREES, spare_inputs=11)

ONLINE_PARITY = _slowdown(
    "online-parity",
    "Core parity of 10 in 20 inputs, online; spurious degree 4 and strength 0.9 unless varied. A "
    "run ends when the core is learned, or after",
    1_000_000,
    200_000,
    preset="parity",
    settings=_UNTIL_LEARNED,
    variants=_strengths(ONLINE_STRENGTHS),
    cost=(0.4, 0.007),
    usual_steps=170_000,
)
ONLINE_DEGREES = replace(
    ONLINE_PARITY,
    name="online-parity-degrees",
    seeds=100,  # For 80% power, if degree 2 takes 1.2 times as long as degree 8.
    first_seed=LATER_SEED,
    variants=_strengths(()) | _degrees("parity", PARITY_DEGREES, spare_inputs=10),
)
STRONGEST_PARITY = _slowdown(
    "strongest-parity",
    f"{_PARITY}, online, strength 0.99. A run ends at a core correlation of 0.99, or after",
    8_000_000,
    200_000,
    seeds=10,
    preset="parity",
    settings={"method.name": f"{_METHOD}UntilLearned", "method.level": 0.99},
    variants={"strength 0.99": {"task.strength": 0.99}},
    cost=(0.4, 0.007),
    usual_steps=1_000_000,
)
ONLINE_STAIRCASE = _slowdown(
    "online-staircase",
    "Core staircase of 14 in 25 inputs, online, rate 0.01; spurious degree 7 and strength 0.9 "
    "unless varied. A run ends when the core is learned, or after",
    4_000_000,
    100_000,
    seeds=20,
    preset="staircase",
    settings={"task.noise": 4, "training.learning_rate": 0.01, **_UNTIL_LEARNED},
    variants=_strengths(ONLINE_STRENGTHS[1:]) | _STAIRCASES,
    cost=(0.4, 0.007),
    usual_steps=2_000_000,
)
MILD_STAIRCASE = replace(
    ONLINE_STAIRCASE,
    name="mild-staircase",
    setup="The same for strength 0.7 against no shortcut. A run ends when the core is learned, or "
    "after",
    seeds=70,  # For 80% power, if strength 0.7 takes 1.35 times as long.
    first_seed=LATER_SEED,
    variants={MILD_BASELINE: {"task.strength": 0.5}, "strength 0.7": {"task.strength": 0.7}},
    usual_steps=450_000,
)
SMALL_PARITY = _slowdown(
    "small-parity",
    "Core parity of 10 in 20 inputs, 20,000 samples, strength 0.9.",
    200_000,
    75_000,
    seeds=220,
    preset="finite-parity",
    settings={"task.samples": 20_000, "probes.count": 40},
    variants=_strengths(()) | _degrees("parity", (2, 8), spare_inputs=10),
    cost=(0.2, 0.007),
)
FINITE_PARITY = _slowdown(
    "finite-parity",
    f"{_PARITY}, 40,000 samples.",
    200_000,
    75_000,
    seeds=120,  # For 80% power, if strength 0.9 costs 0.02 of the core.
    first_seed=LATER_SEED,
    preset="finite-parity",
    settings={"probes.count": 40},
    variants=_strengths((0.9, 0.99)),
    cost=(0.2, 0.008),
)
FINITE_STAIRCASE = _slowdown(
    "finite-staircase",
    "Core staircase of 14 in 25 inputs, 60,000 samples; spurious degree 7 and strength 0.9 unless "
    "varied.",
    250_000,
    75_000,
    preset="staircase",
    settings={"task.noise": 4, "task.samples": 60_000, "probes.count": 40},
    variants=_strengths() | _STAIRCASES,
    cost=(0.2, 0.009),
)

_WITH_WEIGHTS = {"probes.include": ["decoding", "neurons", f"{_PROBE}head_weights"]}
PARITY = SweepStudy(
    name="parity",
    preset="parity",
    setup=f"{_PARITY}, online, strength 0.9.",
    seeds=60,
    first_seed=LATER_SEED,
    settings={"training.steps": 500_000, "probes.count": 50, **_WITH_WEIGHTS},
    quick={"training.steps": 250_000, **_BRIEF},
    variants={"parity": {}},
    derived=[neurons.subnetworks, neurons.dead_neurons, derived.head_reliance],
    cost=(4.5, 0.007),
)
SLOW_PARITY = replace(
    PARITY,
    name="slow-parity",
    setup=f"{_PARITY}, online, strength 0.9, rate {_SUMMED_RATE}.",
    seeds=40,
    first_seed=FOURTH_SEED,
    settings={
        **PARITY.settings,
        "training.steps": 1_500_000,  # About three times what the core takes.
        "training.learning_rate": _SUMMED_RATE,
    },
    quick={"training.steps": 700_000, **_BRIEF},
    derived=[neurons.spurious_totals],
    cost=(0.5, 0.007),
)
WEAK_PARITY = replace(
    SLOW_PARITY,
    name="weak-parity",
    setup="The same at strength 0.6.",
    variants={"parity at strength 0.6": {"task.strength": 0.6}},
)
STAIRCASE = SweepStudy(
    name="staircase",
    preset="staircase",
    setup=f"{_STAIRCASE}, online, strength 0.9, rate 0.02.",
    seeds=12,
    first_seed=LATER_SEED,
    settings={"training.steps": 1_000_000, "training.learning_rate": 0.02, "probes.count": 50},
    quick={"training.steps": 250_000, **_BRIEF},
    variants={"staircase": {}},
    derived=[neurons.subnetworks, derived.head_reliance, derived.terms],
    cost=(5.0, 0.007),
)
MARGINS = SweepStudy(
    name="margins",
    preset="parity",
    setup=f"{_PARITY}, online.",
    seeds=40,
    settings={
        "training.steps": 500_000,
        "probes.include": [f"{_PROBE}TwoParities"],
        "probes.count": 60,
        "probes.first": 1000,
    },
    quick={"training.steps": 150_000, **_BRIEF},
    variants=_strengths(THEORY_STRENGTHS)
    | {NO_SHORTCUT: {"task.strength": 0.5, "probes.include": []}},
    cost=(1.5, 0.007),
)
PLATEAU = replace(
    MARGINS,
    name="plateau",
    setup=f"{_PARITY}, online, rate 0.005.",
    first_seed=LATER_SEED,
    settings={
        "training.steps": 120_000,
        "training.learning_rate": 0.005,  # SGD's noise keeps the output from the lemma's.
        "probes.include": [f"{_PROBE}TwoParities"],
        "probes.count": 30,
        "probes.spacing": "even",
    },
    quick={"probes.count": 10},
    variants={f"strength {each}": {"task.strength": each} for each in THEORY_STRENGTHS},
)


def _decay(preset: str, setup: str, quick: int, seeds: int) -> SweepStudy:
    return SweepStudy(
        name=f"{preset}-decay",
        preset=preset,
        setup=f"{setup}, online, strength 0.9.",
        seeds=seeds,
        settings={"training.steps": 500_000, "probes.include": ["decoding"]},
        quick={"training.steps": quick, "probes.count": 15},
        variants={decay_name(each): {"training.weight_decay": each} for each in DECAYS},
        cost=(0.5, 0.007),
    )


def _depth(preset: str, setup: str, **rest: Any) -> SweepStudy:
    return SweepStudy(
        name=f"deep-{preset}",
        preset=preset,
        setup=f"{setup}, online, strength 0.9; 2 or 3 hidden layers of 100.",
        seeds=8,
        settings={"training.steps": 100_000, "probes.include": ["decoding"]}
        | rest.pop("settings", {}),
        quick={"training.steps": 6000, "probes.count": 15},
        variants={f"depth {each}": {"model.depth": each} for each in DEPTHS},
        cost=(0.5, 0.08),
        **rest,
    )


PARITY_DECAY = _decay("parity", _PARITY, 150_000, seeds=40)
STAIRCASE_DECAY = _decay("staircase", _STAIRCASE, 30_000, seeds=5)
DEEP_PARITY = _depth("parity", _PARITY)
DEEP_STAIRCASE = _depth(
    "staircase",
    "Core staircase of 14, spurious staircase of 10",
    settings={"task.spurious": "staircase:10"},
)
DEEPEST_STAIRCASE = replace(
    DEEP_STAIRCASE,
    name="deepest-staircase",
    setup="Core staircase of 14, spurious staircase of 10, online, strength 0.9; 3 hidden layers "
    "of 100.",
    seeds=72,  # For 80% power, if the least focus is 1.6 with a standard deviation of 0.3.
    first_seed=LATER_SEED,
    settings={**DEEP_STAIRCASE.settings, "probes.include": [f"{_PROBE}last_hidden_weights"]},
    variants={f"depth {max(DEPTHS)}": {"model.depth": max(DEPTHS)}},
    derived=[neurons.deep_subnetworks],
)

_RANKINGS = ["minority", f"{_PROBE}TrainingLogits"]
PARITY_MINORITY = SweepStudy(
    name="parity-minority",
    preset="finite-parity",
    setup=f"{_PARITY}, strength 0.9, 40,000 samples.",
    seeds=10,
    settings={"probes.include": _RANKINGS, "probes.count": 30},
    quick={"training.steps": 50_000, "probes.count": 10},
    variants={"finite parity": {}},
    derived=[derived.disagreement],
    cost=(2.0, 0.007),
)
HARD_STAIRCASE = SweepStudy(
    name="hard-staircase",
    preset="hard-staircase",
    setup=_HARD,
    seeds=20,
    settings={"probes.include": _RANKINGS, "probes.count": 25},
    quick={"training.steps": 150_000, "probes.count": 10},
    variants={"erm": {}},
    derived=[derived.retrained_cores, derived.disagreement],
    cost=(2.0, 0.008),
)
NOISELESS_STAIRCASE = replace(
    HARD_STAIRCASE,
    name="hard-staircase-noiseless",
    setup="The same with no noise inputs.",
    seeds=8,
    variants={NO_NOISE: {"task.noise": 0}},
    derived=[derived.disagreement],
)
CLEAN_STAIRCASE = replace(
    HARD_STAIRCASE,
    name="hard-staircase-clean",
    setup="The same at strength 0.5.",
    seeds=5,
    settings={"probes.include": [], "probes.count": 10},
    variants=_strengths(()),
    derived=[],
    cost=(0.2, 0.008),
)
HARD_STAIRCASE_METHODS = SweepStudy(
    name="hard-staircase-methods",
    preset="hard-staircase",
    setup="Each method guesses at its best step of a first training, which has a third of the "
    "steps, and trains a new network with the guess upsampled.",
    seeds=HARD_STAIRCASE.seeds,
    settings={
        "training.steps": 562_500,
        "probes.include": [],
        "probes.count": 10,
        "method.name": f"{_METHOD}BestGuess",
    },
    quick={"training.steps": 150_000},
    variants={name: {"method.guess": guess} for name, guess in GUESSES.items()},
    cost=(1.5, 0.009),
)

GRADIENT_GAPS = Calculation(
    name="gradient-gaps",
    setup="The trainer's first step on a neuron whose weights are all 1, over 8 million samples: "
    "spurious parity of 4, one noise input, strength 0.9.",
    seeds=20,
    function=calculations.gradient_gaps,
    cost=2.0,
)
LAYERWISE = Calculation(
    name="layerwise",
    setup="Layer-wise training at strength 0.9, with a core parity of 10, or of 20 in 33 inputs. "
    "For degree s in n inputs, the first step has n^(s + 1) samples and there are 2^(s + 3) "
    "neurons.",
    seeds=10,
    function=calculations.layerwise,
    cost=2.0,
)
DEAD_NEURONS = Calculation(
    name="dead-neurons",
    setup="The exact gradient on 200 random neurons with no bias, for parities of 4 and 2 at "
    "strength 0.9, under Assumption 1.",
    seeds=10,
    first_seed=LATER_SEED,
    function=calculations.dead_neurons,
    cost=0.1,
)
OPTIMAL_MARGINS = Calculation(
    name="optimal-margins",
    setup="The paper's loss of two margins, minimised over the spurious one by a root-finder.",
    seeds=1,
    function=calculations.optimal_margins,
    cost=0.1,
)
PERCEPTRON = Calculation(
    name="perceptron",
    setup="A tanh neuron's gradient flow on 20,000 points of two rectangles, or of their clone.",
    seeds=10,
    function=calculations.perceptron_angles,
    cost=1.0,
)
