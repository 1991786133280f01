"""`shortcutlab embed`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shortcutlab.cli.options import AsJson, Out, Overwrite, Quiet, default_folder
from shortcutlab.cli.output import print_json, print_sentences


def embed(
    source: Annotated[
        str, typer.Argument(help="A table, a benchmark's folder, or a labelled image set.")
    ],
    encoder: Annotated[
        str, typer.Option(metavar="NAME", help="A model on the Hugging Face hub, or its folder.")
    ],
    text: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Column of texts. Twice for pairs.")
    ] = None,
    image: Annotated[str | None, typer.Option(metavar="COL", help="Column of image paths.")] = None,
    layout: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="waterbirds, celeba, civilcomments, civilcomments-wilds, multinli or subpopbench.",
        ),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the train, validation or test rows.")
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where image paths start.", show_default="the table's"),
    ] = None,
    size: Annotated[
        int | None, typer.Option(help="Side of the images.", show_default="the encoder's")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(help="Where to cut a text.", show_default="at most 512")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Rows at a time.")] = 32,
    device: Annotated[str, typer.Option(metavar="NAME", help="A PyTorch device.")] = "cpu",
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Turn texts or images into embeddings with a pretrained encoder."""
    from shortcutlab.embedding import api
    from shortcutlab.embedding.store import EMBEDDINGS, TABLE, is_unfinished

    request: dict[str, Any] = {
        "source": source,
        "encoder": encoder,
        "text": text or None,
        "image": image,
        "layout": layout,
        "split": split,
        "root": root,
        "size": size,
        "max_tokens": max_tokens,
        "batch_size": batch_size,
        "device": device,
    }
    directory = out or default_folder(
        "embed", source, overwrite=overwrite, resumes=lambda path: is_unfinished(path, request)
    )
    directory = directory.expanduser()
    rows, units = api.embed(**request, out=directory, overwrite=overwrite, progress=not quiet).shape

    array_path, table_path = directory / EMBEDDINGS, directory / TABLE
    if as_json:
        paths = {"directory": directory, "embeddings": array_path, "table": table_path}
        print_json({"rows": rows, "units": units, **paths})
    else:
        print_sentences(
            [
                f"Embedded {rows:,} rows in {units:,} units with {encoder}.",
                f"Embeddings: {array_path}",
                f"Their rows: {table_path}",
            ]
        )
