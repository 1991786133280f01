"""What a choice among trials may depend on, and what is never done twice."""

from pathlib import Path

import pandas as pd
import pytest
from tiny_sweeps import TINY, TINY_TOML, Here, sweep

import shortcutlab as sl
from shortcutlab.runs.loading import read_config
from shortcutlab.sweeps import spaces, summary

RATE, DECAY = "training.learning_rate", "training.weight_decay"
SCRAMBLED = """
import numpy as np
from shortcutlab.tasks import BooleanTask, Examples

class Scrambled(BooleanTask):
    def __init__(self, parts: list[str], seed: int):
        super().__init__("parity:3", "parity:1", noise=2, samples=400, seed=seed)
        self.parts, rng = parts, np.random.default_rng(0)
        if "training" in parts:
            self.train = Examples(self.train.x, self.train.y, rng.permutation(self.train.attribute))
        if "evaluation" in parts:
            rows = self.evaluation
            self.evaluation = Examples(rng.permutation(rows.x), rows.y, rows.attribute)

    def validation(self, *, balanced=False):
        if "validation" not in self.parts:
            return super().validation(balanced=balanced).take(slice(400))
        rows = super().validation().take(slice(400))
        return Examples(rows.x, rows.y, np.random.default_rng(1).permutation(rows.attribute))
"""
ROWS = """
import numpy as np

def rows():
    return np.eye(80), np.arange(80) % 2, np.arange(80) // 40
"""
OWN = """
from shortcutlab.methods import Method

class Own(Method):
    score: float = 0.5
    units: int = 3
    labelled: bool = False
    search_space = {"score": [0.1, 0.2, 0.9, 0.3], "units": {"low": 1, "high": 8}}

    @property
    def labels_for_fitting(self):
        return "validation" if self.labelled else "none"

    def fit(self, context):
        context.validation_score = None if self.labelled else self.score
        return context.train(context.new_learner(), steps=1)
"""


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr("shortcutlab.sweeps.report._FIGURES", ())
    monkeypatch.setattr("shortcutlab.sweeps.report._trends", lambda *_: [])
    monkeypatch.setattr("shortcutlab.sweeps.report.write_page", lambda *_, **__: None)
    Path("own.py").write_text(OWN)


class Stopping(Here):
    def __init__(self, after):
        super().__init__()
        self.after = after

    def call(self, function, *arguments):
        if self.calls > self.after:
            raise KeyboardInterrupt
        return function(*arguments)


def tuned_keys(result):
    return {result.entry_of(row): set(row.tuned) for row in result.rows}


@pytest.mark.parametrize(
    ("method", "unread", "read"),
    [
        ("erm", ["training", "validation"], None),
        ("group-free", ["training", "validation"], None),
        ("xrm", ["training", "validation"], None),
        ("llr", ["training"], "validation"),
        ("jtt", ["training"], "validation"),
        ("group-dro", [], "training"),
    ],
)
def test_no_choice_depends_on_evaluation_rows_or_undeclared_labels(method, unread, read):
    Path("scrambled.py").write_text(SCRAMBLED)

    def tuned(*parts):
        task = {"kind": "scrambled.py:Scrambled", "parts": list(parts)}
        training = {"steps": 120, "optimizer": "sgd", "learning_rate": 0.2}
        tables = {"task": task, "training": training, "method": {"name": method}}
        result = sweep(TINY | tables, seeds=1, tune=4)
        return result.trials.drop(columns="run"), result.rows[0]

    (trials, winner), (blind, blind_winner) = tuned(), tuned("evaluation", *unread)
    assert trials["validation_score"].nunique() > 1
    pd.testing.assert_frame_equal(blind, trials)
    assert blind_winner.tuned == winner.tuned
    assert blind_winner.final != winner.final
    if read:
        assert not tuned(read)[0]["validation_score"].equals(trials["validation_score"])


def test_each_entry_and_difficulty_has_its_own_trials_and_winner():
    over = {"method": ["erm", "lff"], "task.strength": [0.5, 0.9], "seed": [0, 1_000_000]}
    result = sweep(over=over, tune=3, out="out")
    assert set(result.trials["seed"]) == {1_000_001}
    for (difficulty, entry), trials in result.trials.groupby(["difficulty", "entry"]):
        assert trials[RATE].tolist() == [0.05, 0.05, 0.158]
        assert trials[DECAY].tolist() == [0, 1e-4, 1e-5]
        best = trials.loc[trials["validation_score"].idxmax()]
        assert trials.index[trials["chosen"]].tolist() == [best.name]
        assert best["validation_group_labels"] == {"erm": 0, "lff": 10_000}[entry]
        for row in result.cells[difficulty][entry]:
            training = row.run.specification["training"]
            assert (training["learning_rate"], training["weight_decay"]) == (
                best[RATE],
                best[DECAY],
            )
            assert row.run.specification["seed"] == row.seed
    stored = sl.load_sweep("out")
    pd.testing.assert_frame_equal(stored.trials, result.trials)
    pd.testing.assert_frame_equal(stored.table, result.table)
    assert Path("out/leaderboard.md").read_text().count("Tuned by 3 trials") == 2


def test_the_first_trial_is_the_untuned_run_and_more_trials_or_seeds_reuse_the_rest():
    options = {"over": {"method": ["erm", "jtt"]}, "out": "out"}
    sweep(seeds=1, **options)
    assert all(row.cached for row in sweep(seeds=1, tune=1, **options).rows)
    sweep(seeds=1, tune=2, **options)
    result = sweep(seeds=2, tune=3, **options)
    assert [trial.cached for trial in result.trial_rows] == [True, True, False] * 2
    executor = Here()
    sweep(seeds=2, tune=3, executor=executor, **options)
    assert executor.calls == 0


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("after", [2, 5])
def test_a_stopped_sweep_repeats_nothing_that_finished(after, overwrite, monkeypatch):
    monkeypatch.setattr("shortcutlab.sweeps.dispatch.Dispatcher._limit_ahead", _one_at_a_time)
    whole = sweep(seeds=2, tune=4, out="out" if overwrite else None)
    with pytest.raises(KeyboardInterrupt):
        sweep(seeds=2, tune=4, out="out", overwrite=overwrite, executor=Stopping(after))
    assert sl.load_sweep("out").tune == 4
    executor = Here()
    resumed = sweep(seeds=2, tune=4, out="out", executor=executor)
    assert executor.calls == 6 - after
    pd.testing.assert_frame_equal(resumed.table, whole.table)
    pd.testing.assert_frame_equal(sl.load_sweep("out").trials, whole.trials)


def _one_at_a_time(dispatcher, _):
    dispatcher._ahead = 1


def test_a_diverged_trial_cannot_win_and_without_any_score_the_runs_fail():
    wild = TINY | {"training": {"steps": 50, "learning_rate": 1e9}}
    result = sweep(wild | {"tune": {RATE: [1e-9], DECAY: False}}, seeds=1, tune=2)
    assert result.trials["status"].tolist() == ["failed", "done"]
    assert (result.rows[0].status, result.rows[0].tuned) == ("done", {RATE: 1e-9})
    (row,) = sweep(wild, seeds=1, tune=2, out="out").rows
    assert "No trial has a validation score. The first: Training diverged" in row.failure
    assert sl.load_sweep("out").rows[0].failure == row.failure


def test_what_the_user_fixed_stays_fixed():
    methods = [{"name": "erm"}, {"name": "jtt", "upweight": 5}]
    result = sweep(over={"method": methods}, settings={RATE: 0.1}, tune=2)
    assert tuned_keys(result) == {"erm": {DECAY}, "jtt, upweight 5": {DECAY, "method.first_stage"}}
    assert {t.run.specification["training"]["learning_rate"] for t in result.trial_rows} == {0.1}
    written = TINY | {"method": {"name": "lff", "q": 0.3}}
    assert set(sweep(written, over={DECAY: [0]}, tune=1).rows[0].tuned) == {RATE}
    named = written | {"tune": {"method": {"q": [0.2]}}}
    assert sweep(named, seeds=1, tune=2).trials["method.q"].tolist() == [0.3, 0.2]


def test_a_method_declares_its_space_and_its_score():
    result = sweep(over={"method": ["own.py:Own"]}, tune=16)
    assert set(result.trials["method.units"]) == set(range(1, 9))
    assert result.rows[0].tuned["method.score"] == result.rows[0].validation_score == 0.9


def test_the_tune_table_and_its_overrides_replace_spaces(cli):
    Path("tiny.toml").write_text(f"""{TINY_TOML}
        [sweep]
        method = ["erm", "own.py:Own"]
        [tune]
        "training.weight_decay" = false
        training.learning_rate = {{ low = 0.1, high = 0.3 }}
        [tune.Own]
        method.units = false
    """)
    flags = ["--set", "tune.training.learning_rate.high=0.5", "--set", "tune.erm.model.width=[7]"]
    printed = cli("sweep", "tiny.toml", "--tune", "2", "--jobs", "1", "--json", *flags).json
    assert [trial["settings"] for trial in printed["trials"][1::2]] == [
        {"method": "erm", RATE: 0.3, "model.width": 7},
        {"method": "own.py:Own", RATE: 0.3, "method.score": 0.9},
    ]
    assert [trial["validation_score"] for trial in printed["trials"][2:]] == [0.5, 0.9]
    assert printed["runs"][1]["settings"] == printed["trials"][3]["settings"]
    assert (printed["runs"][1]["seed"], printed["trials"][3]["seed"]) == (0, 1_000_000)
    assert sl.run("tiny.toml").status == "done"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tune.task.strength": [0.5]}, "cannot be tuned"),
        ({"tune.training.steps": [5]}, "same budget"),
        ({"tune.method.selection": ["accuracy"]}, "cannot be compared"),
        ({"tune.training.learning_rat": [1]}, "Did you mean 'learning_rate'"),
        ({"tune.jtt.method.upweight": [1]}, "tune.jtt.method.upweight has no effect"),
        ({f"tune.{RATE}": [1], RATE: 0.1}, "has no effect"),
        ({f"tune.{RATE}": 0.1}, "should be a list of values"),
        ({f"tune.{RATE}": {"low": 1}}, "high is missing"),
        ({f"tune.{RATE}": {"low": 2, "high": 1}}, "below high"),
        ({f"tune.{RATE}": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"tune.training.momentum": [2]}, "In the trial with .*momentum = 2"),
        ({RATE: 0.1, DECAY: 0}, "nothing to tune"),
        ({"method": "own.py:Own", "tune.method.labelled": [True]}, "other group labels"),
    ],
)
def test_a_bad_space_is_refused_before_anything_is_written(settings, cause):
    with pytest.raises(sl.InputError, match=cause):
        sweep(seeds=1, settings=settings, tune=2, out="out")
    assert not Path("out").exists()


def test_a_warning_of_a_method_names_its_entry_and_difficulty(caplog):
    sweep(
        over={"method": ["group-dro"], "task.strength": [0.9, 1.0]}, settings={"task.samples": 200}
    )
    assert caplog.messages[0].startswith("group-dro at strength 1.0: The training rows lack 2")


def test_a_space_needs_trials():
    assert sweep(seeds=1).trials.empty
    with pytest.raises(sl.InputError, match="without --tune"):
        sweep(seeds=1, settings={f"tune.{RATE}": [1]})
    with pytest.raises(sl.InputError, match="tune must be"):
        sweep(seeds=1, tune=0)


def test_a_score_that_may_flatter_is_pointed_out():
    fitted = sweep(TINY | {"method": {"name": "own.py:Own", "labelled": True}}, seeds=1, tune=1)
    assert "may have fitted" in summary.cautions(fitted)[0]
    assert summary.cautions(sweep(over={"method": ["erm", "llr"]}, tune=1)) == []
    Path("rows.py").write_text(ROWS)
    unsplit = sweep(TINY | {"task": {"kind": "rows.py:rows"}}, seeds=1, tune=1)
    assert "no test split" in summary.cautions(unsplit)[0]


def test_no_trial_repeats_the_experiment_s_own_settings():
    experiment = read_config(TINY).changed({"training.weight_decay": 0.001}).check()
    drawn = spaces.draw(spaces.default_space(experiment), experiment, 8)
    assert len({(trial[RATE], trial[DECAY]) for trial in drawn}) == 8
