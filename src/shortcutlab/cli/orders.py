"""The command ``orders``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from shortcutlab.cli.options import AsJson, Out, Overrides, Overwrite, Quiet
from shortcutlab.cli.output import print_json, print_sentences

if TYPE_CHECKING:
    from shortcutlab.moments import Profile


def orders(
    experiment: Annotated[
        str, typer.Argument(metavar="EXPERIMENT", help="A preset, such as digits, or a TOML file.")
    ],
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Find out which statistics a model uses, and when: means, covariances, or more.

    The same command resumes after a stop. It exits with 1 if a run diverges.
    """
    from shortcutlab.ordering.api import orders_in_folder, plan
    from shortcutlab.ordering.summary import summarise
    from shortcutlab.reports.pages import REPORT
    from shortcutlab.runs.api import default_directory
    from shortcutlab.runs.loading import parse_overrides

    runner = plan(experiment, parse_overrides(overrides or []))
    directory = out or default_directory(f"orders-{runner.experiment.name}", runner.fingerprint)
    directory = directory.expanduser()
    result = orders_in_folder(runner, directory, overwrite=overwrite, shown=not quiet)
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
        print(f"\nReport: {directory / REPORT}")
    if result.status == "diverged":
        raise typer.Exit(1)


def _profile_json(profile: "Profile") -> dict[str, Any]:
    parts = {"label": profile.label, "attribute": profile.attribute}
    found = {name: part and {**vars(part), "order": part.order} for name, part in parts.items()}
    return {**found, "simpler_shortcut": profile.simpler_shortcut}
