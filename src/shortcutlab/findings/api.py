"""`shortcutlab.reproduce`."""

import os
import warnings
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from shortcutlab._core.claims import held, how_to_resume
from shortcutlab._core.errors import InputError
from shortcutlab._core.progress import is_watched, notifier
from shortcutlab._core.storage import check_overwrite, check_writable
from shortcutlab.findings import summary as words
from shortcutlab.findings.claims import CLAIMS, select
from shortcutlab.findings.options import ReproduceOptions
from shortcutlab.findings.report import FILES, write_findings_report
from shortcutlab.findings.reproducer import STUDIES, Reproducer
from shortcutlab.findings.results import (
    DOCUMENT,
    Finding,
    Findings,
    load_findings,
    save_findings,
)
from shortcutlab.formats import marked_by
from shortcutlab.reports.pages import remove_figure
from shortcutlab.sweeps.workers import ExecutorConfig


def reproduce(
    findings: str | Iterable[str] = (),
    *,
    quick: bool = False,
    data: Mapping[str, str | os.PathLike[str]] | None = None,
    download: bool = False,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Findings:
    """Test claims of the two sources, each by a rule that is fixed before it runs.

    Args:
        findings: Names of findings, or of groups such as ``"boolean"``. The default is all.
        quick: Use three seeds and shorter training, for a first look.
        data: Paths by name, as in ``{"waterbirds": folder}``. A finding that lacks its data is not
            run, unless scikit-learn's digits can stand in.
        download: Fetch CIFAR-10, MNIST and Fashion-MNIST where ``data`` does not name them.
        device: The PyTorch device of the studies that use PyTorch.
        jobs: The number of local processes. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use in their place.
        executor: Any `concurrent.futures.Executor`, to use in their place. It is left open.
        out: A folder for the runs and the report. Runs that it already holds are not repeated.
            Without one, nothing is kept.
        overwrite: Repeat the runs that ``out`` holds.
        progress: Show progress. By default it shows in a terminal or a notebook.

    >>> reproduce(["gradient-gap", "waterbirds-strength"], quick=True)
    gradient-gap: holds (quick)
    waterbirds-strength: not run
    """
    check_overwrite(out, overwrite)
    if not isinstance(findings, Iterable):
        raise InputError(f"findings must be a name or a list of names, not {findings!r}.")
    place = ExecutorConfig(jobs, scheduler, executor)
    claims = select([findings] if isinstance(findings, str) else findings)
    conditions = ReproduceOptions(quick=quick, data=data or {}, download=download, device=device)
    reproducer = Reproducer(claims, conditions)
    shown = is_watched() if progress is None else progress
    if out is not None:
        directory = Path(out).expanduser()
        return reproduce_in_folder(reproducer, place, directory, overwrite=overwrite, shown=shown)
    with TemporaryDirectory() as scratch:
        found = _announced(reproducer, place, Path(scratch), overwrite=False, shown=shown)
        return Findings([finding.model_copy(update={"studies": []}) for finding in found])


def reproduce_in_folder(
    reproducer: Reproducer, place: ExecutorConfig, directory: Path, *, overwrite: bool, shown: bool
) -> Findings:
    """Carry out or resume some findings, add them to the folder's, and write its report."""
    notify, is_ours = notifier(shown), (directory / DOCUMENT).is_file()
    if others := [name for name in marked_by(directory) if name != DOCUMENT]:
        raise InputError(f"{directory} holds other results, in {others[0]}. Choose another folder.")
    check_writable(directory, (*FILES, STUDIES), overwrite=overwrite or is_ours)
    with held(directory):
        kept = {finding.name: finding for finding in load_findings(directory)} if is_ours else {}
        order = {name: position for position, name in enumerate(CLAIMS)}

        def save() -> Findings:
            listed = sorted(kept.values(), key=lambda finding: order.get(finding.name, len(order)))
            save_findings(stored := Findings(listed, directory), directory)
            return stored

        save()
        found, outranked = [], []
        results = _announced(reproducer, place, directory, overwrite=overwrite, shown=shown)
        try:
            for finding in results:
                found.append(finding)
                if finding.name not in kept or _weight(finding) >= _weight(kept[finding.name]):
                    remove_figure(directory, finding.name)  # After a stop it would be out of date.
                    kept[finding.name] = finding
                    save()
                elif finding.measured:
                    outranked.append(finding.name)
        except KeyboardInterrupt:
            notify(f"Stopped. {how_to_resume(directory, overwrite=overwrite)}")
            raise
        finally:
            results.close()
        write_findings_report(directory, save(), redraw=False)
    if outranked:
        message = f"The report keeps the folder's fuller results of {', '.join(outranked)}."
        warnings.warn(message, stacklevel=3)
    return Findings(found, directory)


def _announced(
    reproducer: Reproducer, place: ExecutorConfig, directory: Path, *, overwrite: bool, shown: bool
) -> Generator[Finding]:
    """Yield the findings, and tell the time first, and each claim and its rules before it runs."""
    notify = notifier(shown)
    notify(time_estimate(reproducer, place, None if overwrite else directory))
    results = reproducer.findings(directory, place, overwrite=overwrite, shown=shown)
    with closing(results):
        for planned in reproducer.planned():
            notify("\n" + words.statement(planned))
            finding = next(results)
            if planned.reason is None:
                notify(words.outcome(finding))
            yield finding


def time_estimate(reproducer: Reproducer, place: ExecutorConfig, directory: Path | None) -> str:
    runs, seconds = reproducer.estimate(directory, place.processes)
    return words.estimate(reproducer.planned(), runs, seconds, place.processes)


def _weight(finding: Finding) -> tuple[bool, bool, bool]:
    """Rank evidence, so that a lesser result never replaces a fuller one."""
    return bool(finding.measured), not finding.stand_in, not finding.quick
