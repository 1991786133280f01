"""The discover command."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli import candidates, models, tables
from shortcutlab.cli.options import AsJson, Out, Overwrite, Quiet, default_folder
from shortcutlab.cli.output import print_result

if TYPE_CHECKING:
    from shortcutlab.cli.rows import TableRows


def discover(
    table: tables.Table,
    label: tables.Label = None,
    prediction: tables.Predictions = None,
    score: tables.Scores = None,
    threshold: tables.Thresholds = None,
    classes: tables.Classes = None,
    embeddings: Annotated[str | None, tables.EMBEDDINGS] = None,
    model: models.Model = None,
    device: models.Device = None,
    text: tables.Text = None,
    image: tables.Image = None,
    root: tables.Root = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL",
            help="Search these columns, as in 'lab_*'. Repeatable.",
            show_default="all that no other flag names",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Do not search these columns. Repeatable."),
    ] = None,
    source: candidates.Sources = None,
    name_with: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A pretrained classifier whose labels name directions of the embeddings, such as "
            "microsoft/resnet-50.",
        ),
    ] = None,
    hide_inputs: tables.HideInputs = False,
    subject: tables.Subject = None,
    control: tables.Controls = None,
    label_noise: tables.LabelNoise = 0.0,
    where: tables.Where = None,
    seed: tables.Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Search for the words, image statistics, columns or clusters that a model leans on."""
    models.check_flags(model, device, prediction=prediction, score=score, embeddings=embeddings)
    if not (prediction or score or model):
        raise InputError("Give the model's --score or --prediction, or the model as --model.")

    from shortcutlab._core.folders import ResultFolder
    from shortcutlab.cli.columns import Columns
    from shortcutlab.cli.rows import TableRows, select
    from shortcutlab.discovery.api import discover as run_discovery
    from shortcutlab.discovery.sentences import candidate_table
    from shortcutlab.discovery.store import DISCOVERY
    from shortcutlab.readers.faults import files_named

    directory = out or default_folder("discovery", table, overwrite=overwrite)
    files = files_named(table, embeddings)
    ResultFolder(directory, DISCOVERY, overwrite=overwrite, inputs=files).check()
    label, image, is_folder = models.default_columns(table, model, label, image)
    columns = Columns(
        table, label, [], prediction or [], score or [], subject, control or [],
        text=text or [], image=image, is_folder=is_folder,
    )  # fmt: skip
    frame = columns.read(where)
    rows = TableRows(columns, frame, select(frame, where), root)
    outputs = rows.outputs()
    if len(outputs) > 1 or len(threshold or []) > 1:
        raise InputError("A search is of one model. Give its --prediction or --score alone.")
    given = rows.arrays()
    names = _searched(rows, embeddings, column or [], ignore or [])
    inputs = rows.to_search(names) if names else None
    if model is not None:
        given |= models.arguments(model, device, rows)
    found = run_discovery(
        **given,
        **outputs["model"],
        inputs=inputs,
        threshold=threshold[0] if threshold else None,
        classes=tables.split_classes(classes),
        embeddings=rows.embeddings(embeddings),
        label_noise=label_noise,
        sources=source or (),
        name_with=name_with,
        seed=seed,
        progress=not quiet,
    )
    found = _numbered(found, rows.numbers)
    report = found.save(directory, overwrite=overwrite, inputs=files, show_inputs=not hide_inputs)
    lines = candidate_table(found.to_dict()["candidates"])
    print_result(found, [lines], as_json=as_json, report=report)


def _searched(
    rows: "TableRows", embeddings: str | None, only: list[str], ignore: list[str]
) -> list[str]:
    """Return the columns to search: the texts or images, and the chosen or remaining others."""
    from shortcutlab.readers.embeddings import embedding_columns, select_columns

    columns, frame = rows.columns, rows.frame

    def matching(patterns: list[str]) -> list[str]:
        split = (
            part for each in patterns for part in ([each] if each in frame else each.split(","))
        )
        return select_columns(frame, split)

    inputs = [*columns.text, *filter(None, [columns.image])]
    named = {columns.label, columns.subject, *columns.predictions, *columns.controls}
    named |= {
        *matching(columns.scores),
        *(embedding_columns(embeddings, frame) if embeddings else []),
    }
    if clash := named & set(only):
        raise InputError(f"--column {clash.pop()!r} has another role already. Leave it out.")
    left_out = named | set(matching(ignore))
    others = matching(only) if only else list(frame)
    return [name for name in dict.fromkeys([*inputs, *others]) if name not in left_out]


def _numbered(found: Any, rows: Any) -> Any:
    """Number the rows as the table does."""
    if found.examples is not None:
        found.examples["row"] = rows[found.examples["row"].to_numpy(int)]
    attributes, searched = (each.set_axis(rows) for each in (found.attributes, found.searched_rows))
    return replace(found, attributes=attributes, searched_rows=searched)
