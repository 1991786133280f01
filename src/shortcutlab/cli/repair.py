"""The repair command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli import tables
from shortcutlab.cli.options import AsJson, Out, Overwrite, default_folder


def repair(
    table: tables.Table,
    label: tables.Label,
    embeddings: Annotated[str, tables.EMBEDDINGS],
    attribute: tables.Attributes = None,
    prediction: tables.Predictions = None,
    score: tables.Scores = None,
    threshold: tables.Thresholds = None,
    classes: tables.Classes = None,
    subject: tables.Subject = None,
    partial_attribute: tables.Partial = False,
    head: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The present last layer: an NPZ of weight and bias."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="dfr, group-balanced, class-balanced, afr or self.",
            show_default="dfr, or class-balanced with no attribute",
        ),
    ] = None,
    where: tables.Where = None,
    test: Annotated[
        str | None,
        typer.Option(
            metavar="COL=VALUE",
            help="Hold these rows out and measure on them.",
            show_default="cross-fit",
        ),
    ] = None,
    seed: tables.Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Retrain a model's last layer so that it drops a shortcut, and measure the change."""
    from shortcutlab._core.folders import ResultFolder
    from shortcutlab.auditing.recipes import choose_method
    from shortcutlab.auditing.repair import repair as run_repair
    from shortcutlab.auditing.store import REPAIR
    from shortcutlab.cli.columns import Columns, select

    choose_method(method, has_attribute=bool(attribute))
    directory = out or default_folder("repair", table, overwrite=overwrite)
    inputs = tables.input_files(table, embeddings, head)
    ResultFolder(directory, REPAIR, overwrite=overwrite, inputs=inputs).check()
    columns = Columns(
        table, label, attribute or [], prediction or [], score or [], subject,
        partial=partial_attribute,
    )  # fmt: skip
    frame = columns.read(where, test)
    chosen, held = select(frame, where), None
    if test is not None:
        held = select(frame, test)
        chosen |= held
    models = columns.outputs(frame, chosen)
    if len(models) > 1 or len(threshold or []) > 1:
        raise InputError("A repair is of one model. Give its --prediction or --score alone.")
    fix = run_repair(
        **columns.arrays(frame, chosen),
        **models["model"],
        threshold=threshold[0] if threshold else None,
        classes=tables.split_classes(classes),
        embeddings=columns.embeddings(frame, chosen, embeddings),
        head=None if head is None else _read_head(head),
        method=method,
        test=None if held is None else held[chosen],
        seed=seed,
    )
    report = fix.save(directory, overwrite=overwrite, inputs=inputs)
    sides = {"Before": fix.before["groups"], "After": fix.after["groups"]}
    tables.show(fix, report, as_json=as_json, sides=sides)


def _read_head(path: Path) -> tuple[Any, Any]:
    from shortcutlab._core.storage import read_arrays

    arrays = read_arrays(path)
    if "weight" not in arrays:
        raise InputError(
            f"{path} has no array called weight. Save it with "
            "numpy.savez(path, weight=weight, bias=bias)."
        )
    return arrays["weight"], arrays.get("bias")
