"""Turn the conventions of our docstrings into Markdown, for the API reference."""

import re

import griffe

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.M)
NAME = re.compile(r"(?<!`)`([A-Za-z_][\w.]*)`(?!`)")
SHARED_ENTRY = re.compile(r"^    (\w+(?:, \w+)+)(: .*(?:\n        .*)*)", re.M)


class Conventions(griffe.Extension):
    def on_object(self, *, obj, **_):
        """Fence doctests, link names in single backticks, and give each argument its own entry."""
        if obj.docstring:
            text = NAME.sub(lambda match: _link(match[1], obj), obj.docstring.value)
            text = SHARED_ENTRY.sub(_one_entry_each, text)
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", text)

    def on_package(self, *, pkg, **_):
        """Make public the names that a subpackage's stub lists for `lazy_loader`."""
        for module in pkg.modules.values():
            if not module.is_alias and "lazy_loader" in module.imports:
                module.exports = [name for name in module.imports if name != "lazy_loader"]

    def on_class(self, *, cls, **_):
        """Leave out special methods, and the fields that a dataclass's signature already shows."""
        for name, member in list(cls.members.items()):
            is_special = member.is_special and name not in ("__init__", "__call__")
            is_field = member.is_attribute and "property" not in member.labels
            if is_special or (is_field and "dataclass" in cls.labels and not member.docstring):
                cls.del_member(name)


def _one_entry_each(match):
    return "\n".join(f"    {name}{match[2]}" for name in match[1].split(", "))


def _link(name, obj):
    first, dot, rest = name.partition(".")
    try:
        scope = obj.package if first in obj.package.imports else obj
        target = scope.resolve(first) + dot + rest
    except griffe.NameResolutionError:
        target = name
    return f'<autoref identifier="{target}" optional>`{name}`</autoref>'
