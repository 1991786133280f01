import errno
import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from shortcutlab import InputError
from shortcutlab._core import storage, swaps
from shortcutlab._core.folders import Format, ResultFolder
from shortcutlab._core.ownership import kinds_in

NOTE = Format("note", 1, ("a.npy", "b.csv", "figures/c.png"))
OTHER = Format("other", 1, ("b.csv",))


def save(text, names=NOTE.files, *, format=NOTE, **options):
    folder = ResultFolder("out", format, **options)
    folder.check(resume=True)
    with folder.replacing() as stage:
        for name in names:
            storage.write_text(stage / name, text)
        format.write_document(stage, {"text": text})
    return folder


def contents(directory=Path("out")):
    names = (name for name in swaps.files_in(directory) if not name.startswith("."))
    return {name: (directory / name).read_text() for name in names}


def test_a_result_is_replaced_with_all_its_files_and_no_other():
    save("old")
    Path("out/mine.txt").write_text("mine")
    save("new", ["a.npy"])
    assert contents().keys() == {"note.json", "a.npy", "mine.txt"}
    assert not Path("out/figures").exists()


@pytest.mark.parametrize("name", ["note.json", *NOTE.files])
def test_a_file_of_the_user_stays_even_with_overwrite(name):
    storage.write_text(Path("out", name), "mine")
    with pytest.raises(InputError, match=f"{name}, which shortcutlab did not write"):
        save("new", overwrite=True)
    assert contents() == {name: "mine"}


def test_a_file_that_the_user_adds_under_a_name_of_ours_stays():
    save("old", ["a.npy"])
    Path("out/b.csv").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        save("new", overwrite=True)
    assert contents()["b.csv"] == "mine"


def test_the_list_of_a_deleted_result_claims_only_files_that_are_as_written():
    save("old")
    Path("out/note.json").unlink()
    save("again")
    for name in ("note.json", "a.npy"):
        Path("out", name).unlink()
    Path("out/a.npy").write_text("mine!")
    with pytest.raises(InputError, match="did not write"):
        save("new", overwrite=True)


def test_an_input_stays_though_we_wrote_it():
    save("old")
    with pytest.raises(InputError, match="is an input"):
        save("new", ["a.npy"], overwrite=True, inputs=[Path("out/figures/../b.csv")])


def test_an_edited_file_is_kept_beside_the_new_one(caplog):
    save("old")
    Path("out/b.csv").write_text("edited")
    save("new")
    assert (contents()["b.csv"], contents()["b.edited-1.csv"]) == ("new", "edited")
    assert "b.edited-1.csv" in caplog.text


def test_another_kind_of_result_gives_way_only_to_overwrite():
    save("note")
    with pytest.raises(InputError, match="--overwrite"):
        save("other", OTHER.files, format=OTHER)
    save("other", OTHER.files, format=OTHER, overwrite=True)
    assert kinds_in(Path("out")) == ["note", "other"]
    assert (contents()["a.npy"], contents()["b.csv"]) == ("note", "other")


def test_a_result_with_no_list_keeps_its_files_when_another_joins_it():
    save("old", ["a.npy"])
    Path("out/.shortcutlab/files.json").unlink()
    save("other", OTHER.files, format=OTHER)
    assert ResultFolder("out", NOTE).files() == ["note.json", "a.npy"]


def test_an_error_at_any_move_leaves_the_old_result(monkeypatch):
    save("old")
    before, move = contents(), swaps._move
    for failing in itertools.count():
        calls = itertools.count()

        def breaking(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "full")
            move(source, target)

        monkeypatch.setattr(swaps, "_move", breaking)
        try:
            save("new")
        except InputError:
            assert contents() == before
        else:
            break
    assert failing == 10


KILLED = """
import itertools, os, sys
from shortcutlab._core import storage, swaps
from shortcutlab._core.folders import Format, ResultFolder
calls, move = itertools.count(), swaps._move
swaps._move = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[1]) else move(*paths)
note = Format("note", 1, ())
with ResultFolder("out", note).replacing() as stage:
    storage.write_text(stage / "a.npy", "new")
    note.write_document(stage, {"text": "new"})
"""


@pytest.mark.parametrize("moves", [1, 4, 7])
def test_the_next_reader_undoes_a_swap_that_was_killed(moves):
    folder = save("old")
    before = contents()
    assert subprocess.run([sys.executable, "-c", KILLED, str(moves)]).returncode == 9
    assert "note.json" not in contents()
    assert folder.read(contents) == before


def test_a_reader_never_sees_two_results_mixed():
    folder, writes = save("0"), iter(["1"])

    def load(directory):
        first = (directory / "a.npy").read_text()
        for text in writes:
            save(text)
        return first, (directory / "b.csv").read_text()

    assert folder.read(load) == ("1", "1")


def test_a_full_disk_names_the_file_where_it_was_to_go(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"Cannot write out.a\.npy: No space left"):
        save("new")


def test_a_second_writer_is_refused():
    held, done = threading.Event(), threading.Event()

    def hold():
        with ResultFolder("out", NOTE).locked():
            held.set()
            done.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    try:
        with pytest.raises(InputError, match="Another process"):
            save("new")
    finally:
        done.set()
        thread.join()


def test_a_list_that_leads_out_of_the_folder_is_refused():
    save("old")
    Path("mine.txt").write_text("mine")
    listed = Path("out/.shortcutlab/files.json")
    listed.write_text(listed.read_text().replace("a.npy", "../mine.txt"))
    with pytest.raises(InputError, match="outside its folder"):
        save("new")
    assert Path("mine.txt").read_text() == "mine"


@pytest.mark.parametrize("levels", [150, 100_000])
def test_a_document_that_is_nested_too_deeply_is_damaged(levels):
    save("old")
    path = Path("out/note.json")
    path.write_text(path.read_text().replace('"old"', "[" * levels + "]" * levels))
    with pytest.raises(InputError, match="nested more than 100 levels"):
        NOTE.read_document(Path("out"))


def test_without_a_list_a_file_that_may_be_the_users_is_never_deleted():
    save("old", ["a.npy"])
    Path("out/.shortcutlab/files.json").write_text("")
    for name in ("b.csv", "figures/c.png"):
        storage.write_text(Path("out", name), "mine")
    os.utime("out/note.json", (0, 0))
    save("new", ["a.npy", "b.csv"], overwrite=True)
    assert (contents()["figures/c.png"], contents()["b.edited-1.csv"]) == ("mine", "mine")


def test_a_figure_of_the_user_is_no_obstacle_to_a_result_that_never_draws_it():
    save("old", ["a.npy"])
    storage.write_text(Path("out/figures/c.png"), "mine")
    save("new", ["a.npy"])
    assert contents()["figures/c.png"] == "mine"


VERSION_1 = {
    "note.json": '{"format": "shortcutlab.note", "format_version": 1}',
    "listed.npy": "half of a newer result",
    ".shortcutlab/old/listed.npy": "old",
    ".shortcutlab/swap.json": """{"format": "shortcutlab.swap", "format_version": 1,
        "source": ".shortcutlab/new", "incoming": ["listed.npy"]}""",
    ".shortcutlab/files.json": """{"format": "shortcutlab.files", "format_version": 1, "files": {
        "note.json": {"kind": "note", "stamp": [51, 0]},
        "listed.npy": {"kind": "note", "stamp": [3, 0]}}}""",
}


def test_version_1_of_the_list_and_of_the_journal_is_read():
    for name, text in VERSION_1.items():
        storage.write_text(Path("out", name), text)
    folder = ResultFolder("out", NOTE)
    assert folder.read(contents)["listed.npy"] == "old"
    assert folder.files() == ["note.json", "listed.npy"]
