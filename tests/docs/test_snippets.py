"""Run what the pages show, and check what cannot be run. docs/contributing.md has the rules."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from docs.pages import PAGES, ROOT, blocks, prose, text_of, undocumented_in
from docs.stand_ins import STAND_INS
from typer.main import get_command

from shortcutlab.cli import app
from shortcutlab.ordering.settings import OrdersSettings
from shortcutlab.runs.api import check_run
from shortcutlab.runs.loading import parse_overrides, read_config
from shortcutlab.sweeps.api import read_grid

pytestmark = [
    pytest.mark.usefixtures("no_network"),
    pytest.mark.filterwarnings("ignore:This copy of"),
]


def runnable(page):
    return [
        block
        for block in blocks(page)
        if block.note != "not run"
        and (block.note == "file" or block.language == "python" or block.commands)
    ]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if runnable(page)])
def test_what_a_page_shows_runs(page, cli):
    if page.name in STAND_INS:
        STAND_INS[page.name]()
    namespace = {"__name__": "page"}
    for block in runnable(page):
        if block.note == "file":
            Path(block.detail).write_text(block.code, encoding="utf-8")
        elif block.language == "python":
            exec(compile(block.code, page.name, "exec"), namespace)
        for words in block.commands:
            words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
            outcome = cli(*words, *shlex.split(block.detail))
            assert outcome.code == 0, f"{shlex.join(words)}\n{outcome.err}"
            assert "failed" not in outcome.err  # A sweep goes on when some of its runs fail.
            if target:
                Path(target).write_text(outcome.out, encoding="utf-8")
    assert not undocumented_in(".")


@each([page for page in PAGES if not page.is_relative_to(ROOT / "docs/api")])
def test_what_is_not_run_as_shown_is_valid(page):
    for block in blocks(page):
        assert block.note in ("", "file", "scaled down", "not run")
        if block.note in ("scaled down", "not run"):
            for words in block.commands:
                check_command(*words)
        if block.language == "python":
            compile(block.code, page.name, "exec")
        elif block.language == "toml" and block.note != "file":
            check_experiment({"task": {}, **tomllib.loads(block.code)}, {})
    for command in re.findall(r"`shortcutlab ([a-z]+ [^`…]+)`", prose(page)):
        check_command(*shlex.split(command))
    for script in re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.py", text_of(page)):
        assert (ROOT / script).is_file()


def check_command(name, *words):
    """Parse a command's flags and check its experiment, reading no data."""
    given = get_command(app).commands[name].make_context(name, list(words)).params
    if "experiment" in given:
        changes = parse_overrides(given["overrides"] or [])
        if given.get("seeds"):
            changes["sweep.seed"] = [int(seed) for seed in given["seeds"].split("-")]
        in_project = ROOT / given["experiment"]
        source = in_project if in_project.is_file() else given["experiment"]
        check_experiment(source, changes, command=name)


def check_experiment(source, changes, *, command=None):
    table = read_config(source).changed(changes).table
    if command == "sweep" or "sweep" in table:
        read_grid(source, changes)
    elif command == "orders" or "orders" in table:
        OrdersSettings.parse(table.get("orders", {}))
        read_config(source).changed(changes).check()
    else:
        check_run(source, changes)


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("run parity --sett seed=1", "No such option"),
        ("sweep domino --seeds 3 --set task.strenght=0.5", "not a setting"),
        ("orders cifar10 --set orders.train_on=gauss", "train_on"),
    ],
)
def test_the_check_refuses_a_wrong_command(command, fault):
    with pytest.raises(Exception, match=fault):
        check_command(*command.split())
