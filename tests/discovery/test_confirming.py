"""What is confirmed, how often wrongly, and in which order."""

import numpy as np
import pandas as pd
import pytest
from discovery.worlds import world

import shortcutlab as sl
from shortcutlab.discovery import confirming
from shortcutlab.discovery.screen import Screen
from shortcutlab.discovery.selection import split_rows
from shortcutlab.stats.comparison import Sample


def test_the_screen_is_a_z_statistic_whatever_the_property_says_of_the_label():
    rows = world(rows=2000, pull=0)
    scores = np.column_stack([0 * rows.scores, rows.scores])
    screen = Screen.of_outputs(Sample(rows.y, scores.argmax(1), 2, scores), np.arange(2000))
    masks = rows.rng.random((2000, 2000)) < np.where(rows.y, 0.9, 0.2)[:, None]
    assert np.mean(screen.z(masks) ** 2) == pytest.approx(1, abs=0.1)


@pytest.mark.usefixtures("no_power_analysis")
def test_columns_that_the_model_ignores_are_seldom_confirmed():
    confirmed = tested = 0
    for seed in range(20):
        rows = world(seed, rows=500, pull=0)
        table = pd.DataFrame(rows.rng.normal(size=(500, 12))).assign(cue=rows.cue)
        found = sl.discover(inputs=table, y=rows.y, scores=rows.scores, seed=seed)
        confirmed, tested = confirmed + (found.attributes.size > 0), tested + len(found.candidates)
    assert tested > 20
    assert confirmed <= 1


def test_the_level_rises_with_the_number_of_discoveries():
    rows = world(rows=1500, strength=0.5)
    sample = Sample(rows.y, (rows.scores > 0).astype(int), 2)
    masks = [rows.cue, rows.cue, rows.cue, *(rows.rng.random((7, 1500)) < 0.5)]
    outcomes = confirming.confirm(sample, masks, lambda at, _: "no_clusters" if at == 2 else None)
    assert [each.status for each in outcomes[:4]] == [*["confirmed"] * 2, "no_clusters", "no_pull"]
    assert {each.level for each in outcomes} == {0.05 * 2 / 10}


def test_harder_rows_are_listed_but_not_confirmed():
    rows = world(rows=4000, strength=0.9)
    hard = (rows.rng.random(4000) < 0.7) == rows.y
    scores = np.where(hard, 1, 4) * (rows.y - 0.5) + rows.rng.normal(size=4000)
    found = sl.discover(inputs=pd.DataFrame({"hard": hard}), y=rows.y, scores=scores)
    assert not any(each.confirmed for each in found.candidates)


def test_a_subject_is_on_one_side_and_a_property_of_subjects_is_not_taken_for_a_pull():
    rows, subjects = world(rows=1500, pull=0), np.arange(1500) // 50
    searched, held = split_rows(Sample(rows.y, rows.y, 2, subjects=subjects), 0)
    assert not set(subjects[searched]) & set(subjects[held])
    assert len(searched) == 600
    scores = rows.scores + rows.rng.normal(size=30)[subjects]
    table = pd.DataFrame(rows.rng.random((30, 10))[subjects])
    assert sl.discover(inputs=table, y=rows.y, scores=scores).attributes.size
    assert not sl.discover(inputs=table, y=rows.y, scores=scores, subjects=subjects).attributes.size


def test_a_control_is_held_fixed_and_not_searched():
    rows = world(rows=2000, strength=0.7)
    table = pd.DataFrame({"real": rows.cue, "proxy": rows.cue != (rows.rng.random(2000) < 0.25)})
    assert "proxy" in sl.discover(inputs=table[["proxy"]], y=rows.y, scores=rows.scores).attributes
    found = sl.discover(inputs=table, y=rows.y, scores=rows.scores, controls=table["real"])
    assert (found.attributes.size, list(found.columns)) == (0, ["proxy"])


def test_errors_explained_are_those_beyond_the_rate_of_the_other_rows():
    # Of each label: 80 rows that agree with the cue, 8 of them wrong, and 20 that do not, 12 wrong.
    y = np.repeat([0, 1], 100)
    against = np.tile(np.arange(100) >= 80, 2)
    wrong = np.tile(np.isin(np.arange(100), [*range(8), *range(80, 92)]), 2)
    sample, cue = Sample(y, y ^ wrong, 2), (y == 1) != against
    pull = confirming.pull_of(sample, cue, 0.05)
    assert confirming.errors_explained(sample, cue, pull).value == pytest.approx(2 * (12 - 2))


def test_a_rare_real_cue_that_misleads_no_row_ranks_below_a_shortcut():
    rows = world(rows=4000, pull=1.5)
    real = rows.rng.random(4000) < np.where(rows.y, 0.22, 0.01)
    table = pd.DataFrame({"real": real, "shortcut": rows.cue})
    found = sl.discover(inputs=table, y=rows.y, scores=rows.scores + 5 * real)
    assert list(found.attributes) == ["shortcut", "real"]


def test_finding_nothing_says_what_was_searched_and_a_pull_that_is_then_found():
    rows = world(rows=3000, pull=0)
    mask = rows.rng.random(3000) < 0.5
    given = {"inputs": pd.DataFrame({"a": mask}), "y": rows.y}
    found = sl.discover(**given, predictions=rows.scores > 0)
    assert "Searched: columns, alone and in pairs (1)." in " ".join(found.summary)
    half, strong, twentieth = (each["pull"] for each in found.least_pulls)
    assert 0.03 < half < min(strong, twentieth)
    moved = mask & (rows.rng.random(3000) < 2 * 1.5 * half)  # Half of the rows have it already.
    assert list(sl.discover(**given, predictions=(rows.scores > 0) | moved).attributes) == ["a"]


def test_one_class_of_many_is_named():
    rng = np.random.default_rng(0)
    y, tag = rng.integers(50, size=6000), rng.random(6000) < 0.1
    scores = 4 * np.eye(50)[y] + rng.normal(size=(6000, 50)) + 4 * np.outer(tag, np.eye(50)[37])
    found = sl.discover(inputs=pd.DataFrame({"tag": tag}), y=y, scores=scores)
    assert (found.candidates[0].confirmed, found.candidates[0].pull["towards"]) == (True, 37)


@pytest.mark.parametrize("seed", range(4))
def test_a_tag_is_named_for_its_own_class_and_not_for_the_one_that_gains_without_it(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=3000)
    tag = (rng.random(3000) < 0.9) == (y == 1)
    scores = 2 * np.eye(3)[y] + rng.normal(size=(3000, 3)) + np.outer(tag - 0.5, [-1.5, 2.5, 0])
    first = sl.discover(inputs=pd.DataFrame({"tag": tag}), y=y, scores=scores).candidates[0]
    assert (first.pull["towards"], first.pull["holds"]) == (1, True)
    assert first.error_share["interval"][0] > 0.2
