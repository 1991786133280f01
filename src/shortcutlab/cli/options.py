"""Options that several commands share, and the folder that --out stands for."""

import glob
from collections.abc import Callable
from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Folder for the results.", show_default="a folder in runs/"),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results already there.")]
Repeat = Annotated[bool, typer.Option("--overwrite", help="Repeat finished runs.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes.", show_default="one for each core")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, not the summary.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, as in task.strength=0.95. Repeatable."
    ),
]


def default_folder(
    kind: str, source: str, *, overwrite: bool, resumes: Callable[[Path], bool] = lambda _: False
) -> Path:
    """Return ``runs/KIND-SOURCE``, numbered if that is taken, unless one of them ``resumes``."""
    first = Path("runs", f"{kind}-{Path(source).name.split('.')[0]}")
    if overwrite:
        return first
    earlier = filter(resumes, sorted(first.parent.glob(f"{glob.escape(first.name)}*")))
    numbered = (first.with_name(f"{first.name}-{number}") for number in count(2))
    return next(chain(earlier, (path for path in chain([first], numbered) if not path.exists())))
