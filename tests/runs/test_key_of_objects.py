"""The state and the code of Python objects count towards the key of a run."""

import importlib
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from keyed_runs import BRIEF, write

import shortcutlab as sl

pytestmark = pytest.mark.usefixtures("no_reports", "own_modules")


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
