import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import contents, with_small_files
from numpy.testing import assert_array_equal
from PIL import Image
from tiny_encoders import WORDS, save_encoder

import shortcutlab as sl

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

ROWS = 40
COMMAND = "embed", "rows.csv", "--text", "text", "--encoder", "bert", "--batch-size", "4"
INTO_OUT = *COMMAND, "--out", "out"
OPTIONS = {"text": "text", "encoder": "bert", "batch_size": 4}


@pytest.fixture(autouse=True)
def table():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS[5:], rng.integers(1, 12))) for _ in range(ROWS)]
    table = pd.DataFrame({"text": texts, "y": np.arange(ROWS) % 2})
    table.to_csv("rows.csv", index=False)
    save_encoder("bert", Path("bert"))
    return table


class Spy:
    """Counts the rows that encoders are given, and acts once when they have had so many."""

    def __init__(self):
        self.after(None, None)

    def after(self, limit, action):
        self.rows, self._limit, self._action = 0, limit, action

    def stop_after(self, limit):
        def stop():
            raise KeyboardInterrupt

        self.after(limit, stop)

    def see(self, batch):
        if self.rows == self._limit:
            action = self._action
            self.after(None, None)
            action()
        self.rows += len(batch)


@pytest.fixture
def spy(monkeypatch):
    from shortcutlab.learners.pretrained import ImageEncoder, TextEncoder

    spy = Spy()
    for kind in (TextEncoder, ImageEncoder):

        def forward(self, batch, original=kind.forward):
            if torch.is_inference_mode_enabled():  # Not the trial rows on loading.
                spy.see(batch)
            return original(self, batch)

        monkeypatch.setattr(kind, "forward", forward)
    return spy


def test_a_stopped_command_finds_its_folder_and_resumes(cli, spy):
    cli(*COMMAND)
    spy.stop_after(32)
    assert cli(*COMMAND).code != 0
    resumed = cli(*COMMAND)
    assert spy.rows == ROWS - 32
    assert "Resuming from row 32" in resumed.err
    assert contents("runs/embed-rows-2") == contents("runs/embed-rows")
    assert not list(Path("runs").rglob("rows-*"))


KILLED = """
import os, shortcutlab.cli
from shortcutlab._core import logs
from shortcutlab.embedding import store
store._SECONDS_BETWEEN_SAVES = 0
logs.progress = lambda done, *_: done == 24 and os._exit(9)
shortcutlab.cli.main()
"""


def test_a_killed_command_resumes_up_to_a_damaged_file(cli, spy):
    assert subprocess.run([sys.executable, "-c", KILLED, *INTO_OUT]).returncode == 9
    saved = sorted(Path("out").rglob("rows-*.npz"))
    assert [len(np.load(path)["embeddings"]) for path in saved] == [4] * 6
    assert contents("out") == {}
    saved[0].with_name("rows-16.npz").write_bytes(b"cut")
    cli(*INTO_OUT)
    assert spy.rows == ROWS - 16
    assert_array_equal(np.load("out/embeddings.npy"), sl.embed("rows.csv", **OPTIONS))


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_the_earlier_result_stays_until_the_new_one_is_whole(cli, spy, flags):
    cli(*INTO_OUT)
    before = contents("out")
    save_encoder("bert", Path("bert"), seed=1)
    spy.stop_after(20)
    cli(*INTO_OUT, "--overwrite")
    assert contents("out") == before
    assert "--overwrite" in cli(*INTO_OUT, "--max-tokens", "8").err
    cli(*INTO_OUT, *flags)
    assert spy.rows == ROWS - 20
    assert_array_equal(np.load("out/embeddings.npy"), sl.embed("rows.csv", **OPTIONS))


CHANGES = {
    "a text": lambda table: table.replace(table.text[0], "bad").to_csv("rows.csv", index=False),
    "a label": lambda table: table.assign(y=1).to_csv("rows.csv", index=False),
    "the weights": lambda _: save_encoder("bert", Path("bert"), seed=1),
    "the tokenizer": lambda _: Path("bert/tokenizer.json").write_text(
        Path("bert/tokenizer.json").read_text().replace('"good"', '"fine"')
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_row_is_reused_after_a_change_to(cli, spy, table, change):
    spy.stop_after(32)
    cli(*INTO_OUT)
    CHANGES[change](table)
    assert "starts again" in cli(*INTO_OUT, "--quiet").err
    assert spy.rows == ROWS
    assert_array_equal(np.load("out/embeddings.npy"), sl.embed("rows.csv", **OPTIONS))


@pytest.mark.parametrize(("is_changed", "embedded"), [(False, 2), (True, 6)])
def test_rows_are_reused_only_while_the_image_files_are_the_same(spy, is_changed, embedded):
    paths = [Path(f"{row}.bmp") for row in range(6)]
    for shade, path in enumerate(paths):
        Image.new("L", (16, 16), 40 * shade).save(path)
    pd.DataFrame({"file": paths}).to_csv("files.csv", index=False)
    options = {"image": "file", "encoder": save_encoder("vit", Path("vit")), "batch_size": 2}
    spy.stop_after(4)
    with pytest.raises(KeyboardInterrupt):
        sl.embed("files.csv", **options, out="out")
    Image.new("L", (16, 16), 255 if is_changed else 0).save(paths[0])
    found = sl.embed("files.csv", **options, out="out")
    assert spy.rows == embedded
    assert_array_equal(found, sl.embed("files.csv", **options))


@pytest.mark.parametrize("flags", [("--max-tokens", "8"), ("--batch-size", "5")])
def test_unfinished_rows_of_other_options_give_way_only_to_overwrite(cli, spy, flags):
    spy.stop_after(32)
    cli(*INTO_OUT)
    assert "unfinished embeddings of another" in cli(*INTO_OUT, *flags).err
    assert cli(*INTO_OUT, *flags, "--overwrite").code == 0
    assert spy.rows == ROWS


def test_two_commands_cannot_both_write_into_one_folder(cli, spy):
    others = []
    command = sys.executable, "-m", "shortcutlab", *INTO_OUT, "--overwrite"
    spy.after(8, lambda: others.append(subprocess.run(command, capture_output=True, text=True)))
    assert (cli(*INTO_OUT).code, others[0].returncode) == (0, 2)
    assert "Another process is writing to out" in others[0].stderr


def test_a_limit_on_file_size_leaves_the_earlier_result_whole(cli, table):
    cli(*INTO_OUT)
    before = contents("out")
    table[::-1].to_csv("rows.csv", index=False)
    failed = with_small_files(*INTO_OUT, "--overwrite")
    assert contents("out") == before
    assert failed.returncode == 2
    assert "Cannot write out/embeddings.npy: File too large." in failed.stderr


def test_neither_the_source_nor_a_file_of_the_user_is_replaced(cli):
    cli(*INTO_OUT)
    before = contents("out")
    refused = cli("embed", "out/table.parquet", *INTO_OUT[2:], "--max-tokens", "8", "--overwrite")
    assert contents("out") == before
    assert "is an input" in refused.err
    Path("embeddings.npy").write_text("mine")
    assert "did not write" in cli(*COMMAND, "--out", ".", "--overwrite").err
    assert Path("embeddings.npy").read_text() == "mine"


@pytest.mark.parametrize("has_list", [True, False])
def test_an_audit_may_join_its_embeddings(cli, has_list):
    cli(*INTO_OUT)
    if not has_list:
        shutil.rmtree("out/.shortcutlab", ignore_errors=True)
    audit = "audit", "out/table.parquet", "--label", "y", "--embeddings", "out/embeddings.npy"
    assert cli(*audit, "--out", "out").code == 0
    names = contents("out").keys()
    assert cli(*INTO_OUT, "--overwrite").code == 0
    assert contents("out").keys() == names >= {"audit.json", "embeddings.npy"}


def test_python_objects_are_stored_with_a_row_for_each():
    images = np.zeros((3, 16, 16, 3), np.uint8)
    found = sl.embed(images, encoder=save_encoder("vit", Path("vit")), out="out")
    assert_array_equal(np.load("out/embeddings.npy"), found)
    assert len(pd.read_parquet("out/table.parquet")) == 3
    with pytest.raises(sl.InputError, match="overwrite has no effect"):
        sl.embed(images, encoder="vit", overwrite=True)
