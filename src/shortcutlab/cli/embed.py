"""`shortcutlab embed`."""

from pathlib import Path
from typing import Annotated

import typer

from shortcutlab._version import __version__
from shortcutlab.cli.options import AsJson, Out, Overwrite, Quiet, results_folder
from shortcutlab.cli.output import print_json, print_sentences

FORMAT_VERSION = 1
_FILES = ("embeddings.npy", "table.parquet", "embed.json")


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
    import numpy as np

    from shortcutlab._core import storage
    from shortcutlab.embedding.api import encode_corpus, gather

    directory = results_folder(out, "embed", source, _FILES, overwrite=overwrite)
    corpus = gather(source, text=text, image=image, layout=layout, split=split, root=root)
    embeddings = encode_corpus(
        corpus,
        encoder,
        size=size,
        max_tokens=max_tokens,
        batch_size=batch_size,
        device=device,
        progress=not quiet,
    )

    array_path, table_path, record_path = (directory / file for file in _FILES)
    with storage.atomic(array_path) as scratch, scratch.open("wb") as file:
        np.save(file, embeddings, allow_pickle=False)
    storage.write_parquet(table_path, corpus.storable_table())
    rows, units = embeddings.shape
    settings = {"text": text, "image": image, "layout": layout, "split": split, "size": size}
    made = {"rows": rows, "units": units, "version": __version__}
    record = {"source": source, "encoder": encoder, **settings, "max_tokens": max_tokens, **made}
    storage.write_document(record_path, record, kind="embed", version=FORMAT_VERSION)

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
