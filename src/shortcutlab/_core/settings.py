"""The base of every table of settings, and plain-word messages for their faults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from shortcutlab._core.errors import InputError, suggest


class Settings(BaseModel):
    """An immutable table of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        cls.check_keys(table)
        return given(table)

    @classmethod
    def check_keys(cls, table: Mapping[str, Any]) -> None:
        for key, value in table.items():
            if key not in cls.model_fields:
                raise _KeyFault(key, f"is not a setting. {suggest(key, cls.model_fields)}")
            # pydantic would read `steps = true` as one step.
            if isinstance(value, bool) and "bool" not in str(cls.model_fields[key].annotation):
                raise _KeyFault(key, f"cannot be {str(value).lower()}.")

    @classmethod
    def parse(cls, table: Any, *, within: str = "", context: Any = None) -> Self:
        """Validate ``table``, naming a fault by its dotted key under ``within``."""
        try:
            return cls.model_validate(table, context=context)
        except ValidationError as error:
            faults = dict.fromkeys(_describe(fault, within) for fault in error.errors())
            raise InputError("\n".join(faults)) from None


def given(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys that are set. None stands for a key that was left out."""
    return {key: value for key, value in table.items() if value is not None}


class _KeyFault(ValueError):
    def __init__(self, key: str, complaint: str) -> None:
        super().__init__(complaint)
        self.key = key


def _describe(fault: Mapping[str, Any], within: str) -> str:
    # pydantic also lists the branch of a union that it tried, such as "list[int]" or "int".
    parts = [str(part) for part in fault["loc"] if _is_key(part)]
    key = ".".join(filter(None, [within, *parts]))
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, _KeyFault):
        return f"{'.'.join(filter(None, [key, str(cause.key)]))} {cause}"
    if cause is not None:
        return f"{key}: {cause}" if key else str(cause)
    if fault["type"] == "missing":
        return f"{key} is missing."
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} should be a table of settings, not {fault['input']!r}."
    demand = fault["msg"].removeprefix("Input ")
    return f"{key} {demand[0].lower()}{demand[1:]}, not {fault['input']!r}."


def _is_key(part: str | int) -> bool:
    return isinstance(part, str) and part.isidentifier() and part not in ("int", "str", "float")


class Override(str):
    """Text that was set from outside an experiment's file."""


class PathText(str):
    """A setting that names a file or a folder, whose content then counts towards a run's key."""


def folder_of(value: object, info: ValidationInfo) -> Path:
    """Return what a path is relative to: the experiment's file, or for an override, the caller."""
    return Path() if isinstance(value, Override) or info.context is None else Path(info.context)
