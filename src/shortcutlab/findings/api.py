"""`shortcutlab.reproduce`."""

import logging
import os
import warnings
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import DefaultFolder, ResultFolder, page_files
from shortcutlab._core.ownership import kinds_in
from shortcutlab._core.storage import check_overwrite
from shortcutlab.findings import store
from shortcutlab.findings import summary as words
from shortcutlab.findings.claims import CLAIMS, select
from shortcutlab.findings.options import ReproduceOptions
from shortcutlab.findings.report import draw_report
from shortcutlab.findings.reproducer import Reproducer
from shortcutlab.findings.results import Finding, Findings
from shortcutlab.sweeps.workers import ExecutorConfig

log = logging.getLogger(__name__)


def reproduce(
    findings: str | Iterable[str] = (),
    *,
    quick: bool = False,
    data: Mapping[str, str | os.PathLike[str]] | None = None,
    download: bool = False,
    device: str | None = None,
    paper_size: bool = False,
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
        quick: Use at most three seeds and shorter training, for a first look.
        data: Paths by name, as in ``{"waterbirds": folder}``. A finding that lacks its data is not
            run, unless scikit-learn's digits can stand in.
        download: Fetch CIFAR-10, MNIST and Fashion-MNIST where ``data`` does not name them.
        device: The PyTorch device of the studies that use PyTorch.
        paper_size: Use the paper's ResNet-50 on dominoes and Waterbirds. It wants a GPU.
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
    workers = ExecutorConfig(jobs, scheduler, executor)
    options = ReproduceOptions(
        quick=quick, data=data or {}, download=download, device=device, paper_size=paper_size
    )
    with logs.show(progress):
        reproducer = _reproducer(findings, options)
        if out is not None:
            return _in_folder(reproducer, workers, _directory(out, quick), overwrite=overwrite)
        with TemporaryDirectory() as scratch:
            found = _announced(reproducer, workers, Path(scratch), overwrite=False)
            return Findings([finding.model_copy(update={"studies": []}) for finding in found])


class Plan(NamedTuple):
    """The findings before they are run, the runs still to do, and about how long those take."""

    findings: list[Finding]
    runs: int
    seconds: float
    processes: int


def plan(
    findings: str | Iterable[str] = (),
    *,
    quick: bool = False,
    data: Mapping[str, str | os.PathLike[str]] | None = None,
    download: bool = False,
    device: str | None = None,
    paper_size: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Plan:
    """Return what `reproduce` would do with these arguments, and run nothing."""
    workers = ExecutorConfig(jobs, scheduler)
    options = ReproduceOptions(
        quick=quick, data=data or {}, download=download, device=device, paper_size=paper_size
    )
    kept = None if out is None or overwrite else _directory(out, quick)
    return _plan(_reproducer(findings, options), workers, kept)


def _reproducer(findings: str | Iterable[str], options: ReproduceOptions) -> Reproducer:
    if not isinstance(findings, Iterable):
        raise InputError(f"findings must be a name or a list of names, not {findings!r}.")
    return Reproducer(select([findings] if isinstance(findings, str) else findings), options)


def _directory(out: str | os.PathLike[str], quick: bool) -> Path:
    if isinstance(out, DefaultFolder):
        return Path(out, "findings-quick" if quick else "findings")
    return Path(out).expanduser()


def _plan(reproducer: Reproducer, workers: ExecutorConfig, kept: Path | None) -> Plan:
    runs, seconds = reproducer.estimate(kept, workers.processes)
    return Plan(reproducer.planned(), runs, seconds, workers.processes)


def _in_folder(
    reproducer: Reproducer, workers: ExecutorConfig, directory: Path, *, overwrite: bool
) -> Findings:
    """Run or resume some findings, and add them to the folder's and to its report."""
    folder = ResultFolder(directory, store.FORMAT, overwrite=overwrite)
    if others := [kind for kind in kinds_in(directory) if kind not in (store.FORMAT.kind, "embed")]:
        raise InputError(
            f"{directory} holds other results, in {others[0]}.json. Choose another folder."
        )
    folder.check(resume=True)
    found, outranked = [], []
    with folder.locked():
        kept = {f.name: f for f in store.load_findings(directory)} if folder.exists() else {}
        if not kept:
            _save(kept, folder)
        with closing(_announced(reproducer, workers, directory, overwrite=overwrite)) as results:
            try:
                for finding in results:
                    found.append(finding)
                    if finding.name not in kept or _weight(finding) >= _weight(kept[finding.name]):
                        kept[finding.name] = finding
                        if finding.studies or finding.measured:
                            _save(kept, folder, changed=finding.name)
                    elif finding.measured:
                        outranked.append(finding.name)
            except KeyboardInterrupt:
                log.info("Stopped. %s", folder.how_to_resume())
                raise
        _save(kept, folder)
    if outranked:
        message = f"The report keeps the folder's fuller results of {', '.join(outranked)}."
        warnings.warn(message, stacklevel=3)
    return Findings(found, directory)


def _save(kept: Mapping[str, Finding], folder: ResultFolder, *, changed: str = "") -> None:
    """Store the findings with their report, drawing only the figures that are new."""
    order = {name: position for position, name in enumerate(CLAIMS)}
    listed = sorted(kept.values(), key=lambda finding: order.get(finding.name, len(order)))
    findings, files = Findings(listed, folder.path), set(folder.files())
    drawn = [name for name in kept if name != changed and files.issuperset(page_files(name))]
    with folder.replacing(keep=page_files(*drawn)) as stage:
        store.write_findings(findings, stage)
        draw_report(findings, stage, drawn=drawn)


def _announced(
    reproducer: Reproducer, workers: ExecutorConfig, directory: Path, *, overwrite: bool
) -> Generator[Finding]:
    """Yield the findings, and tell the time first, and each claim and its rules before it runs."""
    planned = _plan(reproducer, workers, None if overwrite else directory)
    log.info("%s", words.estimate(*planned))
    with closing(reproducer.findings(directory, workers, overwrite=overwrite)) as results:
        for unmeasured in planned.findings:
            log.info("\n%s", words.statement(unmeasured))
            finding = next(results)
            if unmeasured.reason is None:
                log.info("%s", words.outcome(finding))
            yield finding


def _weight(finding: Finding) -> tuple[bool, bool, bool]:
    """Rank evidence, so that a lesser result never replaces a fuller one."""
    return bool(finding.measured), not finding.stand_in, not finding.quick
