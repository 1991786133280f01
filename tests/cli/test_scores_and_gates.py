from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shortcutlab as sl

CASES = Path(__file__).parents[1] / "auditing/cases"
COLUMNS = ("--label", "label", "--attribute", "site")


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    for kind in ("audit", "repair", "comparison"):
        monkeypatch.setattr(f"shortcutlab.auditing.{kind}_report.save_figure", lambda *_: "")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y, site = rng.integers(2, size=(2, 2000))
    frame = pd.DataFrame({"label": y, "site": site, "person": np.arange(2000) // 2})
    for name, real, shortcut in (
        ("fair", 3, 0),
        ("twin", 3, 0),
        ("weak", 1, 0),
        ("leans", 3, 1.5),
        ("hooked", 3, 4),
    ):
        logit = real * (y - 0.5) + shortcut * (site - 0.5) + rng.normal(size=2000)
        frame[name], frame[f"p_{name}"] = (logit > 0) * 1, 1 / (1 + np.exp(-logit))
    frame["age"], frame["part"] = (
        rng.integers(18, 90, size=2000),
        np.repeat(["few", "rest"], [12, 1988]),
    )
    frame["note"] = [f"secret {row}" for row in range(2000)]
    frame.to_csv("rows.csv", index=False)
    return frame


@pytest.fixture
def audit(cli, table):
    return lambda *flags: cli("audit", "rows.csv", *COLUMNS, *flags)


@pytest.mark.parametrize(
    "flags",
    [
        ("prob_*",),
        ("prob_low,prob_medium,prob_high",),
        ("prob_high", "--score", "prob_low", "--score", "prob_medium"),
    ],
)
def test_columns_of_probabilities_go_by_name(cli, flags):
    found = cli("audit", CASES / "prob-columns.csv", *COLUMNS, "--score", *flags, "--json").json
    assert found["accuracy"] == pytest.approx(0.933, abs=5e-4)


def test_a_score_column_gives_rates_and_is_no_prediction(cli):
    rows, command = pd.read_csv(CASES / "scores.csv"), ("audit", CASES / "scores.csv", *COLUMNS)
    found = cli(*command, "--score", "score", "--threshold", "0.3", "--json").json
    assert found["accuracy"] == ((rows.score >= 0.3) == rows.label).mean()
    assert "False positive rate" in cli(*command, "--score", "score").out
    assert "--score" in cli(*command, "--prediction", "score").err


@pytest.mark.parametrize("name", ["class-order", "inverted"])
def test_classes_in_another_order_are_never_cleared(cli, name):
    done = cli(
        "audit",
        CASES / f"{name}.csv",
        *COLUMNS,
        "--prediction",
        "pred",
        "--json",
        "--fail-on",
        "relies",
    )
    assert done.code == 4
    assert "far below chance. It would be 9" in done.out


def test_inverted_predictions_are_not_helped(cli):
    flags = ("--prediction", "pred", "--embeddings", "e*", "--json")
    done = cli("repair", CASES / "inverted.csv", *COLUMNS, *flags)
    assert done.json["verdict"] != "helped"
    assert "far below chance" in done.out


def test_an_unlabelled_row_is_not_asked_for_more_of(cli):
    done = cli("audit", CASES / "unlabelled.csv", *COLUMNS, "--prediction", "pred")
    assert "never predicted, and may mean unlabelled" in done.err
    assert "Label more rows" not in done.out


def test_unlabelled_rows_accuse_no_perfect_model_and_hide_no_reliance():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    site = np.where(rng.random(2000) < 0.8, truth, 1 - truth)
    given = {"y": np.where(rng.random(2000) < 0.2, -1, truth), "attribute": site}
    assert sl.audit(**given, predictions=truth).verdict == "inconclusive"
    assert sl.audit(**given, predictions=np.where(rng.random(2000) < 0.5, site, truth)).relies


def test_the_training_counts_are_stored_and_their_accuracy_is_printed(cli):
    rows = pd.read_csv(CASES / "training.csv")
    flags = ("--prediction", "pred", "--where", "split=test", "--training", "split=train")
    printed = cli("audit", CASES / "training.csv", *COLUMNS, *flags, "--out", "out").out
    counts = rows.query("split == 'train'").groupby(["label", "site"]).size()
    right = (
        rows.query("split == 'test'")
        .eval("right = label == pred")
        .groupby(["label", "site"])
        .right.mean()
    )
    assert f"as in training, accuracy would be {np.average(right, weights=counts):.1%}" in printed
    assert sl.load_audit("out").groups["training_count"].tolist() == counts.tolist()


def test_a_shuffled_index_is_never_cleared():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    site = np.where(rng.random(2000) < 0.6, y, 1 - y)
    rows = pd.DataFrame({"y": y, "site": site, "guess": np.where(rng.random(2000) < 0.5, site, y)})
    found = sl.audit(
        y=rows.y, attribute=rows.site.sample(frac=1, random_state=0), predictions=rows.guess
    )
    assert found.relies
    assert (
        found.attributes
        == sl.audit(y=rows.y, attribute=rows.site, predictions=rows.guess).attributes
    )
    assert "paired with them by index" in str(found)


def test_the_flags_are_the_arguments(audit, table):
    flags = ("--score", "p_leans", "--threshold", "0.4", "--subject", "person", "--control", "age")
    printed = audit(*flags, "--label-noise", "0.01", "--where", "part=rest", "--json").json
    rows = table[12:]
    found = sl.audit(
        y=rows.label, attribute=rows.site, scores=rows.p_leans, threshold=0.4,
        subjects=rows.person, controls=rows.age, label_noise=0.01,
    )  # fmt: skip
    assert (printed["summary"], printed["intervals"]) == (found.summary, found.intervals)


def test_a_gap_in_the_attribute_needs_its_flag(audit, cli, table):
    table.assign(site=table.site.mask(table.index % 2 == 0)).to_csv("rows.csv", index=False)
    assert "--partial-attribute" in audit("--prediction", "leans").err
    found = audit("--prediction", "leans", "--partial-attribute", "--json").json
    assert sum(group["count"] for group in found["groups"]) == 1000
    flags = (
        "--embeddings",
        "p_*",
        "--score",
        "p_leans",
        "--threshold",
        "0.9",
        "--subject",
        "person",
    )
    fix = cli("repair", "rows.csv", *COLUMNS, *flags, "--partial-attribute", "--json").json
    assert fix["before"]["accuracy"] == pytest.approx(
        ((table.p_leans >= 0.9) == table.label).mean(), abs=0.03
    )


def test_two_score_flags_are_two_classes_or_two_models(audit, table):
    with np.errstate(divide="ignore"):
        logs = {"log_a": np.log(1.0 - table.fair), "log_b": np.log(1.0 * table.fair)}
    table.assign(rest=1 - table.p_fair, **logs).to_csv("rows.csv", index=False)
    for first, second in (("rest", "p_fair"), logs):
        found = audit("--score", first, "--score", second, "--json").json
        assert found["accuracy"] == (table.fair == table.label).mean()
    found = audit("--score", "p_hooked", "--score", "p_fair", "--json").json
    assert (found["models"], found["verdict"]) == (["p_hooked", "p_fair"], "better")
    assert sl.Comparison.load(found["directory"]).change == found["change"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--prediction leans", 0),
        ("--prediction fair --fail-on relies", 0),
        ("--prediction leans --fail-on relies", 3),
        ("--prediction leans --embeddings p_* --fail-on relies", 3),
        ("--prediction leans --fail-on relies_core_not_learned", 4),
        ("--prediction fair --where part=few --fail-on relies", 4),
        ("--prediction fair --where part=few --fail-on too_few_rows", 3),
        ("--embeddings p_* --fail-on relies", 4),
        ("--prediction fair --prediction hooked --fail-on worse", 3),
        ("--prediction fair --prediction twin --fail-on worse", 0),
        ("--prediction fair --prediction twin --where part=few --fail-on worse", 4),
        ("--prediction hooked --prediction fair --fail-on worse --fail-on relies", 0),
        ("--prediction hooked --prediction leans --fail-on relies", 3),
    ],
)
def test_fail_on_sets_the_exit_code_and_still_writes_the_report(audit, flags, code):
    done = audit(*flags.split(), "--out", "out")
    assert (done.code, Path("out/report.html").exists()) == (code, True)
    assert ("Failed: " in done.err, "Undecided: " in done.err) == (code == 3, code == 4)


@pytest.mark.parametrize(
    ("stored", "flags", "code", "said"),
    [
        ("fair", "twin", 0, ""),
        ("leans", "leans", 0, ""),
        ("hooked", "leans", 0, ""),
        ("fair", "weak", 3, "Worst-group accuracy fell"),
        ("fair", "leans", 3, "was no_reliance, and is now relies"),
        ("leans", "hooked", 3, "pull of site grew"),
        ("fair", "fair --where part=few", 4, "too_few_rows"),
        ("fair", "fair --attribute age", 4, "other attributes"),
        ("fair", "fair --out stored --overwrite", 2, "audit.json"),
    ],
)
def test_an_audit_fails_if_it_is_worse_than_a_stored_one(audit, stored, flags, code, said):
    audit("--prediction", stored, "--out", "stored")
    done = audit("--prediction", *flags.split(), "--baseline", "stored")
    assert done.code == code
    assert said in done.err


def test_texts_are_numbered_as_in_the_table_and_can_be_hidden(audit):
    flags = ("--prediction", "fair", "--text", "note", "--where", "part=rest")
    audit(*flags, "--out", "shown")
    examples = sl.load_audit("shown").examples
    assert examples["text"].tolist() == [f"secret {row}" for row in examples["row"]]
    audit(*flags, "--out", "hidden", "--hide-inputs")
    assert sl.load_audit("hidden").examples is None
    assert "secret" not in Path("hidden/report.html").read_text("utf-8")


def test_image_paths_start_at_the_table(cli, table):
    Path("data").mkdir()
    Image.new("RGB", (9, 9)).save("data/a.png")
    table.assign(path="a.png").to_csv("data/rows.csv", index=False)
    cli(
        "audit",
        "data/rows.csv",
        *COLUMNS,
        "--prediction",
        "fair",
        "--image",
        "path",
        "--out",
        "out",
    )
    assert Path("out/report.html").read_text("utf-8").count("data:image/jpeg") == 24


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--prediction fair --fail-on relys", "relies"),
        ("--prediction fair --fail-on worse", "--baseline"),
        ("--prediction fair --baseline nowhere", "Cannot read"),
        ("--prediction fair --prediction twin --prediction weak", "Two models"),
        ("--prediction fair --prediction fair", "Two models"),
        ("--prediction fair --prediction twin --embeddings p_*", "no effect"),
        ("--prediction fair --threshold 0.3", "scores alone"),
        ("--prediction fair --attribute note", "looks like an id"),
        ("--score p_fair --threshold 0.3 --threshold 0.4", "one --threshold"),
        ("--score *", "Narrow it"),
        ("--score note", "should hold numbers"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(audit, flags, cause):
    done = audit(*flags.split())
    assert (done.code, done.out, Path("runs").exists()) == (2, "", False)
    assert cause in done.err


def test_repair_refuses_a_second_prediction(cli, table):
    flags = ("--embeddings", "p_*", "--prediction", "fair", "--prediction", "weak")
    assert "one model" in cli("repair", "rows.csv", *COLUMNS, *flags).err


@pytest.mark.filterwarnings("ignore:The last row holds totals")
@pytest.mark.parametrize(
    "name", ["merged-cells.xlsx", "pandas-default.json", "r-write-table.txt", "total-row.csv"]
)
def test_a_table_as_another_program_saved_it_gives_the_clean_tables_groups(cli, name):
    found = cli("audit", CASES / name, *COLUMNS, "--prediction", "pred", "--json").json
    groups = [(each["attribute"], each["count"], each["accuracy"]) for each in found["groups"]]
    sites = ["North clinic", "South clinic"] * 2
    assert groups == list(zip(sites, [20] * 4, [1, 0.55, 0.5, 1], strict=True))


def test_embeddings_in_cells_are_read_unless_their_points_are_in_doubt(cli):
    flags = *COLUMNS, "--prediction", "pred", "--json", "--embeddings"
    assert cli("audit", CASES / "vector-npfloat.csv", *flags, "vector").json["decoded_core"] > 0.85
    refused = cli("audit", CASES / "thousands-points.xlsx", *flags, "x")
    assert (refused.code, "decimals or thousands" in refused.err) == (2, True)


def test_an_attribute_that_is_tied_to_the_label_passes_no_check(cli):
    flags = "--label", "label", "--attribute", "dark", "--prediction", "pred"
    done = cli("audit", CASES / "tied.csv", *flags, "--fail-on", "relies")
    assert (done.code, "confounded with the label" in done.out) == (4, True)
