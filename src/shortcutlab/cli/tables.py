"""The options of the commands that read a table."""

from pathlib import Path
from typing import Annotated

import typer

Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="Rows that the model was not trained on: CSV, Parquet, xlsx, ..., or "
        "with --model a folder of images for each class.",
    ),
]
Label = Annotated[
    str | None, typer.Option(metavar="COL", help="Column of true labels. A table needs it.")
]
Attributes = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Column of the suspected shortcut. Repeatable."),
]
Predictions = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Column of the model's predicted labels.")
]
Scores = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL",
        help="Probabilities or logits: the positive class's column, or one for each class, "
        "as in 'prob_*'. Repeatable.",
    ),
]
Thresholds = Annotated[
    list[float] | None,
    typer.Option(
        metavar="X",
        help="The score from which the positive class is predicted.",
        show_default="a probability of 0.5",
    ),
]
Classes = Annotated[
    str | None,
    typer.Option(metavar="A,B,...", help="The label that each score or output stands for."),
]
Subject = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Column of the patient, author or other source of a row."),
]
Partial = Annotated[
    bool, typer.Option("--partial-attribute", help="The attribute is labelled on only some rows.")
]
Text = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Column of texts. Repeat it for pairs.")
]
Image = Annotated[str | None, typer.Option(metavar="COL", help="Column of image paths.")]
Root = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where image paths start.", show_default="the table's folder"),
]
EMBEDDINGS = typer.Option(
    metavar="FILE",
    help="The last layer's input: NPY, NPZ, safetensors or .pt, or columns such as 'emb_*'.",
)
Where = Annotated[
    str | None,
    typer.Option(metavar="COL=VALUE", help="Use only these rows, as in split=validation."),
]
HideInputs = Annotated[
    bool, typer.Option("--hide-inputs", help="Store and show no text or thumbnail.")
]
Controls = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="A legitimate feature to hold fixed. Repeatable."),
]
LabelNoise = Annotated[
    float, typer.Option(metavar="SHARE", help="The share of labels known to be wrong.")
]
Seed = Annotated[int, typer.Option(help="Seed of the folds and subsamples.")]


def split_classes(classes: str | None) -> list[str] | None:
    return None if classes is None else [name.strip() for name in classes.split(",")]
