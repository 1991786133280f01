"""The synthetic data of one experiment: clones to train on, and clones and grafts to test on."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.objects import ObjectDigest
from shortcutlab._core.randomness import child_seed, stream
from shortcutlab.moments import Clone, Mismatch, Profile, complexity_profile
from shortcutlab.moments.clones import ALWAYS_BOUNDED, CLONE_KINDS
from shortcutlab.moments.grafts import GRAFT_KINDS
from shortcutlab.moments.inputs import check_two_rows
from shortcutlab.ordering.settings import REAL, WGAN, OrdersSettings
from shortcutlab.probes.statistics import CloneProbe, GraftProbe, SampleProbe, usual_bounds
from shortcutlab.runs.results import NamedArrays
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment
from shortcutlab.stats.groups import balanced_rows, group_numbers
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks import ArrayTask, Examples, Task
from shortcutlab.tasks.variants.base import truth
from shortcutlab.tasks.variants.noisy import NoisyTask

if TYPE_CHECKING:
    from torch import nn

Cache = Callable[[str, Callable[[], NamedArrays]], NamedArrays]
ONLINE_ROWS = 50_000  # Drawn from a task with no training set, to fit clones on.
MAX_ENTRIES = 2**30
SHOWN = 10
_MAX_COMPARED_ROWS = 20_000

log = logging.getLogger(__name__)


class CloneTask(Task):
    """A task's held-out examples, with a clone in place of its training data."""

    def __init__(self, real: Task, name: str, source: Examples | Clone) -> None:
        self._real, self._source = real, source
        self.description = f"{name} clone of {real.description}"
        self.class_names, self.attribute_names = real.class_names, real.attribute_names
        self.input_shape, self.aligned, self.seed = real.input_shape, real.aligned, real.seed
        self.group_masses, self.shortcut_names = real.group_masses, real.shortcut_names

    @property
    def train(self) -> Examples | None:
        return self._source if isinstance(self._source, Examples) else None

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        assert isinstance(self._source, Clone)
        return _unattributed(*self._source.sample(count, seed=int(rng.integers(2**31))))

    @property
    def evaluation(self) -> Examples:
        return self._real.evaluation

    @property
    def reference_masses(self) -> Floats:
        return self._real.reference_masses

    def validation(self, *, balanced: bool = False) -> Examples:
        return self._real.validation(balanced=balanced)

    def digest(self) -> str:
        return digest_of(self._real.digest(), ObjectDigest(self._source).hexdigest())


class CloneDatasets:
    """Makes each set when it is first needed, from training rows only.

    What takes long to make goes through ``cache``, so that a restart does not make it again. The
    convolutional WGAN's samples go through ``shared``, if it is given, under a name that stands
    for all that decides them.
    """

    def __init__(
        self,
        task: Task,
        settings: OrdersSettings,
        own: Mapping[str, Examples],
        *,
        seed: int,
        cache: Cache = lambda _, make: make(),
        shared: Cache | None = None,
    ) -> None:
        self._task, self.settings, self._own = task, settings, own
        self.seed, self._cache, self._shared = seed, cache, shared or cache
        self._real = training_rows(task, seed)

    def task(self, name: str, seed: int) -> Task:
        """Return the task of training on ``name``. Each seed draws a clone of its own.

        If the real task has wrong labels, the clone gets as many.
        """
        if name == REAL:
            return self._task
        online = self._task.train is None and name in CLONE_KINDS
        source = self._fitted(name) if online else self.drawn(name, seed)
        if isinstance(real := self._task, NoisyTask):
            return NoisyTask(CloneTask(real.original, name, source), real.share, self.seed)
        return CloneTask(real, name, source)

    @cached_property
    def probes(self) -> list[SampleProbe]:
        return [SampleProbe(name, arrays["x"], arrays["y"]) for name, arrays in self._tests.items()]

    def survey(self) -> tuple[list[dict[str, Any]], NamedArrays]:
        """Return how closely each clone matches its target, and a few rows of every set."""
        classes = np.unique(self._task.evaluation.y)[:SHOWN]
        shown = np.sort(np.resize(classes, SHOWN))
        matches, samples = [], {"labels": shown}
        samples[REAL] = self._task.evaluation.inputs(_pick(self._task.evaluation.y, shown))
        for name in self.settings.train_on:
            log.info("Drawing the %s clone.", name)
            drawn = self.drawn(name, self.seed)
            matches.append(_match(name, "training", self._mismatch(name, drawn)))
            samples[f"training/{name}"] = drawn.inputs(_pick(drawn.y, shown))
        for name, arrays in self._tests.items():
            if name in GRAFT_KINDS:
                rows = _pick(self._task.evaluation.y[arrays["origins"]], shown)
                samples[REAL] = self._task.evaluation.inputs(arrays["origins"][rows])
                samples["targets"] = arrays["y"][rows]
            else:
                rows = _pick(arrays["y"], shown)
                matches.append(_match(name, "testing", Mismatch(*arrays["mismatch"].tolist())))
            samples[f"testing/{name}"] = arrays["x"][rows]
        return matches, samples

    @cached_property
    def _x(self) -> Floats:
        return self._real.inputs()

    @cached_property
    def _tests(self) -> dict[str, NamedArrays]:
        return {
            name: self._cache(name, partial(self._test_set, name)) for name in self.settings.test_on
        }

    def _test_set(self, name: str) -> NamedArrays:
        log.info("Making %s rows to test on.", name)
        rows, seed = self.settings.rows, child_seed(self.seed, "test sets")
        if name in GRAFT_KINDS:
            test = self._task.evaluation.inputs(), self._task.evaluation.y
            graft = GraftProbe(self._x, self._real.y, test=test, kind=name, rows=rows, seed=seed)
            return {"x": graft.x, "y": graft.y, "origins": graft.origins}
        if name in CLONE_KINDS:
            clone = CloneProbe(self._x, self._real.y, kind=name, rows=rows, seed=seed)
            return {"x": clone.x, "y": clone.y, "mismatch": np.array(astuple(clone.mismatch))}
        drawn, each = self.drawn(name, self.seed), max(rows // len(self._task.class_names), 2)
        drawn = drawn.take(balanced_rows(drawn.y, stream(seed), most=each).ravel())
        mismatch = np.array(astuple(self._mismatch(name, drawn)))
        return {"x": drawn.inputs(), "y": drawn.y, "mismatch": mismatch}

    def _fitted(self, kind: str) -> Clone:
        clipped = kind in ALWAYS_BOUNDED or (self.settings.clip and kind != "independent")
        bounds = usual_bounds(self._x) if clipped else None
        return Clone(self._x, self._real.y, kind=kind, bounds=bounds)

    def drawn(self, name: str, seed: int) -> Examples:
        if name in self._own:
            return self._own[name]
        if name == WGAN:
            return self._from_wgans if self.settings.wgan_kind == "mlp" else self._from_image_wgan
        # The labels keep their order, so a run on a clone meets them as the real run does.
        return _unattributed(*self._fitted(name).sample(seed=child_seed(seed, "clone")))

    @cached_property
    def _from_wgans(self) -> Examples:
        x, y = np.empty_like(self._x), self._real.y
        for label in np.unique(y).tolist():
            x[y == label] = self._cache(f"{WGAN}.{label}", partial(self._from_wgan, label))["x"]
        return _unattributed(x, y)

    def _from_wgan(self, label: int) -> NamedArrays:
        from shortcutlab.learners.pytorch import wgan

        log.info("Training a WGAN on class %s.", self._task.class_names[label])
        rows, seed = self._x[self._real.y == label], child_seed(self.seed, WGAN, label)
        fitted = wgan.WGAN(rows, steps=self.settings.generator_steps, seed=seed)
        return {"x": fitted.draw(len(rows), stream(seed, "draw"))}

    @cached_property
    def _from_image_wgan(self) -> Examples:
        def make() -> NamedArrays:
            from shortcutlab.learners.pytorch.image_wgan import ImageWGAN

            log.info("Training a convolutional WGAN on all classes.")
            seed, steps = child_seed(self.seed, WGAN), self.settings.generator_steps
            fitted = ImageWGAN(self._x, self._real.y, steps=steps, seed=seed)
            return {"x": fitted.draw(self._real.y, seed=child_seed(seed, "draw"))}

        return _unattributed(self._shared(self.image_wgan_name, make)["x"], self._real.y)

    @cached_property
    def image_wgan_name(self) -> str:
        digest = digest_of(self._x, self._real.y, self.settings.generator_steps, self.seed)
        return f"{WGAN}.{digest[:16]}"

    def _mismatch(self, name: str, drawn: Examples) -> Mismatch:
        """A generator claims no moments of its own, so it is held to those of the real rows."""
        target = self._fitted(name if name in CLONE_KINDS else "gaussian")
        each = max(_MAX_COMPARED_ROWS // len(self._task.class_names), 2)
        rows = np.concatenate([np.flatnonzero(drawn.y == y)[:each] for y in np.unique(drawn.y)])
        return target.mismatch(drawn.inputs(rows), drawn.y[rows])


class CloneRun:
    """Makes the runner of one run, in this process or on a worker.

    It carries what is slow to make or is not named by the settings. The worker draws other clones,
    and builds the task unless that is given.
    """

    def __init__(
        self, datasets: CloneDatasets, name: str, *, task: Task | None, module: "nn.Module | None"
    ) -> None:
        self._name, self._task, self._module = name, task, module
        self._settings, self._seed = datasets.settings, datasets.seed
        self._probes = datasets.probes if name == REAL else []
        is_ready = name not in (REAL, *CLONE_KINDS)
        self._ready = {name: datasets.drawn(name, self._seed)} if is_ready else {}
        carried = [*(probe.x for probe in self._probes), *(rows.x for rows in self._ready.values())]
        self.size = sum(np.asarray(x).nbytes for x in carried) + bytes_of(task)

    def __call__(self, experiment: Experiment) -> Runner:
        task = self._task or experiment.task.build(self._seed)
        datasets = CloneDatasets(task, self._settings, self._ready, seed=self._seed)
        task = datasets.task(self._name, experiment.seed)
        return Runner(experiment, task=task, module=self._module, probes=self._probes)


def bytes_of(task: Task | None) -> int:
    """Return the size of a task that is only arrays, and 0 for any other."""
    if not isinstance(task, ArrayTask):
        return 0
    return sum(np.asarray(rows.x).nbytes for rows in (task.train, task.evaluation))


def training_rows(task: Task, seed: int) -> Examples:
    """Return the rows that clones are fitted on, with true labels, if they can be cloned."""
    real = task.draw(ONLINE_ROWS, stream(seed, "clone rows")) if task.train is None else task.train
    real = truth(real)
    if np.asarray(real.x[:1]).dtype.kind not in "fu" or real.inputs(slice(1)).dtype != np.float32:
        raise InputError(
            "Clones need images or rows of numbers, and this task has text or tokens. "
            "Run it on embeddings instead."
        )
    if len(real) * np.prod(task.input_shape) > MAX_ENTRIES:
        raise InputError(
            f"{len(real):,} inputs of shape {task.input_shape} are past the limit of "
            f"{MAX_ENTRIES:,} numbers for a clone. Use fewer samples or a smaller size."
        )
    for name, count in zip(task.class_names, np.bincount(real.y), strict=False):
        if count:
            check_two_rows(name, count)
    if absent := set(range(len(task.class_names))) - set(real.y.tolist()):
        raise InputError(f"Class {task.class_names[min(absent)]!r} has no training rows to clone.")
    return real


def check_test_rows(task: Task, settings: OrdersSettings) -> None:
    """Refuse more rows than can be drawn. Grafts and images are limited by the rows there are."""
    most = MAX_ENTRIES // int(np.prod(task.input_shape))
    if settings.rows > most and set(settings.test_on) & set(CLONE_KINDS):
        raise InputError(
            f"orders.rows is {settings.rows:,}, but at most {most:,} inputs of shape "
            f"{task.input_shape} can be drawn from a clone. Lower it."
        )


def check_wgan(task: Task, settings: OrdersSettings) -> None:
    if settings.wgan_kind == "convolutional" and len(task.input_shape) != 3:
        raise InputError(
            f"A convolutional WGAN needs images, but this task's inputs have shape "
            f"{task.input_shape}. Remove orders.wgan_kind."
        )


def profile_of(task: Task, seed: int) -> Profile:
    """Return a task's complexity profile, scored on the rows that score its decoders.

    Of several shortcuts, the simplest stands for the attribute.
    """
    fit, score = (task.evaluation.take(rows) for rows in task.decoder_rows())
    # Training rows add to the few that are held out, though only as many as the rarest group has.
    real = training_rows(task, seed)
    groups = group_numbers(real.y, real.attribute, task.group_shape[1])
    parts = [fit, real.take(balanced_rows(groups, stream(seed, "profile rows")).ravel()), score]
    x = np.concatenate([part.inputs() for part in parts])
    y = np.concatenate([part.y for part in parts])
    attribute = np.concatenate([part.attribute for part in parts])
    held_out = np.arange(len(y)) >= len(y) - len(score)
    if len(task.attribute_names) == 1:
        return complexity_profile(x, y, held_out=held_out, seed=seed)
    profiles = (
        complexity_profile(x, y, values, held_out=held_out, seed=seed)
        for values in task.shortcut_values(attribute)
    )
    return min(profiles, key=_difficulty)


def _difficulty(profile: Profile) -> tuple[int, float]:
    assert profile.attribute is not None
    return profile.attribute.order, -profile.attribute.beyond


def _unattributed(x: Floats, y: Codes) -> Examples:
    return Examples(x, y, np.zeros_like(y))


def _match(name: str, use: str, mismatch: Mismatch) -> dict[str, Any]:
    return {"clone": name, "use": use, **asdict(mismatch)}


def _pick(y: Codes, shown: Codes) -> Codes:
    """Return a row for each of the ascending labels ``shown``, repeating none unless it must."""
    labels, counts = np.unique(shown, return_counts=True)
    pairs = zip(labels, counts, strict=True)
    return np.concatenate([np.resize(np.flatnonzero(y == label), count) for label, count in pairs])
