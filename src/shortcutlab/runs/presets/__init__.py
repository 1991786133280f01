"""Ready experiments: the TOML files beside this one. The first line of each describes it."""

from importlib.resources import files

from shortcutlab._core.errors import check_choice


def preset_names() -> list[str]:
    names = (file.name for file in files(__name__).iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def preset_text(name: str) -> str:
    check_choice("The preset", name, preset_names())
    return (files(__name__) / f"{name}.toml").read_text(encoding="utf-8")


def preset_description(name: str) -> str:
    return preset_text(name).splitlines()[0].lstrip("# ")
