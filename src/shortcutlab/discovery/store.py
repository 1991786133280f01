"""The stored format of a discovery."""

import dataclasses
import os
from collections.abc import Iterable
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from shortcutlab._core import storage
from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import Format, ResultFolder
from shortcutlab._core.ownership import REPORT
from shortcutlab.auditing.edits.images import PasteRegion, ShiftStatistic
from shortcutlab.auditing.edits.tables import SetColumns
from shortcutlab.auditing.edits.text import InsertWords
from shortcutlab.auditing.store import EXAMPLES, read_examples, write_with_examples
from shortcutlab.discovery.results import DOCUMENT, Candidate, Discovery
from shortcutlab.discovery.rules import Rule

ROWS, DONORS = "rows.parquet", "donors.npz"
DISCOVERY = Format("discovery", 1, (ROWS, DONORS, EXAMPLES, "attributes.csv", REPORT))
_EDITS = {each.__name__: each for each in (InsertWords, PasteRegion, ShiftStatistic, SetColumns)}
_RULE: TypeAdapter[Rule] = TypeAdapter(Rule)


def save(
    found: Discovery,
    directory: str | os.PathLike[str],
    *,
    overwrite: bool,
    inputs: Iterable[str | os.PathLike[str]],
    show_inputs: bool,
) -> Path:
    from shortcutlab.discovery.report import draw_report

    donors: dict[str, Any] = {}
    rules = []
    for at, each in enumerate(found.candidates):
        is_pasted = isinstance(each.edit, PasteRegion)
        if is_pasted and show_inputs:
            donors[str(at)] = getattr(each.edit, "donor", None)
        edit = None if each.edit is None or (is_pasted and not show_inputs) else _fields(each.edit)
        rules.append({"rule": each.rule.model_dump(), "edit": edit})
    # Columns are stored by their number, so that no name can clash with "searched" or "row".
    rows = found.attributes.set_axis(list(map(str, range(found.attributes.shape[1]))), axis=1)
    rows = rows.assign(searched=found.searched_rows.to_numpy())
    folder = ResultFolder(directory, DISCOVERY, overwrite=overwrite, inputs=inputs)
    with folder.saving() as stage:
        examples = found.examples if show_inputs else None
        write_with_examples(stage, DISCOVERY, found.to_dict() | {"rules": rules}, examples)
        storage.write_parquet(stage / ROWS, rows.assign(row=_row_names(rows.index)))
        table = found.attributes.reset_index(drop=True)
        table.insert(0, "row", _row_names(rows.index), allow_duplicates=True)
        storage.write_csv(stage / "attributes.csv", table)
        if donors:
            storage.write_arrays(stage / DONORS, donors)
        draw_report(stage, stage)
    return folder.report


def _row_names(index: pd.Index) -> Any:
    return index if index.nlevels == 1 and index.dtype.kind in "iufM" else list(map(str, index))


def _fields(edit: Any) -> dict[str, Any] | None:
    names = [each.name for each in dataclasses.fields(edit) if each.name != "donor"]
    values = {name: getattr(edit, name) for name in names}
    if isinstance(edit, SetColumns):  # A key may be a number.
        cells = [(key, None if pd.isna(each) else each) for key, each in edit.values.items()]
        parts = [part for cell in cells for part in cell if part is not None]
        if not all(
            isinstance(each, str | int | float) and each not in (inf, -inf) for each in parts
        ):
            return None
        values = {"values": cells}
    return {"type": type(edit).__name__, **values}


def load_discovery(directory: str | os.PathLike[str]) -> Discovery:
    """Read a result that `Discovery.save` or the command wrote."""
    return ResultFolder(directory, DISCOVERY).read(_read)


def _read(directory: Path) -> Discovery:
    stored = DISCOVERY.read_document(directory, [*DOCUMENT, "rules"])
    donors = storage.read_arrays(directory / DONORS) if (directory / DONORS).exists() else {}
    rows = storage.read_parquet(directory / ROWS)
    try:
        candidates = [
            Candidate(
                **record,
                rule=_RULE.validate_python(more["rule"]),
                edit=more["edit"] and _edit(more["edit"], donors.get(str(at))),
            )
            for at, (record, more) in enumerate(
                zip(stored["candidates"], stored["rules"], strict=True)
            )
        ]
        rows = rows.set_index("row").rename_axis(None)
        searched = rows.pop("searched")
        attributes = rows.set_axis([each.name for each in candidates if each.confirmed], axis=1)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"The discovery in {directory} is damaged: its files do not fit."
        ) from error
    return Discovery(
        **{name: stored[name] for name in DOCUMENT if name != "candidates"},
        candidates=candidates,
        attributes=attributes,
        searched_rows=searched,
        examples=read_examples(directory, stored),
    )


def _edit(fields: dict[str, Any], donor: Any) -> Any:
    kind = _EDITS[fields.pop("type")]
    if kind is SetColumns:
        return SetColumns(
            {key: float("nan") if value is None else value for key, value in fields["values"]}
        )
    if kind is PasteRegion:
        return None if donor is None else PasteRegion(donor, **fields)
    return kind(**fields)
