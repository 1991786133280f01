"""The findings format."""

import os
from pathlib import Path

from pydantic import ValidationError

from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import Format, ResultFolder, page_files
from shortcutlab.findings.claims import CLAIMS
from shortcutlab.findings.results import Finding, Findings

MARKDOWN, TABLE, STUDIES = "findings.md", "findings.csv", "studies"
FORMAT = Format("findings", 1, (MARKDOWN, TABLE, *page_files(*CLAIMS)))


def write_findings(findings: Findings, directory: Path) -> None:
    FORMAT.write_document(directory, {"findings": [finding.model_dump() for finding in findings]})


def load_findings(directory: str | os.PathLike[str]) -> Findings:
    """Read a folder that `reproduce` wrote, in this release or any earlier one."""
    return ResultFolder(directory, FORMAT).read(read_findings)


def read_findings(directory: Path) -> Findings:
    path = directory / FORMAT.document
    if not path.is_file():
        raise InputError(f"{directory} holds no findings: it has no {FORMAT.document}.")
    document = FORMAT.read_document(directory)
    try:
        return Findings([Finding.model_validate(each) for each in document["findings"]], directory)
    except (KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{path} is damaged: its findings cannot be read.") from error
