"""What audit and repair share: their options, the rows that they read, and the groups printed."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shortcutlab._core.errors import InputError, suggest
from shortcutlab._core.text import printable
from shortcutlab.cli.output import note, print_json, print_lines, print_sentences

if TYPE_CHECKING:
    import pandas as pd

Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE", help="Rows that the model was not trained on: CSV, Parquet, xlsx, ..."
    ),
]
Label = Annotated[str, typer.Option(metavar="COL", help="Column of true labels.")]
Attributes = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Column of the suspected shortcut. Repeatable."),
]
Prediction = Annotated[
    str | None, typer.Option(metavar="COL", help="Column of the model's predicted labels.")
]
EMBEDDINGS = typer.Option(
    metavar="FILE",
    help="The last layer's input: NPY, NPZ, safetensors or .pt, or columns such as 'emb_*'.",
)
Where = Annotated[
    str | None,
    typer.Option(metavar="COL=VALUE", help="Use only these rows, as in split=validation."),
]
Seed = Annotated[int, typer.Option(help="Seed of the folds and subsamples.")]


def input_files(*sources: str | Path | None) -> list[Path]:
    """Return the files that arguments such as ``rows.xlsx:sheet`` name. Some name columns."""
    from shortcutlab.readers.faults import split_key

    files = []
    for source in filter(None, sources):
        with suppress(InputError):
            files.append(split_key(source)[0])
    return files


def read_columns(
    table: str,
    label: str,
    attributes: list[str] | None,
    prediction: str | None,
    conditions: list[str | None],
) -> "pd.DataFrame":
    from shortcutlab.readers.headers import fold
    from shortcutlab.readers.tables import read_table

    wanted = [label, *(attributes or [])]
    if len(set(map(fold, wanted))) < len(wanted):
        raise InputError("The label and each attribute must be different columns.")
    wanted += [prediction] if prediction else []
    wanted += [_split(condition)[0] for condition in conditions if condition]
    return read_table(table, wanted=list(dict.fromkeys(wanted)))


def select(frame: "pd.DataFrame", condition: str | None) -> Any:
    """Mark the rows that meet ``COL=VALUE``, or ``COL=A,B`` for either."""
    import numpy as np

    from shortcutlab.readers.containers import encode, match_levels

    if condition is None:
        return np.ones(len(frame), bool)
    name, text = _split(condition)
    codes, levels = encode(frame[name], name=name)
    values = [text] if text in levels.tolist() else text.split(",")
    found = match_levels(np.array(values, dtype=object), levels)
    if (found < 0).any():
        value = values[found.argmin()]
        raise InputError(f"No row has {name} = {value!r}. {suggest(value, levels)}")
    return np.isin(codes, found)


def arrays(
    frame: "pd.DataFrame",
    chosen: Any,
    label: str,
    attributes: list[str] | None,
    prediction: str | None,
    embeddings: str | None,
) -> dict[str, Any]:
    """Return the chosen rows as the arguments of `audit` or `repair`."""
    from shortcutlab.readers.embeddings import read_embeddings

    matrix = None if embeddings is None else read_embeddings(embeddings, table=frame)
    if any(fnmatchcase(label.lower(), p.strip()) for p in (embeddings or "").lower().split(",")):
        raise InputError(f"The embeddings {embeddings!r} include the label. Narrow the pattern.")
    if not chosen.all():
        frame = part_of(frame, chosen, [label, *(attributes or []), *filter(None, [prediction])])
        matrix = None if matrix is None else matrix[chosen]
    return {
        "y": frame[label],
        "attribute": frame[attributes] if attributes else None,
        "predictions": frame[prediction] if prediction else None,
        "embeddings": matrix,
    }


def part_of(frame: "pd.DataFrame", chosen: Any, names: list[str]) -> "pd.DataFrame":
    """Return some columns of the chosen rows. A gap among them is named by its row in the table."""
    import pandas as pd

    from shortcutlab.readers.cells import whole_if_possible
    from shortcutlab.readers.containers import encode

    part = {}
    for name in names:
        codes, levels = encode(frame[name][chosen], name=name, rows=chosen.nonzero()[0])
        column = pd.Series(levels[codes])
        # Gaps in the other rows have made 1.0 of 1.
        part[name] = whole_if_possible(column) if column.dtype == float else column
    return pd.DataFrame(part)


def show(result: Any, report: Path, *, as_json: bool, sides: dict[str, list[Any]]) -> None:
    """Print an audit or a repair, with a column of group accuracies for each of ``sides``."""
    for warning in result.warnings:
        note(f"Warning: {warning}")
    if as_json:
        print_json({**result.to_dict(), "directory": report.parent, "report": report})
        return
    print_sentences(result.summary)
    print_lines("", *_group_lines(sides), "", f"Report: {report}")


def _group_lines(sides: dict[str, list[Any]], most: int = 16) -> list[str]:
    from shortcutlab.auditing.summary import group_name

    rows = list(zip(*sides.values(), strict=True))
    shown = rows if len(rows) <= most else sorted(rows, key=lambda row: row[0]["accuracy"] or 0)
    cells = [["Group", "Rows", *sides]] + [
        [_one_line(group_name(row[0])), f"{row[0]['count']:,}", *map(_accuracy, row)]
        for row in shown[:most]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in cells
    ]
    if len(rows) > most:
        lines.append(f"and {len(rows) - most:,} more groups")
    return lines


def _one_line(name: str) -> str:
    """Return a name as it will be printed, so that the columns line up."""
    return printable(name).replace("\n", r"\n").replace("\t", r"\t")


def _accuracy(group: dict[str, Any]) -> str:
    if group["accuracy"] is None:
        return "-"
    return "{:.3f} ({:.3f} to {:.3f})".format(group["accuracy"], *group["interval"])


def _split(condition: str) -> tuple[str, str]:
    name, equals, value = condition.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"Choose rows with COL=VALUE, as in split=test, not {condition!r}.")
    return name.strip(), value.strip()
