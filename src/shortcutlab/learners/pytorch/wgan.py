"""A small Wasserstein GAN with gradient penalty (Gulrajani et al., 2017), sized for a CPU."""

import numpy as np
import torch
from torch import nn

from shortcutlab.learners.pytorch.generators import CPU, fork_rng, seeded_states
from shortcutlab.stats.metrics import Floats

_LATENT, _BATCH, _CRITIC_STEPS, _PENALTY = 32, 32, 2, 10
_UNITS, _RATE = 128, 1e-3
_ROWS_A_DRAW = 512


class WGAN:
    """A generator fitted to the rows of one class, in ``steps`` updates.

    Rows have any shape. Both players are MLPs, which get much further than convolutions in the
    same few seconds. Each coordinate of a sample stays within the range that it has in ``rows``.
    """

    def __init__(self, rows: Floats, *, steps: int, seed: int) -> None:
        self._low, self._span = rows.min(axis=0), np.ptp(rows, axis=0)
        unit = (rows - self._low) / np.where(self._span > 0, self._span, 1)
        real = torch.tensor(2 * unit - 1, dtype=torch.float32).reshape(len(rows), -1)
        with fork_rng(CPU, seeded_states(seed)), torch.enable_grad():
            self._generator = _fit(real, steps)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        noise = torch.from_numpy(rng.standard_normal((count, _LATENT), np.float32))
        with torch.no_grad():
            drawn = torch.cat([self._generator(part) for part in noise.split(_ROWS_A_DRAW)])
        unit = (drawn.numpy().clip(-1, 1).reshape(count, *self._low.shape) + 1) / 2
        return np.asarray(self._low + self._span * unit, np.float32)


class _Generator(nn.Module):
    """An MLP on top of the class's mean and leading principal components.

    Starting from these saves the many steps that a GAN spends on finding them.
    """

    def __init__(self, real: torch.Tensor) -> None:
        super().__init__()
        _, sizes, axes = torch.pca_lowrank(real, min(_LATENT, *real.shape))
        self.mean = real.mean(dim=0)
        self.components = nn.Parameter((axes * sizes).T.contiguous() / len(real) ** 0.5)
        self.body = _mlp(_LATENT, real.shape[1])

    def forward(self, noise: torch.Tensor) -> torch.Tensor:
        drawn = self.mean + noise[:, : len(self.components)] @ self.components + self.body(noise)
        # Clipping lets a background be exactly black, and the leak lets a pixel come back.
        return torch.lerp(drawn.clamp(-1, 1), drawn, 0.02)


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, _UNITS),
        nn.LeakyReLU(0.2),
        nn.Linear(_UNITS, _UNITS),
        nn.LeakyReLU(0.2),
        nn.Linear(_UNITS, outputs),
    )


def _fit(real: torch.Tensor, steps: int) -> nn.Module:
    generator, critic = _Generator(real), _mlp(real.shape[1], 1)
    optimizers = improve_generator, improve_critic = [
        torch.optim.Adam(part.parameters(), betas=(0.5, 0.9), fused=True)
        for part in (generator, critic)
    ]
    for step in range(steps):
        for optimizer in optimizers:  # The two players circle each other until the rate falls.
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        for _ in range(_CRITIC_STEPS):
            with torch.no_grad():
                fake = generator(torch.randn(_BATCH, _LATENT))
            improve_critic.zero_grad()
            _critic_loss(critic, real[torch.randint(len(real), (_BATCH,))], fake).backward()
            improve_critic.step()
        improve_generator.zero_grad()
        loss = -critic(generator(torch.randn(_BATCH, _LATENT))).mean()
        loss.backward(inputs=list(generator.parameters()))
        improve_generator.step()
    return generator


def _critic_loss(critic: nn.Module, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
    between = torch.lerp(real, fake, torch.rand(_BATCH, 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    on_real, on_fake = critic(torch.cat([real, fake])).chunk(2)
    steepness = (slope.norm(dim=1) - 1).relu().square().mean()
    loss: torch.Tensor = (on_fake - on_real).mean() + _PENALTY * steepness
    return loss
