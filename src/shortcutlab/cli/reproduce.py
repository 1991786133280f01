"""The command ``reproduce``."""

from pathlib import Path
from typing import Annotated

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli.options import AsJson, Jobs, Out, Quiet, Repeat, Scheduler
from shortcutlab.cli.output import print_json


def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FINDING",
            help="Findings, or groups such as boolean, images, r1 or primer.",
            show_default="all",
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Three seeds and shorter training, for a first look.")
    ] = False,
    plan: Annotated[
        bool, typer.Option("--plan", help="Print each claim, its rule and the time. Run nothing.")
    ] = False,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PATH", help="Where a data set is, as in celeba=DIR. Repeatable."
        ),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch CIFAR-10, MNIST and Fashion-MNIST if needed.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="PyTorch's device.", show_default="cpu")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    overwrite: Repeat = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Test the claims of Qiu, Kuang and Goel's paper and of Aswani's primer, and say which hold.

    The same command resumes after a stop. It exits with 0 whatever the verdicts; 1 if a run fails.
    """
    from shortcutlab.findings import summary as words
    from shortcutlab.findings.api import reproduce_in_folder, time_estimate
    from shortcutlab.findings.claims import select
    from shortcutlab.findings.options import ReproduceOptions
    from shortcutlab.findings.reproducer import Reproducer
    from shortcutlab.reports.pages import REPORT
    from shortcutlab.sweeps.workers import ExecutorConfig

    place, claims = ExecutorConfig(jobs, scheduler), select(names or [])
    conditions = ReproduceOptions(
        quick=quick, data=_paths(data or []), download=download, device=device
    )
    reproducer = Reproducer(claims, conditions)
    directory = (out or Path("runs", "findings-quick" if quick else "findings")).expanduser()
    if plan:
        kept, planned = None if overwrite else directory, reproducer.planned()
        if as_json:
            runs, seconds = reproducer.estimate(kept, place.processes)
            print_json(
                {"runs": runs, "seconds": seconds, "findings": [f.to_dict() for f in planned]}
            )
        else:
            print(
                *map(words.statement, planned), time_estimate(reproducer, place, kept), sep="\n\n"
            )
        return

    found = reproduce_in_folder(reproducer, place, directory, overwrite=overwrite, shown=not quiet)
    if as_json:
        print_json({
            "directory": directory.resolve(),
            "report": directory.resolve() / REPORT,
            "findings": [finding.to_dict() for finding in found],
        })  # fmt: skip
    else:
        print(f"{words.summary(list(found))}\n\nReport: {directory / REPORT}")
    if any(finding.reason and finding.studies for finding in found):
        raise typer.Exit(1)


def _paths(assignments: list[str]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not path:
            raise InputError(
                f"--data takes NAME=PATH, as in waterbirds=FOLDER, not {assignment!r}."
            )
        if paths.setdefault(name := name.strip().lower(), path) != path:
            raise InputError(f"--data names {name} twice. Keep one.")
    return paths
