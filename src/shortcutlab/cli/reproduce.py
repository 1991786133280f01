"""The command ``reproduce``."""

from typing import Annotated, Any

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli.options import AsJson, Jobs, Out, Quiet, Repeat, Scheduler
from shortcutlab.cli.output import print_json, print_lines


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
        bool, typer.Option("--quick", help="Fewer seeds and shorter training, for a first look.")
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
    paper_size: Annotated[
        bool, typer.Option("--paper-size", help="Use ResNet-50 on dominoes and Waterbirds.")
    ] = False,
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
    from shortcutlab._core.folders import DefaultFolder
    from shortcutlab._core.ownership import REPORT
    from shortcutlab.findings import api
    from shortcutlab.findings import summary as words

    options: dict[str, Any] = {
        "quick": quick,
        "data": _paths(data or []),
        "download": download,
        "device": device,
        "paper_size": paper_size,
        "jobs": jobs,
        "scheduler": scheduler,
        "out": out or DefaultFolder(),
        "overwrite": overwrite,
    }
    if plan:
        planned = api.plan(names or [], **options)
        if as_json:
            findings = [finding.to_dict() for finding in planned.findings]
            print_json({"runs": planned.runs, "seconds": planned.seconds, "findings": findings})
        else:
            print_lines(*(f"{words.statement(each)}\n" for each in planned.findings))
            print_lines(words.estimate(*planned))
        return

    found = api.reproduce(names or [], **options, progress=not quiet)
    directory = found.directory
    assert directory is not None
    if as_json:
        print_json({
            "directory": directory.resolve(),
            "report": directory.resolve() / REPORT,
            "findings": [finding.to_dict() for finding in found],
        })  # fmt: skip
    else:
        print_lines(f"{words.summary(list(found))}\n\nReport: {directory / REPORT}")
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
