import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from auditing.simulated import embedded
from folders import another_writer, contents, with_small_files

import shortcutlab as sl

STORED = Path(__file__).parents[1] / "samples"
COLUMNS = "--label", "y", "--attribute", "place", "--embeddings", "x.npy", "--out", "out"
AUDIT = "audit", "rows.csv", "--prediction", "guess", *COLUMNS
REPAIR = "repair", "rows.csv", *COLUMNS
each_command = pytest.mark.parametrize("command", [AUDIT, REPAIR], ids=["audit", "repair"])


@pytest.fixture(autouse=True)
def _rows():
    y, place, x = embedded(rows=300).values()
    table = pd.DataFrame({"y": y, "place": place, "guess": (x[:, :2].sum(axis=1) > 0) * 1})
    table.to_csv("rows.csv", index=False)
    np.save("x.npy", x[:, :4])


@each_command
def test_a_limit_on_file_size_leaves_the_earlier_result_whole(cli, command):
    assert cli(*command).code == 0
    before = contents("out")
    failed = with_small_files(*command, "--seed", "1", "--overwrite")
    assert contents("out") == before
    assert failed.returncode == 2
    assert f"Cannot write out/{command[0]}.json: File too large." in failed.stderr


@each_command
def test_the_data_stays_as_it_was_if_the_report_cannot_be_drawn(cli, command, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "full")

    cli(*command)
    before = contents("out")
    monkeypatch.setattr(f"shortcutlab.auditing.{command[0]}_report.write_page", fail)
    assert cli(*command, "--seed", "1", "--overwrite").code != 0
    assert contents("out") == before


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
@pytest.mark.parametrize(
    ("command", "name"),
    [(AUDIT, "figures/groups.png"), (AUDIT, "suspects.csv"), (REPAIR, "figures/repair.pdf")],
)
def test_a_file_of_the_user_stays(cli, command, name, flags):
    Path("out/figures").mkdir(parents=True)
    Path("out", name).write_text("mine")
    refused = cli(*command, *flags)
    assert contents("out") == {name: b"mine"}
    assert f"{name}, which shortcutlab did not write" in refused.err


@pytest.mark.parametrize(
    "command", [("out/groups.csv",), ("rows.csv", "--training", "out/groups.csv")]
)
def test_an_audit_never_replaces_its_tables(cli, command):
    cli(*AUDIT)
    shutil.copy("rows.csv", "out/groups.csv")
    before = contents("out")
    refused = cli("audit", *command, *AUDIT[2:], "--overwrite")
    assert contents("out") == before
    assert "groups.csv is an input" in refused.err


@pytest.mark.parametrize("flags", [("--head", "out/head.npz"), ("--embeddings", "out/head.npz:x")])
def test_a_repair_never_replaces_its_arrays(cli, flags):
    cli(*REPAIR)
    np.savez("out/head.npz", x=np.load("x.npy"), **np.load("out/head.npz"))
    before = contents("out")
    refused = cli(*REPAIR, *flags, "--overwrite")
    assert contents("out") == before
    assert "head.npz is an input" in refused.err


@each_command
def test_a_folder_has_one_writer(cli, command):
    cli(*command)
    with another_writer("out"):
        assert "Another process" in cli(*command, "--overwrite").err
        assert "Another process" in cli("report", "out").err


@each_command
def test_the_folder_is_checked_before_the_table_is_read(cli, command):
    Path("out").write_text("a file")
    Path("rows.csv").write_text("")
    assert "is a file, not a folder" in cli(*command).err


@pytest.mark.parametrize("has_list", [True, False])
def test_an_audit_and_a_repair_share_a_folder(cli, has_list):
    cli(*AUDIT)
    assert "--overwrite" in cli(*REPAIR).err
    assert cli(*REPAIR, "--overwrite").code == 0
    names = contents("out").keys()
    assert names >= {"audit.json", "groups.csv", "head.npz", "figures/groups.png"}
    if not has_list:
        shutil.rmtree("out/.shortcutlab", ignore_errors=True)
    for command in (("report", "out"), (*REPAIR, "--overwrite"), (*AUDIT, "--overwrite")):
        outcome = cli(*command)
        assert outcome.code == 0, outcome.err
    assert contents("out").keys() == names
    assert sl.Repair.load("out").weight.shape == (2, 4)


@each_command
def test_a_folder_with_no_list_of_files_is_redrawn_and_overwritten(cli, command):
    shutil.copytree(STORED / f"{command[0]}-1", "out")
    Path("out/report.html").write_text("the earlier page")
    stored = contents("out")
    assert cli("report", "out").code == 0
    assert [name for name in stored if contents("out")[name] != stored[name]] == ["report.html"]
    assert cli(*command, "--overwrite").code == 0
    assert not contents("out").items() & stored.items()


def test_figures_and_suspects_of_the_replaced_audit_go(cli):
    cli(*AUDIT)
    cli(*AUDIT[:4], "--label", "y", "--out", "out", "--overwrite")
    assert contents("out").keys() & {"suspects.csv", "figures/correlations.png"} == {"suspects.csv"}
    cli(*AUDIT, "--overwrite")
    assert "suspects.csv" not in contents("out")
