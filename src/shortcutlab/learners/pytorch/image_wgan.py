"""A class-conditional convolutional Wasserstein GAN for images, sized for a CPU."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from shortcutlab._core import logs
from shortcutlab._core.randomness import child_seed, stream
from shortcutlab.learners.pytorch.generators import CPU, fork_rng, seeded_states
from shortcutlab.moments import Clone
from shortcutlab.stats.metrics import Codes, Floats

_BATCH, _PENALISED_ROWS, _PENALTY = 32, 8, 1.0
_CHANNELS, _LATENT, _SLOPE = 48, 16, 0.1
_GENERATOR_RATE, _CRITIC_RATE = 5e-4, 1e-3
_LAYOUT_SPEED = 10  # Adam moves a weight by about its rate, which is too slow for a bias.
_AVERAGED_SHARE = 0.1  # The weights that are kept are a moving average over this share of steps.
_PATCH, _PATCH_ENTRIES = 4, 2**21
_FLOOR = 0.02  # Added to the variance of a patch's components, as a share of their mean variance.
_ROWS_A_DRAW = 256


class ImageWGAN:
    """One generator for all classes of images ``x``, shape (rows, channels, height, width).

    Two things save most of the steps that a GAN usually needs. The generator's noise is each
    class's Gaussian clone, so it starts with the means and covariances. And both players see
    whitened patches, so that edges and colours count as much as brightness. The critic's slope is
    penalised towards zero, which keeps the players from circling each other.

    Samples stay within the range of ``x``.
    """

    def __init__(self, x: Floats, y: Codes, *, steps: int, seed: int) -> None:
        self._gaussian, self._bounds = Clone(x, y, kind="gaussian"), (x.min(), x.max())
        rng, classes = stream(seed, "batches"), int(y.max()) + 1
        some = rng.permutation(len(x))[: math.ceil(_PATCH_ENTRIES / x[0].size)]
        patches = _Patches(_tensor(x[some]))
        with fork_rng(CPU, seeded_states(seed)), torch.enable_grad():
            generator = _Generator(patches, classes, *map(float, self._bounds))
            critic = _Critic(patches.shape, classes)
            self._generator = _fit(generator, critic, self._batches(x, y, rng), steps)

    def draw(self, labels: Codes, *, seed: int) -> Floats:
        """Return an image of each label's class."""
        x, _ = self._gaussian.sample(labels=labels, seed=seed)
        with fork_rng(CPU, seeded_states(child_seed(seed, "latent"))), torch.no_grad():
            for start in range(0, len(labels), _ROWS_A_DRAW):
                rows = slice(start, start + _ROWS_A_DRAW)
                x[rows] = self._generator(_tensor(x[rows]), torch.tensor(labels[rows]).long())
        return x.clip(*self._bounds, out=x)

    def _batches(
        self, x: Floats, y: Codes, rng: np.random.Generator
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Yield real images, Gaussian ones of the same classes, and those classes."""
        while True:
            noise, _ = self._gaussian.sample(seed=int(rng.integers(2**31)))
            for rows in np.array_split(rng.permutation(len(y)), math.ceil(len(y) / _BATCH)):
                yield _tensor(x[rows]), _tensor(noise[rows]), torch.tensor(y[rows]).long()


class _Patches:
    """The whitened principal components of 4 × 4 patches, at a stride of 2, and the way back."""

    def __init__(self, x: torch.Tensor) -> None:
        self._centre = x.mean()
        rows = functional.unfold(self._padded(x), _PATCH, stride=2).transpose(1, 2).flatten(0, 1)
        variances, axes = torch.linalg.eigh(rows.double().T @ rows.double() / len(rows))
        sizes = (variances + _FLOOR * (float(variances.mean()) or 1)).sqrt()
        shape = (-1, x.shape[1], _PATCH, _PATCH)
        self._whiten = (axes / sizes).T.reshape(shape).float()
        self._colour = (axes * sizes).T.reshape(shape).float() / 4  # A pixel lies in four patches.
        self.shape = self(x[:1]).shape[1:]

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        padded = self._padded(x).contiguous(memory_format=torch.channels_last)
        return functional.conv2d(padded, self._whiten, stride=2)

    def added_to(self, x: torch.Tensor, components: torch.Tensor) -> torch.Tensor:
        change = functional.conv_transpose2d(components, self._colour, stride=2, padding=1)
        return x + change[..., : x.shape[2], : x.shape[3]]

    def _padded(self, x: torch.Tensor) -> torch.Tensor:
        """Both sides of the grid of patches come out even, so that they can be halved."""
        margins = (1, 1 + -x.shape[3] % 4, 1, 1 + -x.shape[2] % 4)
        return functional.pad(x - self._centre, margins, mode="replicate")


class _Generator(nn.Module):
    """A U-Net that scales and shifts each component of each patch of a Gaussian image."""

    def __init__(self, patches: _Patches, classes: int, low: float, high: float) -> None:
        super().__init__()
        self.patches, self.low, self.high = patches, low, high
        components, height, width = patches.shape
        self.first = nn.Conv2d(components, _CHANNELS, 3, 1, 1)
        self.down = nn.Conv2d(_CHANNELS, 2 * _CHANNELS, 4, 2, 1)
        self.class_code = nn.Parameter(0.3 * torch.randn(classes, 2 * _CHANNELS, 1, 1))
        self.layout = nn.Parameter(torch.zeros(classes, 2 * _CHANNELS, height // 2, width // 2))
        self.latent = nn.Linear(_LATENT, 2 * _CHANNELS, bias=False)
        self.up = nn.ConvTranspose2d(2 * _CHANNELS, _CHANNELS, 4, 2, 1)
        self.last = nn.Conv2d(_CHANNELS, 2 * components, 1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, noise: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        components = self.patches(noise)
        latent = self.latent(torch.randn(len(y), _LATENT))[..., None, None]
        context = self.class_code[y] + _LAYOUT_SPEED * self.layout[y] + latent
        fine = functional.leaky_relu(self.first(components), _SLOPE)
        coarse = functional.leaky_relu(self.down(fine) + context, _SLOPE)
        gain, shift = self.last(functional.leaky_relu(fine + self.up(coarse), _SLOPE)).chunk(2, 1)
        drawn = self.patches.added_to(noise, components * gain.tanh() + shift)
        # Clipping lets a background be exactly black, and the leak lets a pixel come back.
        return torch.lerp(drawn.clamp(self.low, self.high), drawn, 0.02)


class _Critic(nn.Module):
    """Convolutions, then a score that all places and classes share, plus the class's own."""

    def __init__(self, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        components, height, width = shape
        self.first = nn.Conv2d(components, _CHANNELS, 3, 1, 1)
        self.down = nn.Conv2d(_CHANNELS, 2 * _CHANNELS, 4, 2, 1)
        self.whole = nn.Linear(_CHANNELS * height * width // 2, 2 * _CHANNELS)
        self.shared = nn.Parameter(0.05 * torch.randn(2 * _CHANNELS, 1))
        self.own = nn.Parameter(torch.zeros(classes, 2 * _CHANNELS, 1 + height * width // 4))

    def forward(self, components: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        # On a log scale, a few garish images cannot make up for many dull ones.
        energies = (4 * self.first(components).abs()).log1p() - 1
        local = functional.leaky_relu(self.down(energies), _SLOPE).flatten(2)
        whole = functional.leaky_relu(self.whole(local.flatten(1)), _SLOPE)
        features = torch.cat([local, whole[..., None]], dim=2)
        own = self.own + self.own.mean(dim=2, keepdim=True)  # What one place learns, all share.
        return (features * (self.shared + own[y])).sum(dim=(1, 2))


def _tensor(x: Floats) -> torch.Tensor:
    return torch.tensor(x, dtype=torch.float32)


def _fit(
    generator: _Generator,
    critic: _Critic,
    batches: Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]],
    steps: int,
) -> nn.Module:
    """The game is zero-sum, so one backward pass serves both players."""
    players = [
        {"params": critic.parameters(), "lr": _CRITIC_RATE},
        {"params": generator.parameters(), "lr": _GENERATOR_RATE, "maximize": True},
    ]
    optimizer = torch.optim.Adam(players, betas=(0.0, 0.99), fused=True)
    decay = max(1 - 1 / (_AVERAGED_SHARE * steps), 0)
    average = AveragedModel(generator, multi_avg_fn=get_ema_multi_avg_fn(decay))
    for step, (images, noise, y) in enumerate(islice(batches, steps), start=1):
        real, fake = generator.patches(images), generator.patches(generator(noise, y))
        few = slice(_PENALISED_ROWS)
        on_real, on_fake = critic(torch.cat([real, fake]), y.repeat(2)).chunk(2)
        gap = (on_fake - on_real).mean()
        optimizer.zero_grad()
        (gap + _PENALTY * _steepness(critic, real[few], fake[few].detach(), y[few])).backward()
        optimizer.step()
        average.update_parameters(generator)
        logs.progress(step, steps, "WGAN step")
    return average


def _steepness(
    critic: _Critic, real: torch.Tensor, fake: torch.Tensor, y: torch.Tensor
) -> torch.Tensor:
    between = torch.lerp(real, fake, torch.rand(len(y), 1, 1, 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between, y).sum(), between, create_graph=True)
    return slope.square().sum() / len(y)
