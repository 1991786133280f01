"""The public benchmarks, in the layouts in which they are published."""

import io
import string
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError, check_choice
from shortcutlab.readers.compressed import read_unpacked
from shortcutlab.readers.faults import existing, reading, visible
from shortcutlab.readers.headers import locate
from shortcutlab.readers.listings import SPLITS, Listing, named, refuse_gaps, split_names
from shortcutlab.readers.tables import read_table
from shortcutlab.readers.text import to_utf8

__all__ = ["LAYOUTS", "read_benchmark"]

IDENTITIES = (
    *("male", "female", "LGBTQ", "christian"),
    *("muslim", "other_religions", "black", "white"),
)
NEGATIONS = frozenset({"nobody", "no", "never", "nothing"})
# By split, then label, then attribute, as Sagawa, Koh, Hashimoto and Liang (2020) published them.
_WATERBIRDS_COUNTS = [3498, 184, 56, 1057, 467, 466, 133, 133, 2255, 2255, 642, 642]
_CELEBA_TRAINING_COUNTS = [71629, 66874, 22880, 1387]
# SubpopBench's: 3 in BREEDS and CXRMultisite, and the others in ImageNetBG.
_FURTHER_SPLITS = ("3", "mixed_rand", "only_fg", "no_fg")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def read_benchmark(layout: str, path: str | Path) -> pd.DataFrame:
    """Return a benchmark's rows, given one of `LAYOUTS` and its folder or its main file.

    The columns are ``label``, ``attribute`` and ``split`` (train, validation or test), and the
    input: ``image``, ``text``, or ``premise`` and ``hypothesis``. No image is opened.

    >>> _ = Path("few.csv").write_text("id,filename,split,y,a\\n1,a.jpg,0,1,1\\n2,b.jpg,2,0,1\\n")
    >>> read_benchmark("subpopbench", "few.csv")["split"].tolist()
    ['train', 'test']
    """
    listing = read_listing(layout, path)
    if listing.image is None:
        return listing.table
    return listing.table.assign(image=[str(listing.folder / name) for name in listing.table.image])


def read_listing(layout: str, path: str | Path) -> Listing:
    check_choice("layout", layout, LAYOUTS)
    place = existing(path)
    with reading(place):
        return _LOADERS[layout](place)


def _find(place: Path, *patterns: str) -> Path:
    """Return ``place`` if it is a file, or the one match in it or a level or two below."""
    if place.is_file():
        return place
    for depth in ("", "*/", "*/*/"):
        for pattern in patterns:
            found = sorted(p for p in place.glob(depth + pattern) if not p.name.startswith("."))
            if len(found) > 1:
                raise InputError(f"Both {found[0]} and {found[1]} could be meant. Name the file.")
            if found:
                return found[0]
    raise InputError(f"There is no {' or '.join(patterns)} in {place}.")


def _column(table: pd.DataFrame, *names: str) -> pd.Series:
    """Return the column with any of the names that different copies use."""
    known = {str(name).lower(): name for name in table}
    for name in names:
        if name.lower() in known:
            return table[known[name.lower()]]
    return table.iloc[:, locate(names[0], list(table))]


def _counts(rows: pd.DataFrame, *levels: tuple[str, ...]) -> list[int]:
    sizes = rows.groupby(["split", "label", "attribute"]).size()
    return list(sizes.reindex(pd.MultiIndex.from_product(levels), fill_value=0).tolist())


def _compare(name: str, found: list[int], official: list[int]) -> None:
    if found != official:
        warnings.warn(
            f"This copy of {name} has the group counts {found}, not the official {official}. "
            "Its results cannot be compared with published ones.",
            stacklevel=2,
        )


def _waterbirds(place: Path) -> Listing:
    file = _find(place, "metadata.csv", "metadata_waterbirds.csv")
    table = read_table(file, wanted=["y", "split"])
    birds, places = ("landbird", "waterbird"), ("land", "water")
    rows = pd.DataFrame(
        {
            "image": _column(table, "img_filename", "filename"),
            "label": named(table["y"], (0, 1), birds),
            "attribute": named(_column(table, "place", "a"), (0, 1), places),
            "split": split_names(table["split"]),
        }
    )
    _compare("Waterbirds", _counts(rows, SPLITS, birds, places), _WATERBIRDS_COUNTS)
    return Listing("Waterbirds", rows, _image_folder(file.parent, rows), image="image")


def _celeba(place: Path) -> Listing:
    file = _find(place, "list_attr_celeba.csv", "list_attr_celeba.txt")
    folder = celeba_folder(place)
    parts_file = _find(folder, "list_eval_partition.csv", "list_eval_partition.txt")
    marks, parts = _celeba_list(file, ["Blond_Hair", "Male"]), _celeba_list(parts_file, [])
    split = parts.iloc[:, -1].reindex(marks.index)
    if split.isna().any():
        raise InputError(f"{parts_file} does not list {split.index[split.isna()][0]}.")
    hair, sexes = ("not blond", "blond"), ("female", "male")
    rows = pd.DataFrame(
        {
            "image": marks.index,
            "label": named(marks["Blond_Hair"].replace(0, -1), (-1, 1), hair),
            "attribute": named(marks["Male"].replace(0, -1), (-1, 1), sexes),
            "split": split_names(split),
        }
    ).reset_index(drop=True)
    _compare("CelebA", _counts(rows, ("train",), hair, sexes), _CELEBA_TRAINING_COUNTS)
    return Listing("CelebA", rows, _image_folder(folder, rows), image="image")


def celeba_folder(place: Path) -> Path:
    """Return the folder that holds all of CelebA, given it or its list of attributes."""
    folder = place if place.is_dir() else place.parent
    above = folder.resolve().parent
    # As it is published, Anno/ has the attributes, Eval/ the splits and Img/ the images.
    is_published = folder.resolve().name.lower() == "anno" and any(above.glob("*/list_eval_part*"))
    return above if is_published else folder


def _celeba_list(path: Path, wanted: list[str]) -> pd.DataFrame:
    """Return one of CelebA's lists, indexed by image."""
    if path.suffix == ".csv":
        table = read_table(path, wanted=wanted, verbatim=["image_id"]).set_index("image_id")
    else:
        with reading(path, ValueError):
            data = to_utf8(read_unpacked(path), path)
            stated = int(data.split(maxsplit=1)[0]) if wanted and data.strip() else None
            # The attributes follow a line with their count; their header skips the image.
            options = {"skiprows": 1} if wanted else {"names": ["image", "partition"]}
            table = pd.read_csv(io.BytesIO(data), sep=r"\s+", index_col=0, **options)
            if stated is not None and stated != len(table):
                raise EOFError(f"it announces {stated:,} rows and has {len(table):,}")
            for name in wanted:
                locate(name, list(table))
    if table.index.has_duplicates:
        raise InputError(f"{path} lists {table.index[table.index.duplicated()][0]} twice.")
    return table


def _image_folder(folder: Path, rows: pd.DataFrame) -> Path:
    """Return the folder where the paths start, which archives put up to two levels down."""
    first = str(rows["image"].iloc[0]).replace("\\", "/")
    level = [folder]
    for _ in range(3):
        for candidate in level:
            if (candidate / first).is_file():
                return candidate
        level = [path for parent in level[:20] for path in visible(parent) if path.is_dir()]
    return folder


def _civilcomments(place: Path, *, overlapping: bool) -> Listing:
    file = _find(place, "all_data_with_identities.csv")
    table = read_table(file, wanted=["split", "toxicity", *IDENTITIES], verbatim=["comment_text"])
    for name in ("toxicity", *IDENTITIES):
        if table[name].dtype.kind not in "biuf":
            raise InputError(f"Column {name!r} should hold fractions from 0 to 1.")
        refuse_gaps(table[name], name)
    present = table[list(IDENTITIES)] >= 0.5
    mentioned = present.any(axis=1)
    rows = pd.DataFrame(
        {
            "text": table["comment_text"].fillna(""),  # An empty comment is still a comment.
            "label": np.where(table["toxicity"] >= 0.5, "toxic", "not toxic"),
            "attribute": np.where(mentioned, "identity", "no identity"),
            "split": split_names(table["split"]),
        }
    )
    if not overlapping:
        return Listing("CivilComments (4 groups)", rows, file.parent, text=("text",))
    # Training needs one group a row. The rarest identity is the one most easily drowned out.
    rarest_first = present[present.sum().sort_values(kind="stable").index]
    rows["attribute"] = rarest_first.idxmax(axis=1).where(mentioned, "no identity")
    name = "CivilComments (16 overlapping groups)"
    return Listing(name, rows.join(present), file.parent, text=("text",), overlapping=IDENTITIES)


def _multinli(place: Path) -> Listing:
    if place.is_file():
        return _pairs(_multinli_file(place), place.parent)
    train = _find(place, "*train*.jsonl", "*train*.parquet")
    parts = [_multinli_file(train).assign(split="train")]
    for split, word in (("validation", "_matched"), ("test", "_mismatched")):
        for file in sorted(train.parent.glob(f"[!.]*{word}*{train.suffix}")):
            if "unlabeled" not in file.name:
                parts.append(_multinli_file(file).assign(split=split))
    rows = pd.concat(parts, ignore_index=True)
    if found := sorted(place.glob("**/metadata_random.csv")):
        rows["split"] = _random_splits(found[0], rows)
    return _pairs(rows, place)


def _pairs(rows: pd.DataFrame, folder: Path) -> Listing:
    return Listing("MultiNLI", rows, folder, text=("premise", "hypothesis"))


def _multinli_file(file: Path) -> pd.DataFrame:
    table = read_table(file)
    table = table[~_column(table, "gold_label", "label").astype(str).isin(["-", "-1"])]
    label = _column(table, "gold_label", "label")
    classes = ("entailment", "neutral", "contradiction")  # As Hugging Face's copy numbers them.
    hypothesis = _column(table, "sentence2", "hypothesis").fillna("")
    rows = pd.DataFrame(
        {
            "premise": _column(table, "sentence1", "premise").fillna(""),
            "hypothesis": hypothesis,
            "label": named(label, range(3) if label.dtype.kind in "iu" else classes, classes),
            "attribute": ["negation" if has_negation(h) else "no negation" for h in hypothesis],
        }
    )
    if "split" in table:
        rows["split"] = split_names(table["split"])
    return rows.reset_index(drop=True)


def has_negation(text: str) -> bool:
    """Look for the four words that define the benchmark's attribute. "Not" is not one of them."""
    return not NEGATIONS.isdisjoint(text.translate(_NO_PUNCTUATION).lower().split())


def _random_splits(file: Path, rows: pd.DataFrame) -> pd.Series:
    table = read_table(file, wanted=["gold_label", "split"])
    labels = named(table["gold_label"], range(3), ("contradiction", "entailment", "neutral"))
    if labels.tolist() != rows["label"].tolist():
        raise InputError(
            f"The {len(labels):,} labels in {file} are not those of the {len(rows):,} pairs beside "
            "it. It needs the original train, dev_matched and dev_mismatched files."
        )
    return split_names(table["split"])


def _subpopbench(place: Path) -> Listing:
    file = _find(place, "metadata*.csv")
    table = read_table(file, wanted=["split", "y", "a"], verbatim=["filename"])
    further = table["split"].astype(str).isin(_FURTHER_SPLITS)
    if further.any():
        names = ", ".join(sorted(set(table["split"][further].astype(str))))
        warnings.warn(
            f"{further.sum():,} rows of {file.name} are in further test sets ({names}), and are "
            "left out. To test on one, make it the test split in a copy of the file.",
            stacklevel=2,
        )
        table = table[~further].reset_index(drop=True)
    if table.empty:
        raise InputError(f"{file} has no train, validation or test rows.")
    rows = table.rename(columns={"filename": "image", "y": "label", "a": "attribute"})
    rows = rows[["image", "label", "attribute"]].assign(split=split_names(table["split"]))
    return Listing(file.name, rows, _image_folder(file.parent, rows), image="image")


_LOADERS: dict[str, Callable[[Path], Listing]] = {
    "waterbirds": _waterbirds,
    "celeba": _celeba,
    "civilcomments": lambda place: _civilcomments(place, overlapping=False),
    "civilcomments-wilds": lambda place: _civilcomments(place, overlapping=True),
    "multinli": _multinli,
    "subpopbench": _subpopbench,
}
LAYOUTS = tuple(_LOADERS)
