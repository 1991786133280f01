"""Samples a second on one core: our trainer, a plain PyTorch loop, and JAX's jit of lax.scan."""

from statistics import median

import peers

HEADLINE = 20, 100
SIZES = [(16, 100), (64, 100), (128, 100), (256, 100), (20, 16), (20, 400), (20, 1600)]


def compare(inputs: int, width: int, *, rounds: int, steps: tuple[int, int, int]) -> None:
    trainers = [make(inputs, width) for make in (peers.ours, peers.pytorch, peers.jax_scan)]
    for train, count in zip(trainers, (100, 100, 2000), strict=True):
        train(count)  # Compile and warm up.
    # Taking turns spreads any drift of the machine over all three.
    timings = [
        [peers.seconds(train, count) / count for train, count in zip(trainers, steps, strict=True)]
        for _ in range(rounds)
    ]
    ours, pytorch, jax = (peers.BATCH / median(column) for column in zip(*timings, strict=True))
    print(
        f"| {inputs} | {width:,} | {ours / 1e6:.2f} | {pytorch / 1e6:.3f} | {jax / 1e6:.2f} "
        f"| {ours / pytorch:.0f}× | {ours / jax:.1f}× |",
        flush=True,
    )


if __name__ == "__main__":
    peers.use_one_core()
    print("Millions of samples a second, batch 64.\n")
    print("| Inputs | Width | shortcutlab | PyTorch | JAX | Over PyTorch | Over JAX |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    compare(*HEADLINE, rounds=5, steps=(100_000, 2000, 20_000))
    for size in SIZES:
        compare(*size, rounds=3, steps=(8000, 400, 2000))
