"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Folder for the results.", show_default="a folder in runs/"),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results already there.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, not the summary.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, as in task.strength=0.95. Repeatable."
    ),
]
