"""Which neurons serve which feature (Qiu et al., finding R2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.probes.figures import Drawing, Recording, legend_above, run_axis, shown_steps
from shortcutlab.probes.setup import ProbeKind, Setup
from shortcutlab.reports import style
from shortcutlab.reports.style import new_figure
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks import Examples
from shortcutlab.tasks.base import CORE, NOISE, SPURIOUS

UNDECIDED = NOISE
LEAD = 1.5
_MAX_STORED_WEIGHTS = 5_000_000
_BLOCK_COLOURS = np.array([style.CORE, style.SPURIOUS, style.NOISE])
_MAX_NEURONS = 300
_MAX_LAYERS = 6


def block_weights(weights: Floats, blocks: Codes) -> Floats:
    """Return each neuron's mean absolute weight on core, spurious and other inputs: (units, 3)."""
    members = np.eye(3, dtype=np.float32)[blocks]
    return np.asarray(np.abs(weights) @ (members / np.maximum(members.sum(axis=0), 1)))


def subnetworks(sizes: Floats) -> NDArray[np.int8]:
    """Call a neuron core or spurious if that column of ``sizes`` is `LEAD` times any other.

    Without the lead, every neuron of an untrained network would belong to one side by chance.
    """
    ordered = np.sort(sizes, axis=1)
    decided = ordered[:, -1] > LEAD * ordered[:, -2]
    return np.where(decided, sizes.argmax(axis=1), UNDECIDED).astype(np.int8)


@dataclass(frozen=True, eq=False)
class WeightProbe:
    """Splits an MLP into a core and a spurious subnetwork, layer by layer.

    The first layer is judged by its weights on ``input_blocks``. Each later one is judged by its
    weights on the core, spurious and undecided neurons of the layer before. With ``each_input``,
    the first layer's whole matrix is reported too.
    """

    input_blocks: Codes
    each_input: bool = False

    def __call__(self, network: Network) -> Reading:
        layers = network.hidden_weights()
        reading: dict[str, Any] = {"input_weights": layers[0]} if self.each_input else {}
        blocks = self.input_blocks
        for number, weights in enumerate(layers, start=1):
            sizes = block_weights(weights, blocks)
            blocks = subnetworks(sizes)
            reading |= {f"layer{number}_weights": sizes, f"layer{number}_subnetwork": blocks}
        head = network.head().weight
        pull = np.ptp(head, axis=0)  # Adding the same to every class's weight changes nothing.
        for name, block in (("core", CORE), ("spurious", SPURIOUS)):
            members = pull[blocks == block]
            reading[f"{name}_head_weight"] = float(members.mean()) if len(members) else 0.0
        return {**_counts(blocks), **reading}


@dataclass(frozen=True, eq=False)
class ResponseProbe:
    """Splits the embedding's units by what they respond to, for networks of any shape.

    On the group-balanced ``rows``, a unit's response to a feature is the standard deviation of its
    mean over that feature's values. The third column is the spread that neither explains.
    """

    examples: Examples
    rows: Codes

    def __call__(self, network: Network) -> Reading:
        embeddings = network.outputs(self.examples.x).embeddings[self.rows].astype(np.float64)
        effects = [
            np.var([embeddings[codes == code].mean(axis=0) for code in np.unique(codes)], axis=0)
            for codes in (self.examples.y[self.rows], self.examples.attribute[self.rows])
        ]
        rest = np.maximum(embeddings.var(axis=0) - sum(effects), 0)
        sizes = np.sqrt(np.stack([*effects, rest], axis=1)).astype(np.float32)
        # A response must stand out of sampling noise, not out of the whole unexplained spread.
        floor = np.array([1, 1, 2 / np.sqrt(len(self.rows))])
        blocks = subnetworks(sizes * floor)
        return {**_counts(blocks), "unit_responses": sizes, "unit_subnetwork": blocks}


def _counts(blocks: NDArray[Any]) -> dict[str, int]:
    return {
        "core_neurons": int((blocks == CORE).sum()),
        "spurious_neurons": int((blocks == SPURIOUS).sum()),
    }


def neurons(run: Recording) -> Drawing | None:
    """Draw every neuron's path in the plane of core against spurious, a panel for each layer."""
    layers = _layers(run)
    if not layers:
        return None
    from matplotlib.collections import LineCollection

    columns = 2 if len(layers) in (1, 3) else 3
    rows = -(-(len(layers) + 1) // columns)
    figure = new_figure(height=rows * (2.9 if columns == 2 else 2.3))
    what = "Response to {}" if "unit_responses" in run.traces else "Mean |weight| on {}"
    for position, (title, sizes, sides) in enumerate(layers, start=1):
        axes = figure.add_subplot(rows, columns, position)
        some = slice(None, None, -(-sizes.shape[1] // _MAX_NEURONS))
        paths, colours = sizes[:, some, :2].transpose(1, 0, 2), _BLOCK_COLOURS[sides[-1, some]]
        axes.add_collection(LineCollection(list(paths), colors=colours, linewidths=0.6, alpha=0.45))
        axes.scatter(paths[:, -1, 0], paths[:, -1, 1], c=colours, s=7, zorder=3, linewidths=0)
        axes.set(title=title, xlabel=what.format("core"), ylabel=what.format("spurious"))
    axes = figure.add_subplot(rows, columns, len(layers) + 1)
    steps, shown = shown_steps(run)
    for block, name in enumerate(("Core", "Spurious", "Undecided")):
        counts = (layers[-1][2][shown] == block).sum(axis=1)
        axes.plot(steps, counts, color=_BLOCK_COLOURS[block], label=name)
    axes.set_ylabel("Neurons of the last hidden layer")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend_above(axes, columns=3 if columns == 2 else 2)
    run_axis(axes, run)
    return Drawing(figure, "Which neurons serve which feature", _neurons_caption(run))


def weights(run: Recording) -> Drawing | None:
    """Draw each weight of the strongest core neuron and of the strongest spurious neuron."""
    if "input_weights" not in run.traces:
        return None
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    sizes, sides = run.traces["layer1_weights"][-1], run.traces["layer1_subnetwork"][-1]
    present = [block for block in (0, 1) if (sides == block).any()]
    if not present:
        return None
    blocks = run.task_arrays["input_blocks"]
    steps, shown = shown_steps(run)
    figure = new_figure(height=2.5)
    panels = figure.subplots(1, len(present), sharey=True, squeeze=False)[0]
    for axes, block in zip(panels, present, strict=True):
        neuron = np.where(sides == block, sizes[:, block], -1).argmax()
        paths = [np.column_stack([steps, w]) for w in run.traces["input_weights"][shown, neuron].T]
        run_axis(axes, run)
        colours = _BLOCK_COLOURS[blocks[::-1]]
        axes.add_collection(LineCollection(paths[::-1], colors=colours, linewidths=0.9))
        axes.autoscale_view()
        axes.set_title(f"Neuron {neuron}, a {('core', 'spurious')[block]} neuron")
    names = "Core input", "Spurious input", "Noise input"
    keys = [Line2D([], [], color=_BLOCK_COLOURS[i], label=names[i]) for i in np.unique(blocks)]
    panels[0].legend(handles=keys, loc="upper left")
    panels[0].set_ylabel("Weight")
    caption = "Every input weight of the strongest neuron on each side of the first layer."
    return Drawing(figure, "The weights of single neurons", caption)


def _layers(run: Recording) -> list[tuple[str, NDArray[Any], NDArray[Any]]]:
    traces = run.traces
    if "unit_responses" in traces:
        return [("Units before the head", traces["unit_responses"], traces["unit_subnetwork"])]
    depth = sum(f"layer{number}_weights" in traces for number in range(1, len(traces) + 1))
    numbers = np.unique(np.linspace(1, depth, min(depth, _MAX_LAYERS - 1)).round().astype(int))
    return [
        (f"Hidden layer {n}", traces[f"layer{n}_weights"], traces[f"layer{n}_subnetwork"])
        for n in numbers
    ]


def _neurons_caption(run: Recording) -> str:
    sentences = ["Each line is one neuron's path through training, and the dot is where it ends."]
    if "unit_responses" in run.traces:
        sentences.append(
            "A response is the spread of a unit's mean activation over a feature's values."
        )
    elif "layer2_weights" in run.traces:
        sentences.append(
            "From the second layer on, the weights are those on the core and spurious neurons of "
            "the layer before."
        )
    sentences.append(
        f"A neuron is core or spurious when that side leads the others {LEAD} times over, and "
        "otherwise undecided."
    )
    return " ".join(sentences)


def _probe(setup: Setup) -> WeightProbe | ResponseProbe | None:
    task, layers, blocks = setup.task, setup.network.hidden_weights(), setup.task.input_blocks
    if blocks is not None and layers and layers[0].shape[1] == len(blocks):
        small = layers[0].size * setup.observations <= _MAX_STORED_WEIGHTS
        return WeightProbe(blocks, each_input=small and task.sign_inputs)
    rows = np.concatenate(task.decoder_rows())
    varied = len(task.attribute_names) > 1 and len(rows)
    return ResponseProbe(task.evaluation, rows) if varied else None


_METRICS = "core_neurons", "spurious_neurons", "core_head_weight", "spurious_head_weight"
NEURONS = ProbeKind(_probe, "by default", _METRICS, [neurons, weights])
