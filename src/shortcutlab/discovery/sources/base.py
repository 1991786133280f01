"""What a source of candidates is, and the search of any table of measures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from shortcutlab._core import logs
from shortcutlab.discovery.inputs import Inputs, Tables
from shortcutlab.discovery.rules import Condition, Rule
from shortcutlab.discovery.screen import Screen
from shortcutlab.discovery.splits import best_splits

_PROGRESS_EVERY = 200


class Proposal(NamedTuple):
    """A property, and its z on the search rows."""

    z: float
    rule: Rule


class Search(NamedTuple):
    """What a source proposes, and how many words, measures or directions it tried."""

    proposals: list[Proposal]
    tried: int


class Edits(NamedTuple):
    """Edits that give a row a property and take it away, and a like one that does neither."""

    add: Any
    remove: Any
    control: Any = None


@dataclass(frozen=True)
class Source:
    """A kind of candidate.

    Attributes:
        kind: What it reads: "text", "image", "table" or "embedding"; "own" if it is a user's.
        tries: What it tries, in the plural, for the report.
        measure: Takes measures of every row, in which conditions are then sought.
        search: Proposes properties in a way of its own. It may read outputs only from the screen.
        edits: Makes the edits for one of its properties, if there are any.
    """

    name: str
    kind: str
    tries: str
    measure: Callable[[Inputs], Tables] | None = None
    search: Callable[[Inputs, Screen], Search] | None = None
    edits: Callable[[Any, Inputs, Screen], Edits | None] | None = None

    def propose(self, inputs: Inputs, screen: Screen) -> Search:
        if self.search is not None:
            return self.search(inputs, screen)
        return search_measures(self.name, inputs, screen)


def search_measures(source: str, inputs: Inputs, screen: Screen, *, ranges: bool = True) -> Search:
    """Propose the best conditions on each of a source's measures."""
    proposals, tried = [], 0
    tables = inputs.tables(source)
    total = sum(table.shape[1] for table in tables.values())
    for field, table in tables.items():
        for measure, column in table.items():
            for z, parts in best_splits(column.iloc[screen.rows], screen, ranges=ranges):
                rule = Condition(source=source, field=field, measure=measure, **parts)
                proposals.append(Proposal(z, rule))
            tried += 1
            if total > _PROGRESS_EVERY and (tried % _PROGRESS_EVERY == 0 or tried == total):
                logs.progress(tried, total, "measure")
    return Search(proposals, tried)


def propose_readable(sources: Iterable[Source], inputs: Inputs, screen: Screen) -> list[Proposal]:
    """Return the proposals of every source but the embeddings."""
    readable = (each for each in sources if each.kind != "embedding")
    return [found for each in readable for found in each.propose(inputs, screen).proposals]


def best(proposals: Iterable[Proposal], most: int) -> list[Proposal]:
    return sorted(proposals, key=lambda each: -each.z)[:most]
