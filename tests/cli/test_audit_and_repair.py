import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from auditing.simulated import embedded

from shortcutlab._core.storage import to_json
from shortcutlab.auditing.audit import audit
from shortcutlab.auditing.repair import repair
from shortcutlab.auditing.repaired import Repair

COLUMNS = ("--label", "bird", "--attribute", "place")


@pytest.fixture
def table(monkeypatch):
    # Drawing is slow, and has its own tests.
    for kind in ("audit", "repair"):
        monkeypatch.setattr(f"shortcutlab.auditing.{kind}_report.save_figure", lambda *_: "")
    y, attribute, x = embedded(rows=900).values()
    birds = np.array(["landbird", "waterbird"])
    frame = pd.DataFrame({"bird": birds[y], "place": np.array(["land", "water"])[attribute]})
    frame["guess"] = birds[(x[:, :2].sum(axis=1) > 0) * 1]
    frame["split"] = np.repeat(["train", "val", "test"], 300)
    frame.to_csv("rows.csv", index=False)
    np.save("x.npy", x)
    return frame


def test_audit_prints_what_python_returns(cli, table):
    printed = cli(
        "audit", "rows.csv", *COLUMNS, "--prediction", "guess", "--embeddings", "x.npy", "--json"
    ).json
    found = audit(
        y=table.bird, attribute=table.place, predictions=table.guess, embeddings=np.load("x.npy")
    )
    assert printed.items() >= json.loads(to_json(found.to_dict())).items()
    assert printed["groups"][0].keys() >= {"label", "attribute", "count", "accuracy", "interval"}
    assert Path(printed["directory"], "report.html").is_file()


def test_audit_speaks_plainly_and_overwrites_nothing_unasked(cli, table):
    command = ("audit", "rows.csv", *COLUMNS, "--prediction", "guess")
    assert cli(*command).out.startswith("The model relies on place.")
    assert "audit-rows-2" in cli(*command).out
    assert cli(*command, "--out", "runs/audit-rows").code == 2
    assert cli(*command, "--out", "runs/audit-rows", "--overwrite").code == 0


@pytest.mark.parametrize("training", ["split=val", "val.csv"])
def test_rows_are_chosen_and_weighted_by_training(cli, table, training):
    table[300:600].to_csv("val.csv", index=False)
    options = ("--prediction", "guess", "--where", "split=val", "--training", training, "--json")
    printed = cli("audit", "rows.csv", *COLUMNS, *options).json
    assert printed["rows"] == 300
    assert printed["training_weighted_accuracy"] == pytest.approx(printed["accuracy"])


def test_suspects_are_numbered_as_in_the_table(cli, table):
    cli(
        "audit",
        "rows.csv",
        "--label",
        "bird",
        "--prediction",
        "guess",
        "--where",
        "split=test",
        "--out",
        "a",
    )
    wrong = table.index[(table.bird != table.guess) & (table.split == "test")]
    assert pd.read_csv("a/suspects.csv")["row"].tolist() == wrong.tolist()


def test_repair_saves_the_layer_that_python_fits(cli, table):
    printed = cli("repair", "rows.csv", *COLUMNS, "--embeddings", "x.npy", "--json").json
    fix = repair(y=table.bird, attribute=table.place, embeddings=np.load("x.npy"))
    assert printed["after"]["worst_group_accuracy"] > printed["before"]["worst_group_accuracy"]
    np.testing.assert_array_equal(Repair.load(printed["directory"]).weight, fix.weight)


def test_repair_takes_a_head_and_a_test_split(cli, table):
    np.savez("head.npz", weight=np.outer([-1, 1], [1, 1, 0, 0, 0, 0, 0, 0]), bias=[0, 0])
    options = ("--head", "head.npz", "--where", "split=val", "--test", "split=test", "--json")
    printed = cli("repair", "rows.csv", *COLUMNS, "--embeddings", "x.npy", *options).json
    assert printed["rows"] == {"fitted": 300, "measured": 300}
    assert printed["before"]["accuracy"] == (table.bird == table.guess)[600:].mean()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("audit", "rows.csv", *COLUMNS), "--prediction, --embeddings or both"),
        (("audit", "gap.csv", *COLUMNS, "--prediction", "guess"), "place is missing in 1 of 900"),
        (("repair", "gap.csv", *COLUMNS, "--embeddings", "x.npy"), "place is missing in 1 of 900"),
        (("audit", "rows.csv", *COLUMNS, "--prediction", "gues"), "Did you mean 'guess'"),
        (
            ("audit", "rows.csv", *COLUMNS, "--attribute", "Bird", "--prediction", "guess"),
            "different",
        ),
        (
            ("repair", "rows.csv", *COLUMNS, "--embeddings", "x.npy", "--test", "split=tset"),
            "'test'",
        ),
        (("repair", "rows.csv", *COLUMNS, "--embeddings", "x.npy", "--where", "val"), "COL=VALUE"),
        (("repair", "rows.csv", *COLUMNS, "--embeddings", "x.npy", "--head", "x.npy"), "NPZ"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, table, arguments, cause):
    table.assign(place=table.place.mask(table.index == 5)).to_csv("gap.csv", index=False)
    outcome = cli(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert not Path("runs").exists()


def test_embeddings_may_be_columns_but_not_the_label(cli, table):
    y, attribute, x = embedded(rows=200).values()
    pd.DataFrame({"bird": y, "place": attribute, "e0": x[:, 0], "e1": x[:, 1]}).to_csv("wide.csv")
    assert (
        cli("audit", "wide.csv", *COLUMNS, "--embeddings", "e*", "--json").json["decoded_spurious"]
        > 0.9
    )
    assert "include the label" in cli("audit", "wide.csv", *COLUMNS, "--embeddings", "*").err


@pytest.mark.parametrize("choice", ["--where", "--training"])
def test_a_gap_in_chosen_rows_is_numbered_as_in_the_table(cli, table, choice):
    table.assign(place=table.place.mask(table.index == 605)).to_csv("gap.csv", index=False)
    outcome = cli("audit", "gap.csv", *COLUMNS, "--prediction", "guess", choice, "split=test")
    assert "place is missing in 1 of 300 rows, first in row 605" in outcome.err


def test_a_gap_in_other_rows_changes_nothing(cli, table):
    place = (table.place == "water").astype(float).mask(table.split != "test")
    table.assign(place=place).to_csv("gap.csv", index=False)
    printed = cli("audit", "gap.csv", *COLUMNS, "--prediction", "guess", "--where", "split=test")
    assert "label landbird, place 0  " in printed.out


def test_auditing_the_training_rows_is_warned_of(cli, table):
    command = ("audit", "rows.csv", *COLUMNS, "--prediction", "guess", "--training", "split=train")
    assert "300 of the audited rows are training rows" in cli(*command).err
    assert "training rows" not in cli(*command, "--where", "split=test").err


@pytest.mark.parametrize("source", ["wide.csv", "wide.csv:*"])
def test_a_file_of_embeddings_may_not_hold_the_label_under_another_spelling(cli, table, source):
    pd.DataFrame({"Bird": table.bird == "landbird", "e0": 0.5}).to_csv("wide.csv", index=False)
    assert (
        "'Bird' may not be part" in cli("audit", "rows.csv", *COLUMNS, "--embeddings", source).err
    )
