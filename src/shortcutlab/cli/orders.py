"""The command ``orders``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import shortcutlab as sl
from shortcutlab.cli.options import AsJson, Out, Overrides, Overwrite, Quiet, Scheduler
from shortcutlab.cli.output import print_json, print_lines, print_sentences

if TYPE_CHECKING:
    from shortcutlab.moments import Profile


def orders(
    experiment: Annotated[
        str, typer.Argument(metavar="EXPERIMENT", help="A preset, such as digits, or a TOML file.")
    ],
    overrides: Overrides = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Local processes.", show_default="runs take turns in this one"
        ),
    ] = None,
    scheduler: Scheduler = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Find out which statistics a model uses, and when: means, covariances, or more.

    The same command resumes after a stop. It exits with 1 if a run diverges.
    """
    from shortcutlab._core.folders import DefaultFolder
    from shortcutlab._core.ownership import REPORT
    from shortcutlab.ordering.summary import summarise
    from shortcutlab.runs.loading import parse_overrides

    result = sl.orders(
        experiment,
        settings=parse_overrides(overrides or []),
        jobs=jobs,
        scheduler=scheduler,
        out=out or DefaultFolder(),
        overwrite=overwrite,
        progress=not quiet,
    )
    directory = result.directory
    assert directory is not None
    if as_json:
        print_json({
            "status": result.status,
            "directory": directory.resolve(),
            "report": directory.resolve() / REPORT,
            "summary": summarise(result),
            "departures": result.departures,
            "peaks": result.peaks,
            "profile": result.profile and _profile_json(result.profile),
            "matches": result.matches,
            "runs": result.runs,
            "curves": result.curves.to_dict("records"),
        })  # fmt: skip
    else:
        print_sentences([f"{result.name}: {result.task['description']}.", "", *summarise(result)])
        print_lines(f"\nReport: {directory / REPORT}")
    if result.status == "diverged":
        raise typer.Exit(1)


def _profile_json(profile: "Profile") -> dict[str, Any]:
    parts = {"label": profile.label, "attribute": profile.attribute}
    found = {name: part and {**vars(part), "order": part.order} for name, part in parts.items()}
    return {**found, "simpler_shortcut": profile.simpler_shortcut}
