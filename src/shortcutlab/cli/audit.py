"""The audit command."""

from pathlib import Path
from typing import Annotated

import typer

from shortcutlab._core.errors import InputError
from shortcutlab.cli import tables
from shortcutlab.cli.options import AsJson, Out, Overwrite, default_folder
from shortcutlab.cli.output import note


def audit(
    table: tables.Table,
    label: tables.Label,
    attribute: tables.Attributes = None,
    prediction: tables.Prediction = None,
    embeddings: Annotated[str | None, tables.EMBEDDINGS] = None,
    where: tables.Where = None,
    grouping: Annotated[
        str,
        typer.Option(
            metavar="HOW", help="How several attributes make groups: each, crossed or present."
        ),
    ] = "each",
    training: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE|COL=VALUE",
            help="The training rows, for the training-weighted accuracy.",
        ),
    ] = None,
    seed: tables.Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Test whether a model leans on a shortcut, and whether it knows the real feature."""
    if prediction is None and embeddings is None:
        raise InputError("There is nothing to audit. Give --prediction, --embeddings or both.")
    import numpy as np

    from shortcutlab._core.folders import ResultFolder
    from shortcutlab.auditing.audit import audit as run_audit
    from shortcutlab.auditing.store import AUDIT
    from shortcutlab.readers.tables import read_table

    directory = out or default_folder("audit", table, overwrite=overwrite)
    inputs = tables.input_files(table, embeddings, training)
    ResultFolder(directory, AUDIT, overwrite=overwrite, inputs=inputs).check()
    among = training if training and "=" in training and not Path(training).exists() else None
    frame = tables.read_columns(table, label, attribute, prediction, [where, among])
    chosen = tables.select(frame, where)
    groups = None
    if training is not None:
        wanted = [label, *(attribute or [])]
        if among:
            trained = tables.select(frame, among)
            seen = tables.part_of(frame, trained, wanted)
            if both := int((trained & chosen).sum()):
                note(
                    f"Warning: {both:,} of the audited rows are training rows, which flatter the "
                    "model. Choose the others with --where."
                )
        else:
            seen = read_table(training, wanted=wanted)
        groups = seen[label], seen[wanted[1:]]
    found = run_audit(
        **tables.arrays(frame, chosen, label, attribute, prediction, embeddings),
        grouping=grouping,
        training_groups=groups,
        seed=seed,
    )
    if found.suspects is not None:
        found.suspects["row"] = np.flatnonzero(chosen)[found.suspects["row"]]
    report = found.save(directory, overwrite=overwrite, inputs=inputs)
    tables.show(found, report, as_json=as_json, sides={"Accuracy": found.to_dict()["groups"]})
