"""The ``[task]`` table of a public benchmark, or of a user's own table."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from shortcutlab._core.errors import InputError, check_choice
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.settings import BuiltInSettings, FullPath, Strength, TaskSettings
from shortcutlab.tasks.table.stores import PictureFiles, Texts
from shortcutlab.tasks.table.task import EVALUATION_ROWS, TableTask

_Names = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
IMAGE_SIZE = 224


class _ListedSettings(BuiltInSettings):
    data: FullPath
    root: FullPath | None = None
    size: int | None = Field(None, ge=1, le=4096)
    strength: Strength | None = None
    evaluation_rows: int = Field(EVALUATION_ROWS, ge=2)

    def _images(self, listing: Any) -> list[Path]:
        return [] if listing.image is None else list(listing.paths(self.root))

    def _task(
        self, listing: Any, x: Any, columns: tuple[str, str, str | None], seed: int, **options: Any
    ) -> Task:
        """Make the task, taking the inputs from ``listing`` unless ``x`` gives them."""
        for key in ("root", "size"):
            if listing.image is None and getattr(self, key) is not None:
                raise InputError(f"task.{key} has no effect, as the inputs are not images.")
        if listing.image is not None:
            x = PictureFiles.of(listing.paths(self.root), self.size or IMAGE_SIZE)
        elif listing.text:
            x = Texts.of(listing.texts())
        table, (label, attribute, split) = listing.table, columns
        return TableTask(
            x,
            table[label],
            table[attribute],
            split=table.get(split),
            strength=self.strength,
            evaluation_rows=self.evaluation_rows,
            overlapping={name: table[name] for name in listing.overlapping},
            name=listing.name,
            seed=seed,
            **options,
        )


class BenchmarkSettings(_ListedSettings):
    kind: Literal["benchmark"] = "benchmark"
    layout: str
    official_split: bool = True

    defaults = {**TaskSettings.defaults, "model": {"kind": "cnn"}}  # noqa: RUF012

    @field_validator("layout")
    @classmethod
    def _known_layout(cls, layout: str) -> str:
        from shortcutlab.readers.benchmarks import LAYOUTS

        check_choice("it", layout, LAYOUTS)
        return layout

    def _make(self, seed: int) -> Task:
        from shortcutlab.readers.benchmarks import read_listing

        listing = read_listing(self.layout, self.data)
        split = "split" if self.official_split else None
        return self._task(listing, None, ("label", "attribute", split), seed)

    def files(self) -> dict[str, list[Path]]:
        from shortcutlab.readers.benchmarks import celeba_folder, read_listing

        files, data = self._images(read_listing(self.layout, self.data)), Path(self.data)
        if self.layout == "celeba" and celeba_folder(data) != data:
            files += sorted(celeba_folder(data).glob("**/list_eval*"))
        return {"root": files}


class TableSettings(_ListedSettings):
    kind: Literal["table"] = "table"
    label: str = "label"
    attribute: str = "attribute"
    split: str | None = None
    image: str | None = None
    text: _Names | None = Field(None, min_length=1, max_length=2)
    features: _Names | None = Field(None, min_length=1)
    embeddings: FullPath | None = None
    standardise: bool = True

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if sum(map(bool, (self.image, self.text, self.features, self.embeddings))) != 1:
            raise ValueError("name the inputs with one of image, text, features and embeddings.")
        if self.label == self.attribute:
            raise ValueError("label and attribute must be different columns.")
        if not self.standardise and (self.image or self.text):
            raise ValueError("standardise has no effect on images or texts. Remove it.")
        return self

    def _make(self, seed: int) -> Task:
        from shortcutlab.readers import embeddings
        from shortcutlab.readers.listings import list_table

        wanted = [self.label, self.attribute, *filter(None, [self.split])]
        listing = list_table(Path(self.data), image=self.image, text=self.text or (), wanted=wanted)
        table, x, split = listing.table, None, self.split or "split"
        names: list[str] = []
        if self.embeddings:
            x = embeddings.read_embeddings(self.embeddings, table=table)
        elif self.features:
            names = embeddings.select_columns(table, self.features)
            if self.label in names:
                raise InputError(f"task.features includes the label, {self.label!r}. Leave it out.")
            x = embeddings.matrix_of_columns(table, names)
        columns = self.label, self.attribute, split
        task = self._task(listing, x, columns, seed, standardise=self.standardise)
        task._input_names = names
        return task

    def files(self) -> dict[str, list[Path]]:
        from shortcutlab.readers.listings import list_table

        if self.image is None:
            return {}
        return {"root": self._images(list_table(Path(self.data), image=self.image, text=()))}
