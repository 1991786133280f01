"""The reference pages have every setting, flag and stored key, and the source's own limits."""

import importlib
import json
import re

import pytest
from docs.pages import ROOT, listed, quoted, rows, section, text_of, undocumented_in
from typer.main import get_command

from shortcutlab._core.settings import Settings
from shortcutlab.cli import app
from shortcutlab.learners.settings import MODEL_KINDS, ModelSettings, TrainingSettings
from shortcutlab.methods import Method
from shortcutlab.methods.registry import METHODS
from shortcutlab.ordering.settings import OrdersSettings
from shortcutlab.probes.suite import ProbeSettings
from shortcutlab.runs.specification import Experiment
from shortcutlab.sweeps.spaces import Range
from shortcutlab.tasks.images.settings import SourceSettings
from shortcutlab.tasks.kinds import TASK_KINDS
from shortcutlab.tasks.settings import TaskSettings

SECTIONS = {
    "Top level": [Experiment],
    "task": [TaskSettings],
    "boolean": [TASK_KINDS["boolean"]],
    "slabs": [TASK_KINDS["slabs"]],
    "gaussian": [TASK_KINDS["gaussian"]],
    "domino and coloured": [TASK_KINDS["domino"], TASK_KINDS["coloured"], SourceSettings],
    "benchmark and table": [TASK_KINDS["benchmark"], TASK_KINDS["table"]],
    "labelled": [TASK_KINDS["labelled"]],
    "model": [ModelSettings],
    "training": [TrainingSettings],
    "probes": [ProbeSettings],
    "tune": [Range],
    "orders": [OrdersSettings],
}
DECIDED_ELSEWHERE = {"name", "kind", "optimizer", "selection"}
COMMANDS = get_command(app).commands


def is_documented(key, field, table):
    """Whether a row has the key, and also its default if that is a plain value."""
    defaults = [row[1].replace(",", "") for row in table if row[0] == f"`{key}`"]
    if key in DECIDED_ELSEWHERE or not isinstance(field.default, int | float | str):
        return bool(defaults)
    value = re.escape(json.dumps(field.default))
    return any(re.search(rf"(?<![\d.]){value}(?![\d.])", cell) for cell in defaults)


def subclasses(base):
    for found in base.__subclasses__():
        yield found
        yield from subclasses(found)


def test_every_table_of_settings_has_a_section():
    placed = [model for models in SECTIONS.values() for model in models]
    known = {key for model in placed for key in model.model_fields}
    ours = [each for each in subclasses(Settings) if each.__module__.startswith("shortcutlab.")]
    ours = [each for each in ours if "<locals>" not in each.__qualname__]  # Made by a test.
    others = [each for each in ours if not issubclass(each, Method)]
    assert set(TASK_KINDS.values()) <= set(placed)
    assert [each for each in others if not known.issuperset(each.model_fields)] == []


@pytest.mark.parametrize("title", SECTIONS)
def test_every_setting_is_documented(title):
    table = rows(section("settings.md", title))
    if issubclass(SECTIONS[title][0], TaskSettings):
        table += rows(section("settings.md", "Every kind"))
    fields = [item for model in SECTIONS[title] for item in model.model_fields.items()]
    assert [k for k, field in fields if k != "kind" and not is_documented(k, field, table)] == []


def test_every_kind_is_documented_with_its_defaults():
    tasks = {quoted(row[0])[0]: row[1:] for row in rows(section("settings.md", "task"))}
    for kind, settings in TASK_KINDS.items():
        model, training, probes = (settings.defaults[t] for t in ("model", "training", "probes"))
        shown = [model["kind"], f"{training['steps']:,}", training["optimizer"], probes["count"]]
        assert [cell.strip("`") for cell in tasks[kind]] == list(map(str, shown))
    table = rows(section("settings.md", "model"))
    for kind, model in MODEL_KINDS.items():
        keys = [k if v is None else f"{k} = {json.dumps(v)}" for k, v in model.defaults.items()]
        assert quoted(next(row[2] for row in table if row[0] == f"`{kind}`")) == keys


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_documented(name):
    table = rows(section("settings.md", "method"))
    own = [row for row in table if len(row) == 3 or name in quoted(row[2])]
    fields = METHODS[name].model_fields
    assert [key for key, field in fields.items() if not is_documented(key, field, own)] == []
    assert {quoted(row[0])[0] for row in own if quoted(row[0])} == set(fields)
    assert name in listed(section("methods.md", "The methods"))


def test_every_environment_variable_is_documented():
    code = [path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py")]
    used = set(re.findall(r"SHORTCUTLAB_[A-Z_]+", "".join(code)))
    assert used
    assert used <= listed(section("settings.md", "Environment variables"))


@pytest.mark.parametrize("name", ["Command line", *COMMANDS])
def test_the_flags_of_each_command_are_those_documented(name):
    parameters = COMMANDS.get(name, get_command(app)).params
    flags = {flag for each in parameters for flag in each.opts if flag.startswith("-")}
    shown = {entry.split()[0] for entry in listed(section("commands.md", name))}
    assert shown - {"--help"} == flags


def test_every_stored_format_is_documented_at_its_latest_version():
    latest = {}
    for path in (ROOT / "tests/samples").rglob("*.json"):
        document = json.loads(path.read_text(encoding="utf-8"))
        name = document["format"]
        latest[name] = max(latest.get(name, 0), document["format_version"])
    table = rows(section("formats.md", "Stored formats"))[1:]
    assert {row[2].strip("`"): int(row[3]) for row in table} == latest
    assert not undocumented_in(ROOT / "tests/samples")


LIMITS = {
    "Inputs in all": "tasks.boolean.functions:MAX_INPUTS",
    "Inputs of a polynomial": "tasks.boolean.functions:MAX_TABULATED",
    "Rows of a fixed Boolean set": "tasks.boolean.task:MAX_SAMPLES",
    "Bits of a fixed Boolean set": "tasks.boolean.task:_MAX_BITS",
    "Shortcuts of a task": "tasks.shortcuts:MAX_SHORTCUTS",
    "Inputs that the core function shares": "tasks.boolean.overlap:MAX_SHARED_INPUTS",
    "Inputs that are rotated": "tasks.variants.rotated:MAX_ROTATED_INPUTS",
    "Numbers in a rotated": "tasks.variants.rotated:MAX_ROTATED_ENTRIES",
    "Inputs of a `slabs`": "tasks.sampled:MAX_REAL_INPUTS",
    "Combinations of a class": "tasks.images.planted:MAX_GROUPS",
    "Bytes of training pixels": "tasks.images.planted:_MAX_BYTES",
    "The side that images": "readers.images:LARGEST_SIZE",
    "Bytes of a downloaded file": "readers.downloads:_MAX_BYTES",
    "Labels, or attribute values": "tasks.table.task:_MAX_LEVELS",
    "Classes of a `labelled` task": "tasks.arrays.task:_MAX_CLASSES",
    "Classes of a `SampledTask`": "tasks.sampled:MAX_CLASSES",
    "Numbers in the fixed set": "tasks.sampled:MAX_ENTRIES",
    "Weights of an MLP": "learners.choose:_MAX_WEIGHTS",
    "Inputs of a `transformer`": "learners.pytorch.transformer:MAX_TOKENS",
    "Input numbers of a batch": "learners.pytorch.learner:_MAX_BATCH_ENTRIES",
    "Probe steps of a run": "probes.suite:MAX_PROBE_STEPS",
    "Runs": "sweeps.grid:MAX_RUNS",
    "Trials of an entry": "sweeps.spaces:MAX_TRIALS",
    "Tuned settings": "sweeps.spaces:MAX_TUNED",
    "Validation rows that are asked for": "tasks.variants.limited:MAX_VALIDATION_ROWS",
    "Numbers in validation rows": "tasks.variants.limited:MAX_VALIDATION_ENTRIES",
    "Local processes": "sweeps.workers:MAX_JOBS",
    "Numbers in the training rows": "ordering.datasets:MAX_ENTRIES",
    "Classes, or values of an attribute": "auditing.inputs:MAX_LEVELS",
    "Groups": "auditing.inputs:MAX_GROUPS",
    "Columns that are searched": "discovery.reading:MAX_COLUMNS",
    "Candidates that `discover` tests": "discovery.selection:MAX_TESTED",
    "Candidates that it edits": "discovery.searcher:MAX_DETAILED",
    "Classes whose outputs a search": "discovery.screen:MAX_CLASSES",
    "The side of an image that is measured": "discovery.images:MAX_SIDE",
    "Columns that are paired": "discovery.sources.columns:_EVEN",
    "Entries of a tensor": "moments.inputs:MAX_ENTRIES",
    "The order of a statistic": "moments.cumulants:MAX_ORDER",
    "Inputs that are enumerated": "theory.limits:MAX_ENUMERATED",
    "Inputs of a closed form": "theory.limits:MAX_INPUTS",
    "Entries of a network's weights": "theory.limits:MAX_ENTRIES",
    "Steps, or samples": "theory.limits:MAX_DRAWS",
    "Levels of nesting": "_core.storage:MAX_DEPTH",
    "Bytes that a small file expands to": "_core.sizes:MAX_UNPACKED",
    "Bytes of XML": "readers.workbooks:MAX_XML",
    "Times its own size": "_core.sizes:MAX_RATIO",
    "Columns of a table": "readers.columns:MAX_COLUMNS",
    "Rows of a sheet": "readers.workbooks:MAX_ROWS",
    "Bytes of an experiment's file": "runs.loading:MAX_FILE_BYTES",
    "The order of a Taylor series": "theory.activations:MAX_ORDER",
    "Inputs of the [bit kernel]": "learners.choose:MAX_COMPILED_INPUTS",
    "Weights × batch size": "learners.choose:MAX_DENSE_WORK",
    "The size of a logit": "learners.base:LARGEST_LOGIT",
    "Characters of a text": "tasks.table.stores:MAX_CHARACTERS",
    "Inputs for [`sufficient-inputs`]": "methods.pruning:_MAX_INPUTS",
    "Inputs from which `group-free`": "methods.group_free.directions:MAX_INPUTS",
    "Values of an input": "methods.pruning:_MAX_VALUES",
    "Bytes of a folder that": "runs.inputs:MAX_READ_BYTES",
    "Bytes of data sent": "sweeps.dispatch:MAX_SENT_BYTES",
    "Classes with AUC and error rates": "auditing.rates:MAX_RATED_CLASSES",
    "Groups whose inputs a report shows": "auditing.summary:MAX_DRAWN",
    "Characters of an example": "auditing.examples:MAX_CHARACTERS",
    "Entries of a scikit-learn model": "learners.estimators:MAX_DENSE",
    "Classes of an intervention": "auditing.edits.intervened:MAX_CROSSED",
    "Suspects of an audit": "auditing.suspects:MAX_SUSPECTS",
}


def test_the_limits_are_those_of_the_source():
    for start, constant in LIMITS.items():
        cell = re.search(rf"\| {re.escape(start)}[^|]*\| (.*)", text_of("limits.md"))[1]
        base, power = re.match(r"(\d+(?:,\d{3})*)([⁰¹²³⁴⁵⁶⁷⁸⁹]*)", cell).groups()
        power = power.translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))
        module, name = constant.split(":")
        limit = getattr(importlib.import_module(f"shortcutlab.{module}"), name)
        assert int(base.replace(",", "")) ** int(power or 1) == limit, start
