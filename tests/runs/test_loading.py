import pytest

from shortcutlab import InputError
from shortcutlab.runs.loading import parse_overrides, read_config
from shortcutlab.runs.presets import preset_description, preset_names

TEXT = 'name = "café"\nseed = 3\n\n[task]\nkind = "boolean"\ncore = "majority:5"\n'


def load(source, *assignments):
    return read_config(source).changed(parse_overrides(assignments)).check()


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_described(name):
    assert preset_description(name).endswith(".")
    assert read_config(name).table["task"]


@pytest.mark.parametrize("name", ["parity", "hard-staircase", "hard-domino", "coloured-mnist"])
def test_a_stored_specification_reads_back_the_same(name):
    experiment = load(name)
    assert load(experiment.as_table()) == experiment


@pytest.mark.filterwarnings("ignore:.*is read as Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "clean.toml").write_text(TEXT, encoding="utf-8")
    (tmp_path / "saved.toml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert load("saved.toml") == load("clean.toml")


def test_paths_follow_the_file_and_overrides_follow_the_caller(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/d.toml").write_text(
        '[task]\nkind = "domino"\ncore = { data = "a.npz" }\nspurious = { data = "mnist" }'
    )
    task = load("project/d.toml", "task.core.test_data=b.npz").task
    assert task.core.data == str(tmp_path / "project/a.npz")
    assert task.core.test_data == str(tmp_path / "b.npz")
    assert task.spurious.data == "mnist"


def test_defaults_suit_the_task_and_the_optimiser():
    assert (load("domino").model.kind, load("domino").training.learning_rate) == ("cnn", 1e-3)
    assert (load("parity").model.width, load("parity").training.learning_rate) == (100, 0.05)
    assert load("parity", "training.optimizer=adam").training.learning_rate == 1e-3
    tuned = load("domino", "model.kind=pretrained", "model.name=microsoft/resnet-50")
    assert tuned.training.learning_rate == 1e-5
    assert load("hard-staircase", "task.samples=none").task.samples is None
    assert load("domino", "probes.every=100").probes.count is None


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("task.strenght=0.9", "task.strenght is not a setting. Did you mean 'strength'"),
        ("trainig.steps=5", "trainig is not a setting. Did you mean 'training'"),
        ("task.strength=1.5", "task.strength should be less than or equal to 1, not 1.5"),
        ("task.strength=nan", "task.strength"),
        ("task.kind=domnio", "Did you mean 'domino'"),
        ("task.kind=domino", "task.noise is not a setting"),
        ("training.steps=0", "training.steps"),
        ("training.steps=2.5", "training.steps"),
        ("training.steps=true", "training.steps cannot be true"),
        ("training.optimizer=lion", "'sgd', 'adam' or 'adamw'"),
        ("training=5", "training should be a table"),
        ("seed=-1", "seed"),
        ("seed.x=1", "seed"),
        ("model.kind=mpl", "Did you mean 'mlp'"),
        ("model.head=fc", "head has no effect"),
        ("model.width=1000000000", "model.width"),
        ("task.core.degree=3", "not a table"),
        ("task.strength", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, cause):
    with pytest.raises(InputError, match=cause):
        load("parity", assignment)


def test_a_list_survives_the_shell_taking_its_quotes():
    experiment = load("parity", "probes.include=[decoding, minority]")
    assert experiment.probes.include == ["decoding", "minority"]
    assert parse_overrides(["a=[cat,3,none]", "b=['x,y']"]) == {"a": ["cat", 3, None], "b": ["x,y"]}


def test_a_bad_source_is_named(tmp_path):
    (tmp_path / "broken.toml").write_text("[task\n")
    (tmp_path / "empty.toml").write_text("")
    causes = {
        "partiy": "Did you mean 'parity'",
        "gone.toml": "no file gone.toml",
        "broken.toml": "not valid TOML.*line 1",
        "empty.toml": r"needs a \[task\]",
        ".": "is a folder",
    }
    for source, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load(source)


def nested(depth):
    return {
        "lists": "a = " + "[" * depth + "]" * depth,
        "tables": "a = " + "{a=" * depth + "1" + "}" * depth,
        "dotted key": "a." * depth + "a = 1",
        "quoted key": '"a" . ' * depth + "a = 1",
        "header": "[" + "a." * depth + "a]",
    }


@pytest.mark.parametrize("depth", [101, 3000])
@pytest.mark.parametrize("form", nested(1))
def test_a_deeply_nested_file_is_refused(tmp_path, form, depth):
    (tmp_path / "deep.toml").write_text(nested(depth)[form])
    with pytest.raises(InputError, match=r"deep\.toml is nested more than 100 levels"):
        load("deep.toml")


@pytest.mark.parametrize("form", ["lists", "tables", "dotted key"])
def test_a_deeply_nested_override_is_refused(cli, form):
    outcome = cli("run", "parity", "--set", nested(3000)[form])
    assert outcome.code == 2
    assert "nested more than 100 levels" in outcome.err


def test_a_dict_that_holds_itself_is_refused():
    table = {}
    table["task"] = table
    with pytest.raises(InputError, match="nested more than 100 levels"):
        read_config(table)
    with pytest.raises(InputError, match="nested more than 100 levels"):
        read_config("parity").changed({"model.options": table})


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("seed=" + "9" * 5000, "more than 1,000 digits"),
        ("training.steps=0x" + "f" * 5000, "more than 1,000 digits"),
        ("seed=1\ntask.noise=2", "further settings"),
        ("model.name=" + "a" * 5000, "too long"),
    ],
    ids=["digits", "hexadecimal digits", "two lines", "file name"],
)
def test_an_odd_override_is_refused(assignment, cause):
    with pytest.raises(InputError, match=cause):
        load("parity", assignment)


def test_a_file_too_large_for_an_experiment_is_refused(tmp_path):
    (tmp_path / "large.toml").write_text(TEXT + " " * 2**24)
    with pytest.raises(InputError, match="over 16,777,216 bytes"):
        load("large.toml")
