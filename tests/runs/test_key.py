"""Whatever can change a result changes the key, alike for `run` and `sweep`."""

import importlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tiny_sweeps import TINY, sweep

import shortcutlab as sl

pytestmark = pytest.mark.usefixtures("no_reports")
BRIEF = {**TINY, "training": {"steps": 20}}
METHOD = """
from shortcutlab.methods import Method
{imports}
class M(Method):
    file: str = ""
    def fit(self, context):
        context.notes["value"] = {value}
        return context.train(context.new_learner())
"""
FACTORY = """
import functools
from torch import nn
{imports}
def logged(function):
    return functools.lru_cache(function)
def net(width={width}, file=None):
    width = int(open(file).read()) if file else width
    return nn.Sequential(nn.Linear(5, width), nn.ReLU(), nn.Linear(width, 2))
{make}
"""


@pytest.fixture(autouse=True)
def _own_modules(tmp_path, monkeypatch):
    """Give each test an importable folder `lib`, and forget what it imported."""
    Path("lib").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "lib")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr("shortcutlab.sweeps.report.draw_report", lambda *_: None)
    yield
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if file.startswith(str(tmp_path)) or name == "tools":
            del sys.modules[name]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    importlib.invalidate_caches()


def by_run(settings):
    """Return what the command's default folder would serve, and whether it was stored before."""
    command = partial(sl.run, BRIEF, settings=settings)
    folder = Path(command().fingerprint[:8])
    was_there = folder.exists()
    return command(out=folder), was_there


def by_sweep(settings):
    result = sweep(BRIEF, seeds=1, settings=settings, out="out")
    assert result.rows[0].error is None
    return result.run(0), result.rows[0].cached


def by_local_sweep(settings):
    result = sl.sweep(BRIEF, seeds=1, settings=settings, out="out", jobs=1)
    return result.run(0), result.rows[0].cached


both = pytest.mark.parametrize("serve", [by_run, by_sweep])


def assert_follows(serve, settings, edit, read):
    """The same call reuses its run until ``edit``, and then gives the new value."""
    edit(3)
    assert [(read(run), old) for run, old in (serve(settings), serve(settings))] == [
        (3, False),
        (3, True),
    ]
    edit(4)
    run, old = serve(settings)
    assert (read(run), old) == (4, False)


def note(run):
    return run.method["notes"]["value"]


def width(run):
    return len(run.weights["0.bias"])


@both
@pytest.mark.parametrize(
    ("imports", "file"),
    [
        ("import helper", "helper.py"),
        ("import helper", "lib/helper.py"),
        ("from tools import helper", "tools/helper.py"),
        ("from tools import helper", "lib/tools/helper.py"),
        ("import importlib; helper = importlib.import_module('helper')", "helper.py"),
        ("import sys; sys.path.append('far'); import helper", "far/helper.py"),
    ],
)
def test_an_edit_to_what_a_method_imports_is_a_new_run_with_the_new_code(serve, imports, file):
    write("mine.py", METHOD.format(imports=imports, value="helper.VALUE"))
    assert_follows(serve, {"method.name": "mine:M"}, lambda n: write(file, f"VALUE = {n}"), note)


@pytest.mark.parametrize("serve", [by_run, by_sweep, by_local_sweep])
def test_an_edit_within_an_importable_package_is_a_new_run(serve):
    write("lib/pk/__init__.py", "from pk.m import M")

    def edit(value):
        write("lib/pk/m.py", METHOD.format(imports="", value=value))

    assert_follows(serve, {"method.name": "pk:M"}, edit, note)


@both
def test_a_module_that_the_caller_imported_before_an_edit_is_imported_again(serve):
    write("lib/pk.py", METHOD.format(imports="", value=3))
    importlib.import_module("pk")
    write("lib/pk.py", METHOD.format(imports="", value=4))
    assert note(serve({"method.name": "pk:M"})[0]) == 4


@both
def test_two_folders_with_helpers_of_one_name_do_not_share_them(serve):
    for value in (3, 4):
        write(f"{value}/mine.py", METHOD.format(imports="import helper", value="helper.VALUE"))
        write(f"{value}/helper.py", f"VALUE = {value}")
    assert [note(serve({"method.name": f"{n}/mine.py:M"})[0]) for n in (3, 4)] == [3, 4]


@both
@pytest.mark.parametrize("make", ["make = functools.partial(net)", "make = logged(net)"])
def test_an_edit_to_a_wrapped_factory_is_a_new_run(serve, make):
    pytest.importorskip("torch")

    def edit(value):
        write("nets.py", FACTORY.format(imports="", width=value, make=make))

    assert_follows(serve, {"model": {"kind": "nets:make"}}, edit, width)


@both
@pytest.mark.parametrize("place", [str, os.path.abspath])
def test_a_file_named_in_the_options_counts(serve, place):
    pytest.importorskip("torch")
    write("nets.py", FACTORY.format(imports="", width=1, make=""))
    model = {"kind": "nets:net", "options": {"file": place("width.txt")}}
    assert_follows(serve, {"model": model}, lambda value: write("width.txt", str(value)), width)


@both
def test_a_folder_named_in_a_methods_setting_counts(serve):
    write("mine.py", METHOD.format(imports="", value="int(open(self.file + '/n').read())"))
    method = {"name": "mine:M", "file": "data/numbers"}
    assert_follows(serve, {"method": method}, lambda n: write("data/numbers/n", str(n)), note)


def test_a_huge_folder_goes_by_sizes_and_times(monkeypatch):
    monkeypatch.setattr("shortcutlab.runs.inputs.MAX_READ_BYTES", 0)
    monkeypatch.setattr("shortcutlab.runs.inputs.file_digest", lambda p: p.suffix == ".py" or 1 / 0)
    write("mine.py", METHOD.format(imports="", value="int(open(self.file + '/n').read())"))
    method = {"name": "mine:M", "file": "data"}
    assert_follows(by_sweep, {"method": method}, lambda n: write("data/n", f"{n:{n}}"), note)


@pytest.mark.parametrize(
    "text", ["out", ".", "", "..", os.devnull, "x" * 5000, "~nobody"], ids=range(7)
)
def test_a_text_that_names_no_input_is_just_a_text(text):
    write("mine.py", METHOD.format(imports="", value=1))
    run = partial(sl.run, BRIEF, settings={"method": {"name": "mine:M", "file": text}}, out="out")
    assert run().seconds == run().seconds


def test_run_and_sweep_have_one_key():
    write("mine.py", METHOD.format(imports="", value=1))
    settings = {"method.name": "mine:M"}
    result = sweep(BRIEF, seeds=1, settings=settings, out="out")
    key = sl.run(BRIEF, settings=settings).fingerprint
    assert (result.run(0).fingerprint, result.rows[0].key) == (key, key[:16])


def test_a_later_setting_counts_only_away_from_its_default():
    from shortcutlab.learners.settings import TrainingSettings
    from shortcutlab.runs.key import counted_settings

    class Later(TrainingSettings):
        __module__ = "shortcutlab.later"
        warm_up: int = 0

    before = counted_settings(TrainingSettings(steps=5), "training")
    assert counted_settings(Later(steps=5), "training") == before
    assert counted_settings(Later(steps=5, warm_up=1), "training") == before | {"warm_up": 1}


def key(**objects):
    return sl.run(BRIEF, **objects).fingerprint


def scaled(network, by):
    return {"scaled": np.sum(by) * network.head().bias[0]}


@dataclass
class Scaled:
    by: object

    def __call__(self, network):
        return scaled(network, self.by)

    def method(self, network):
        return self(network)


class Slotted:
    __slots__ = ("by",)

    def __init__(self, by):
        self.by = by

    def __call__(self, network):
        return scaled(network, self.by)


def holding(things):
    return lambda network: scaled(network, list(things.values()))


@pytest.mark.parametrize(
    "make",
    [
        Scaled,
        Slotted,
        lambda by: Scaled([by]),
        lambda by: Scaled(by).method,
        lambda by: holding({"by": by}),
        lambda by: lambda network: scaled(network, by),
        lambda by: lambda network, by=by: scaled(network, by),
        lambda by: partial(scaled, by=np.full(2, by)),
        lambda by: [lambda n: scaled(n, 1.0), lambda n: scaled(n, 2.0)][by - 1],
        lambda by: sl.probes.FourierProbe(5, [[by]]),
    ],
)
def test_probes_that_hold_other_values_make_another_run(make, caplog):
    probes = {"probes": [make(1)]}
    first = sl.run(BRIEF, **probes, out="out")
    assert sl.run(BRIEF, probes=[make(1)], out="out").seconds == first.seconds
    assert key(probes=[make(2)]) != first.fingerprint
    assert "Cannot tell" not in caplog.text


def test_a_constructor_argument_that_a_module_does_not_print_counts():
    nn = pytest.importorskip("torch").nn

    class Tempered(nn.Module):
        def __init__(self, temperature):
            super().__init__()
            self.head, self.temperature = head, temperature

        def forward(self, x):
            return self.head(x) / self.temperature

    head = nn.Linear(5, 2)
    assert key(model=Tempered(1)) == key(model=Tempered(1).eval()) != key(model=Tempered(2))


def test_a_loop_of_runs_with_one_collecting_probe_is_recognised_in_a_new_session(caplog):
    def session(scale):
        state = {"scale": scale, "seen": [], "calls": 0}

        def collect(network):
            state["seen"].append(network.head())
            state["calls"] += 1
            return {"scale": state["scale"]}

        return [sl.run(BRIEF, seed=s, probes=[collect], out=str(s)).seconds for s in (0, 1)]

    assert session(1) == session(1)
    assert "another value of seen, which the run itself changes" in caplog.text
    with pytest.raises(sl.InputError, match="other settings"):
        session(2)


def test_a_probes_random_generator_counts_though_the_run_advances_it():
    def noisy(seed):
        rng = np.random.default_rng(seed)
        return lambda network: {"noise": rng.random()}

    probe = noisy(0)
    first = sl.run(BRIEF, probes=[probe], out="out")
    for same in (probe, noisy(0)):
        assert sl.run(BRIEF, probes=[same], out="out").seconds == first.seconds
    with pytest.raises(sl.InputError, match="other settings"):
        sl.run(BRIEF, probes=[noisy(1)], out="out")


def test_a_function_counts_by_its_own_code_and_variables_only(monkeypatch):
    first = key(probes=[lambda network: {"bias": network.head().bias.mean()}])
    monkeypatch.setitem(globals(), "mean", 3)
    assert first == key(seed=0, probes=[lambda network: {"bias": network.head().bias.mean()}])


@both
def test_a_constant_that_the_caller_sets_is_used_and_counts(serve, caplog):
    write("lib/config.py", "VALUE = 1")
    write("lib/pk.py", METHOD.format(imports="import config", value="config.VALUE"))
    config = importlib.import_module("config")
    assert_follows(serve, {"method.name": "pk:M"}, partial(setattr, config, "VALUE"), note)
    assert sys.modules["config"] is config
    assert "config.VALUE has another value in memory" in caplog.text


def test_code_that_is_edited_before_a_run_gets_to_import_it_voids_the_key(at_steps):
    write("lib/late.py", "VALUE = 1")
    method = "(context.train(context.new_learner(), steps=5), __import__('late').VALUE)[1]"
    write("mine.py", METHOD.format(imports="", value=method))
    with at_steps(lambda _: write("lib/late.py", "VALUE = 22")):
        run = sl.run(BRIEF, method="mine:M", out="out")
    assert (note(run), run.fingerprint) == (22, "")


def test_a_probe_that_collects_still_finds_its_run():
    seen, calls = [], 0

    def collect(network):
        nonlocal calls
        calls += 1
        seen.append(network.head())
        return {}

    first = sl.run(BRIEF, probes=[collect], out="out")
    assert sl.run(BRIEF, probes=[collect], out="out").seconds == first.seconds
    assert calls == len(first.history)


@pytest.mark.parametrize("code", ["def value(): return {}", "N = {}\ndef value(): return N"])
def test_an_object_with_code_from_before_an_edit_is_not_stored_as_the_new_code(code):
    probe = "\ndef probe(network): return dict(value=value())"
    write("lib/mine.py", code.format(3) + probe)
    old = importlib.import_module("mine").probe
    write("lib/mine.py", code.format(40) + probe)
    stale = sl.run(BRIEF, probes=[old])
    fresh = sl.run(BRIEF, probes=[importlib.reload(sys.modules["mine"]).probe])
    assert (stale.final["value"], fresh.final["value"]) == (3, 40)
    assert stale.fingerprint != fresh.fingerprint


SCRIPT = """
import sys, dataclasses, typing, numpy as np, shortcutlab as sl
SCALE = float(sys.argv[1])
class Pair(typing.NamedTuple):
    names: set
@dataclasses.dataclass(frozen=True)
class Probe:
    pair: Pair
    def __call__(self, network):
        return {name: SCALE for name in self.pair.names}
class M(sl.methods.Method):
    rate: float = 1
    def fit(self, context):
        return context.train(context.new_learner(rate=self.rate))
probes = [Probe(Pair({"a", "b", "c", "d"}))]
print(sl.run(%r, method=M(), probes=probes).fingerprint)
"""


def test_a_script_has_the_same_key_in_every_process_until_a_global_differs():
    write("script.py", SCRIPT % BRIEF)
    keys = [subprocess.check_output([sys.executable, "script.py", n], text=True) for n in "112"]
    assert keys[0] == keys[1] != keys[2]


def test_what_cannot_be_looked_into_is_run_again_and_said(caplog):
    lock, values = threading.Lock(), iter([3] * 4 + [4] * 4)
    draw = (value for value in values)

    def probe(network):
        with lock:
            return {"value": next(draw)}

    assert sl.run(BRIEF, probes=[probe], out="out").final["value"] == 3
    assert sl.run(BRIEF, probes=[probe], out="out").final["value"] == 4
    assert "Cannot tell whether a generator object" in caplog.text


@both
def test_reuse_says_what_the_key_cannot_cover(serve, caplog):
    write("mine.py", METHOD.format(imports="", value=1))
    run, _ = serve({"method.name": "mine:M"})
    document = run.directory / "run.json"
    stored = json.loads(document.read_text())
    stored["versions"]["numpy"] = "1.0"
    document.write_text(json.dumps(stored))
    assert serve({"method.name": "mine:M"})[1]
    assert f"numpy 1.0 (now {np.__version__})" in caplog.text
    assert "What your code reads from other files" in caplog.text


@pytest.mark.parametrize("name", ["weights.npz", "traces.npz", "history.parquet"])
@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b"\0" * 200 + b[200:]])
def test_a_sweep_repeats_a_run_with_a_damaged_file(name, damage):
    run, _ = by_sweep({})
    path = run.directory / name
    path.write_bytes(damage(path.read_bytes()))
    assert not by_sweep({})[1]


def test_data_that_change_during_a_run_void_its_key(at_steps, caplog):
    pytest.importorskip("torch")
    x = np.random.default_rng(0).normal(size=(40, 3))
    np.savez("rows.npz", x=x, y=np.arange(40) % 2)
    experiment = {**BRIEF, "task": {"kind": "labelled", "data": "rows.npz"}}
    with at_steps(lambda _: np.savez("rows.npz", x=x + 1, y=np.arange(40) % 2)):
        assert sl.run(experiment, out="out").fingerprint == ""
    assert "changed during the run" in caplog.text


def test_an_edit_during_a_run_does_not_reach_its_later_stages(at_steps):
    pytest.importorskip("torch")
    write("nets.py", FACTORY.format(imports="", width=3, make=""))
    settings = {"model": {"kind": "nets:net"}, "method.name": "spare", "task.samples": 200}
    with at_steps(lambda _: write("nets.py", FACTORY.format(imports="", width=4, make=""))):
        assert width(sl.run(BRIEF, settings=settings)) == 3
