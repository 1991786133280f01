"""Examples as a PyTorch dataset."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from shortcutlab.tasks.examples import Examples

Item = tuple[torch.Tensor, int, int]


class ExamplesDataset(Dataset[Item]):
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, row: int) -> Item:
        return self.__getitems__([row])[0]

    def __getitems__(self, rows: Sequence[int]) -> list[Item]:
        """Decode a whole batch at once. `DataLoader` calls this where it can."""
        batch = self.examples.take(np.asarray(rows))
        x = torch.from_numpy(batch.inputs())
        return list(zip(x, batch.y.tolist(), batch.attribute.tolist(), strict=True))
