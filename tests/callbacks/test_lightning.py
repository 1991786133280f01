import pandas as pd
import pytest
import torch
from auditing.simulated import embedded
from torch.utils.data import DataLoader, TensorDataset

import shortcutlab as sl

lightning = pytest.importorskip("lightning")

from shortcutlab.callbacks.lightning import TrackerCallback  # noqa: E402

Y, ATTRIBUTE, X = (torch.tensor(values) for values in embedded(rows=200).values())
DATA = TensorDataset(X.float(), Y, ATTRIBUTE)


class Classifier(lightning.LightningModule):
    def __init__(self, fails_at):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(8, 2))
        self.fails_at = fails_at

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch):
        if self.global_step == self.fails_at:
            raise ZeroDivisionError
        return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def train(*callbacks, fails_at=None):
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_steps=7,
        accumulate_grad_batches=2,
        callbacks=list(callbacks),
        logger=lightning.pytorch.loggers.CSVLogger("logs"),
        enable_progress_bar=False,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = Classifier(fails_at)
        trainer.fit(model, DataLoader(DATA, 20, shuffle=True))
    return model


def test_it_counts_optimiser_steps_and_leaves_the_training_as_it_was():
    callback = TrackerCallback(DATA, every=3)
    model = train(callback)
    history = callback.run.history.set_index("step")
    assert history.index.tolist() == [0, 3, 6, 7]
    logged = pd.read_csv("logs/lightning_logs/version_0/metrics.csv").set_index("step")
    assert logged["shortcutlab/loss"].to_dict() == pytest.approx(history["loss"][[3, 6]].to_dict())
    torch.testing.assert_close(model.state_dict(), train().state_dict(), rtol=0, atol=0)


def test_a_training_that_fails_keeps_what_was_tracked():
    with pytest.raises(ZeroDivisionError):
        train(TrackerCallback(DATA, every=3, out="run"), fails_at=4)
    run = sl.load_run("run")
    assert (run.status, run.history["step"].tolist()) == ("interrupted", [0, 3])
