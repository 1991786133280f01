"""A program written against a release keeps working."""

import importlib
import inspect

import pytest
from release import surface
from release.surface import CALLS, pinned
from tiny_encoders import save_encoder

import shortcutlab as sl

NAMES, SETTINGS = pinned("names"), pinned("settings")
pytestmark = pytest.mark.usefixtures("no_network")


def assert_takes(function, released):
    """Every released call still binds alike: same positions, names and defaults."""

    def split(listed):
        cut = listed.index("*") if "*" in listed else len(listed)
        return listed[:cut], listed[cut + 1 :]

    (positional, named), (now, now_named) = split(released), split(surface.parameters(function))
    for old, new in zip(positional, now[: len(positional)], strict=True):
        assert old in (new, new.partition("=")[0])
    rest = now[len(positional) :] + now_named
    for old in named:
        assert any(old in (new, new.partition("=")[0]) for new in rest), old
    assert [new for new in rest if "=" not in new and "*" not in new and new not in named] == []


@pytest.mark.parametrize("path", NAMES)
def test_a_public_name_keeps_its_parameters_and_members(path):
    module, name = path.split(":")
    module = importlib.import_module(module)
    thing, released = getattr(module, name), NAMES[path]
    assert name in module.__all__
    if "parameters" in released:
        assert_takes(thing, released["parameters"])
    for member, parameters in released.get("members", {}).items():
        assert member in surface.members(thing)
        if parameters is not None:
            assert inspect.isroutine(getattr(thing, member))
            assert_takes(getattr(thing, member), parameters)


@pytest.mark.parametrize("path", pinned("homes"))
def test_a_class_is_found_where_a_pickle_looks_for_it(path):
    module, name = path.split(":")
    assert isinstance(getattr(importlib.import_module(module), name), type)


def test_every_flag_stays_and_no_new_one_is_required():
    now, released = surface.flags(), pinned("flags")
    for flag, facts in released.items():
        assert now[flag]["default"] == facts["default"], flag
        assert now[flag]["required"] <= facts["required"], flag
        assert now[flag]["repeatable"] >= facts["repeatable"], flag
    commands = {flag.split()[0] for flag in released}
    added = [flag for flag in now.keys() - released.keys() if flag.split()[0] in commands]
    assert [flag for flag in added if now[flag]["required"]] == []


@pytest.mark.parametrize("name", CALLS)
def test_every_json_key_and_file_stays(name, cli, tmp_path):
    if name == "orders":
        pytest.importorskip("torch")
    if name == "embed":
        save_encoder("bert", tmp_path / "encoder")
    surface.write_rows()
    now = surface.outputs(cli, name)
    for part, released in pinned("outputs")[name].items():
        assert set(released) - set(now[part]) == set(), part


@pytest.mark.parametrize("name", SETTINGS["methods"])
def test_a_method_keeps_its_defaults_and_its_runs_their_keys(name):
    released = SETTINGS["methods"][name]
    result = surface.unstarted_sweep("parity", {"method.name": name})
    assert result.rows[0].key == released["key"]
    assert surface.settings_of("parity", {"method.name": name}).items() >= released["all"].items()


@pytest.mark.parametrize("name", SETTINGS["presets"])
def test_a_preset_keeps_its_settings_and_its_runs_their_keys(name):
    released = SETTINGS["presets"][name]
    assert surface.settings_of(name, {}).items() >= released["all"].items()
    if released["key"] is not None:
        assert surface.unstarted_sweep(name, {}).rows[0].key == released["key"]


@pytest.mark.parametrize("name", surface.HISTORIES)
def test_a_seed_gives_the_released_history(name):
    if name == "digits-domino":
        pytest.importorskip("torch")
    history = sl.run(name, settings=surface.HISTORIES[name]).history
    for metric, values in pinned("histories")[name].items():
        # Another processor rounds otherwise, which may flip a prediction or a neuron's side.
        allowed = 1 if metric.endswith("_neurons") else 0.02
        assert history[metric].tolist() == pytest.approx(values, abs=allowed), metric
