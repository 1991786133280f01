"""Options that several commands share, and the folder that --out stands for."""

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


def results_folder(
    out: Path | None, kind: str, table: str, files: tuple[str, ...], *, overwrite: bool
) -> Path:
    """Return a folder that can be written, before any slow work."""
    from shortcutlab._core.storage import check_writable

    directory = (out or Path("runs") / f"{kind}-{Path(table).name.split('.')[0]}").expanduser()
    stem, number = directory.name, 1
    while out is None and not overwrite and directory.exists():
        number += 1
        directory = directory.with_name(f"{stem}-{number}")
    check_writable(directory, files, overwrite=overwrite)
    return directory
