"""Turn texts or images into embeddings with a pretrained encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.readers.benchmarks import read_listing
from shortcutlab.readers.containers import to_array
from shortcutlab.readers.faults import names_a_table, split_key
from shortcutlab.readers.headers import locate
from shortcutlab.readers.images import NAMED_SETS, ImageSet, read_images
from shortcutlab.readers.imageset import as_pixels
from shortcutlab.readers.listings import Listing, list_table
from shortcutlab.readers.pictures import read_pictures
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import decode


@dataclass(frozen=True, eq=False)
class Corpus:
    """What is to be embedded, and a table with a row for each."""

    table: pd.DataFrame
    texts: Sequence[Sequence[str]] = ()
    images: NDArray[np.uint8] | Sequence[Path] = ()

    def storable_table(self) -> pd.DataFrame:
        """Return the table with text in its columns of mixed types, which Parquet cannot hold."""
        table = self.table.copy(deep=False)
        for name in table.columns[table.dtypes == np.dtype(object)]:
            if pd.api.types.infer_dtype(table[name]).startswith("mixed"):
                table[name] = table[name].map(_as_text, na_action="ignore")
        return table


def _as_text(cell: object) -> str:
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def embed(
    source: Any,
    *,
    encoder: str | Path,
    text: str | Sequence[str] | None = None,
    image: str | None = None,
    layout: str | None = None,
    split: str | None = None,
    root: str | Path | None = None,
    size: int | None = None,
    max_tokens: int | None = None,
    batch_size: int = 32,
    device: str = "cpu",
    progress: bool = True,
) -> Floats:
    """Return float32 embeddings of shape (rows, units), in the order of ``source``.

    Args:
        source: A table (a file or a DataFrame), a benchmark's folder, a labelled image set, an
            array of images, or a list of texts, of pairs of texts, or of `Path` objects.
        encoder: A model's name on the Hugging Face hub, or a folder that holds one.
        text: A table's column of texts, or its two columns of pairs.
        image: A table's column of image paths.
        layout: The benchmark that ``source`` is, such as ``"waterbirds"``.
        split: Embed only the train, validation or test rows.
        root: Where image paths start. The default is the table's folder.
        size: Stretch images to this height and width, and not to the encoder's own.
        max_tokens: Cut each text or pair after this many tokens. The default is at most 512.
        batch_size: How many rows pass through the encoder at once.
        device: Any device that PyTorch offers.
        progress: Show a progress bar, if standard error is a terminal.

    >>> embed(["A fine film."], encoder="FacebookAI/roberta-base").shape  # doctest: +SKIP
    (1, 768)
    """
    corpus = gather(source, text=text, image=image, layout=layout, split=split, root=root)
    return encode_corpus(
        corpus,
        str(encoder),
        size=size,
        max_tokens=max_tokens,
        batch_size=batch_size,
        device=device,
        progress=progress,
    )


def gather(
    source: Any,
    *,
    text: str | Sequence[str] | None,
    image: str | None,
    layout: str | None,
    split: str | None,
    root: str | Path | None,
) -> Corpus:
    """Read and check everything that `embed` takes as a source, before an encoder is loaded."""
    columns = (text,) if isinstance(text, str) else tuple(text or ())
    if sum(map(bool, (columns, image, layout))) > 1 or len(columns) > 2:
        raise InputError("Give only one of: a layout, an image column, or one or two text columns.")
    listing = _listing(source, columns, image, layout)
    if root is not None and (listing is None or listing.image is None):
        raise InputError("root has no effect, as there are no image paths.")
    if listing is None:
        return _image_set(source, split)
    listing = listing if split is None else listing.only(split)
    if listing.table.empty:
        raise InputError("There are no rows to embed.")
    if listing.image is None:
        return Corpus(listing.table, texts=listing.texts())
    return Corpus(listing.table, images=listing.paths(root))


def _listing(
    source: Any, text: tuple[str, ...], image: str | None, layout: str | None
) -> Listing | None:
    is_path, named = isinstance(source, str | Path), bool(text or image)
    if layout is not None:
        if not is_path:
            raise InputError("With a layout, the source is the benchmark's folder or main file.")
        return read_listing(layout, source)
    if is_path and named:
        return list_table(Path(source), image=image, text=text)
    if isinstance(source, pd.DataFrame) and named:
        names = [*text, *filter(None, [image])]
        known = [str(name) for name in source]
        table = source.assign(**{name: source.iloc[:, locate(name, known)] for name in names})
        return Listing("the table", table, Path(), image=image, text=text)
    if named:
        raise InputError("text and image name columns, but the source is not a table.")
    if isinstance(source, pd.DataFrame) or (is_path and _is_table(source)):
        raise InputError(
            "Say what the table holds: its column of texts (--text), its column of image paths "
            "(--image), or its layout (--layout)."
        )
    return None if is_path or isinstance(source, ImageSet) else _plain_list(source)


def _is_table(source: str | Path) -> bool:
    return source not in NAMED_SETS and names_a_table(split_key(source)[0])


def _plain_list(source: Any) -> Listing | None:
    array = to_array(source, name="source")
    if array.ndim > 2 or (array.size and array.dtype.kind not in "OUT"):
        return None
    table = pd.DataFrame(array).rename(columns=lambda at: ("text", "pair", "more")[min(at, 2)])
    if "more" in table:
        raise InputError(f"Each row should be a text or a pair, not {array.shape[1]} texts.")
    if array.size and isinstance(array.flat[0], Path):
        return Listing("the list", table, Path(), image="text")
    if odd := [cell for cell in array.flat if not isinstance(cell, str) and pd.notna(cell)]:
        raise InputError(f"A list should hold texts or Path objects, not {type(odd[0]).__name__}.")
    return Listing("the list", table, Path(), text=tuple(table))


def _image_set(source: Any, split: Any) -> Corpus:
    if isinstance(source, str | Path):
        source = read_images(source, split=split or "train")
    elif split is not None:
        raise InputError("split has no effect on images that are already read.")
    if isinstance(source, ImageSet):
        labels = np.array(source.class_names)[source.y]
        return Corpus(pd.DataFrame({"label": labels}), images=source.x)
    pixels = as_pixels(to_array(source, name="source"))
    return Corpus(pd.DataFrame(index=range(len(pixels))), images=pixels)


def encode_corpus(
    corpus: Corpus,
    name: str,
    *,
    size: int | None,
    max_tokens: int | None,
    batch_size: int,
    device: str,
    progress: bool,
) -> Floats:
    """Pass every row through the encoder called ``name``, a batch at a time."""
    check_count("batch_size", batch_size, least=1)
    if size is not None:
        check_count("size", size, least=1, most=4096)
    if max_tokens is not None:
        check_count("max_tokens", max_tokens, least=8)
    for module in ("torch", "transformers"):
        require(module, extra="pretrained", purpose="Embedding")
    import torch
    from rich.console import Console
    from rich.progress import track

    from shortcutlab.learners.pretrained import load_encoder
    from shortcutlab.learners.pytorch.network import usable_device

    place = usable_device(device, setting="The device")
    inputs = "texts" if corpus.texts else "images"
    network = load_encoder(name, inputs=inputs, size=size, max_tokens=max_tokens)
    network.to(place)

    order, batch_of = _batches(corpus, getattr(network, "size", 0), device)
    console, embeddings = Console(stderr=True), None
    starts, hidden = range(0, len(order), batch_size), not (progress and console.is_terminal)
    for start in track(starts, f"Embedding {len(order):,} rows", console=console, disable=hidden):
        rows = order[start : start + batch_size]
        with torch.inference_mode():
            batch = network(batch_of(rows)).cpu().numpy()
        if embeddings is None:
            embeddings = np.empty((len(order), batch.shape[1]), np.float32)
        embeddings[rows] = batch
    assert embeddings is not None
    return embeddings


def _batches(corpus: Corpus, size: int, device: str) -> tuple[Codes, Callable[[Codes], Any]]:
    """Return the order in which to take the rows, and what turns some into an encoder's input."""
    import torch

    texts, images = corpus.texts, corpus.images
    if texts:
        # Texts of like length need little padding. The longest go first, so memory fails early.
        order = np.argsort([-sum(map(len, row)) for row in texts], kind="stable")
        return order, lambda rows: [texts[row] for row in rows]

    def pixels(rows: Codes) -> torch.Tensor:
        if isinstance(images, np.ndarray):
            x = images[rows]
        else:
            x = read_pictures([images[row] for row in rows], size=size)
        return torch.from_numpy(decode(x)).permute(0, 3, 1, 2).to(device)

    return np.arange(len(images)), pixels
