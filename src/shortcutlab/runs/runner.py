"""Carry out one experiment, in memory or in a folder from which it can resume."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from shortcutlab._core import plugins
from shortcutlab._core.claims import how_to_resume
from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.progress import Progress
from shortcutlab._core.randomness import child_seed
from shortcutlab.learners.base import Arrays, Learner
from shortcutlab.learners.choose import make_learner
from shortcutlab.learners.settings import OBJECT
from shortcutlab.methods import TrainingContext
from shortcutlab.methods.loop import Loop
from shortcutlab.probes import FourierProbe, Probe
from shortcutlab.probes.base import Diverged, Recorder
from shortcutlab.probes.suite import standard_probes
from shortcutlab.runs import store
from shortcutlab.runs.results import (
    ENDED,
    Run,
    current_versions,
    describe_task,
    split_recording,
)
from shortcutlab.runs.specification import Experiment
from shortcutlab.tasks import Task

if TYPE_CHECKING:
    from torch import nn


class Runner:
    """One experiment, to be carried out once. Bad input is refused before anything is written.

    ``task`` and ``module`` stand in for tables of kind "object", and ``probes`` join the standard
    ones.
    """

    def __init__(
        self,
        experiment: Experiment,
        *,
        task: Task | None = None,
        module: "nn.Module | None" = None,
        probes: Sequence[Probe] = (),
    ) -> None:
        self.experiment = experiment
        self._module, self._extra_probes = module, probes
        self._schedule = experiment.probes.schedule(experiment.training.steps)
        self.task = task or experiment.task.build(experiment.seed)
        if experiment.method.selection != "last":
            self.task.validation()  # A task without any says so now, not after training.
        self._learner = self._make_learner(None, 1)
        self._unused = [self._learner]
        self._probes = standard_probes(
            self.task, self._learner, experiment.probes, observations=len(self._schedule)
        )

    @cached_property
    def fingerprint(self) -> str:
        """Stands for the settings, the content of the data, and the user's own code."""
        table = self.experiment.as_table()
        del table["name"], table["task"]
        parts: list[object] = [json.dumps(table, sort_keys=True), self.task.digest()]
        for name in (self.experiment.model.kind, self.experiment.method.name):
            if ":" in name:
                parts.append(plugins.source_digest(plugins.resolve(name)))
        if self._module is not None or self.experiment.model.kind == "pretrained":
            parts += [repr(self._module), *self._learner.weights().values()]
        if self._module is not None:
            parts.append(plugins.source_digest(self._module))
        if self.experiment.method.name == OBJECT:
            parts += [type(self.experiment.method), plugins.source_digest(self.experiment.method)]
        for probe in self._extra_probes:
            parts += [getattr(probe, "__qualname__", type(probe)), plugins.source_digest(probe)]
            parts += plugins.bound_values(probe)
        return digest_of(*parts)

    def in_memory(self, progress: Progress | None = None) -> Run:
        run = self._empty_run()
        self._train(run, self._loop(progress))
        return run

    def in_folder(
        self,
        directory: Path,
        *,
        overwrite: bool = False,
        progress: Progress | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> Run:
        """Run, resume, or load the finished run, whichever the folder calls for."""
        with store.claim(directory, self.fingerprint, overwrite=overwrite) as earlier:
            if earlier is not None and earlier.status in ENDED:
                notify(f"This run is already in {directory}; --overwrite repeats it.")
                return earlier
            run = self._empty_run()
            checkpoint = store.load_checkpoint(directory)
            run.seconds = 0.0 if checkpoint is None else float(checkpoint["seconds"])
            began = time.monotonic() - run.seconds

            def save(state: Arrays) -> None:
                store.save_checkpoint(directory, state, seconds=time.monotonic() - began)

            loop = self._loop(progress, save)
            if checkpoint is not None:
                loop.restore(checkpoint)
                notify(f"Resuming from step {int(checkpoint['step']):,} in {directory}.")
            store.save_run(replace(earlier or run, status="running"), directory)
            try:
                self._train(run, loop)
            except KeyboardInterrupt:
                store.save_run(run, directory)
                advice = how_to_resume(directory, overwrite=overwrite)
                notify(f"Stopped at step {run.steps:,}. {advice}")
                raise
            except Exception:
                if (directory / store.CHECKPOINT).is_file():
                    store.save_run(run, directory)
                else:  # There is nothing to resume, so the mended command may have the folder.
                    store.clear(directory)
                raise
            store.save_run(run, directory)
            (directory / store.CHECKPOINT).unlink(missing_ok=True)
            return run

    def _new_learner(self, role: str | None, rate: float) -> Learner:
        if role is None and rate == 1 and self._unused:
            return self._unused.pop()
        return self._make_learner(role, rate)

    def _make_learner(self, role: str | None, rate: float) -> Learner:
        training, seed = self.experiment.training, self.experiment.seed
        return make_learner(
            self.task,
            self.experiment.model,
            training.model_copy(update={"learning_rate": rate * training.learning_rate}),
            seed=seed if role is None else child_seed(seed, "learner", role),
            module=self._module,
        )

    def _loop(
        self, progress: Progress | None, save: Callable[[Arrays], None] | None = None
    ) -> Loop:
        recorder = Recorder([*self._probes, *self._extra_probes])
        return Loop(recorder, self._schedule, save=save, progress=progress)

    def _train(self, run: Run, loop: Loop) -> None:
        """Train, and fill in ``run`` however that ends."""
        began = time.monotonic()
        run.status = "interrupted"
        method, seed = self.experiment.method, self.experiment.seed
        steps = self.experiment.training.steps
        context = TrainingContext(
            method, self.task, loop, self._new_learner, steps=steps, seed=seed
        )
        try:
            with threadpool_limits(1, user_api="blas"):  # As in a sweep, to round alike.
                learner = method.fit(context)
            if not isinstance(learner, Learner):
                raise InputError(
                    f"The fit of {method.name} must return a learner, not {learner!r}."
                )
            context._probe_result(learner)
            run.status, run.weights = "done", dict(learner.weights())
        except Diverged:
            run.status = "diverged"
        finally:
            run.steps, run.method = loop.step, context._record()
            run.seconds += time.monotonic() - began
            run.history, run.traces = split_recording(loop.recorder.arrays())

    def _empty_run(self) -> Run:
        facts, arrays = describe_task(self.task)
        for probe in [*self._probes, *self._extra_probes]:
            if isinstance(probe, FourierProbe):
                arrays["fourier_terms"] = probe.terms
        return Run(
            name=self.experiment.name,
            status="running",
            backend=self._learner.backend,
            fingerprint=self.fingerprint,
            specification=self.experiment.as_table(),
            task=facts,
            task_arrays=arrays,
            versions=current_versions(self._learner.backend),
        )
