"""The primer's claims: curves on which each is true, and others on which each rule is false."""

import numpy as np
import pandas as pd

from shortcutlab.findings.curves import VariantCurves

STEPS = [0, 16, 48, 256, 1024, 4096, 16_384, 32_768, 65_536]
REAL = [0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
NETWORKS = ("MLP", "LeNet", "ViT", "DenseNet", "ResNet", "Pretrained ResNet")


def arm(values, metric="accuracy", **constants):
    """A curve over `STEPS` whose last value goes on. Six seeds differ a bit."""
    curve = np.pad(values, (0, len(STEPS) - len(values)), mode="edge")
    rows = pd.MultiIndex.from_product([range(6), STEPS], names=["seed", "step"]).to_frame()
    rng = np.random.default_rng(int(1000 * curve.sum()))
    for name, each in {metric: curve, **constants}.items():
        rows[name] = np.outer(rng.normal(1, 0.002, 6), np.broadcast_to(each, len(STEPS))).ravel()
    return VariantCurves(rows.reset_index(drop=True))


def realism(true):
    def images(detected, kurtosis):
        names = ("kurtosis", "column_kurtosis", "standardised_kurtosis")
        return arm([detected], "detected", **dict.fromkeys(names, kurtosis))

    gaussian, wgan = (images(0.8, 0.5), images(0.6, 5))[:: 1 if true else -1]
    return {"gaussian images": gaussian, "wgan images": wgan, "real images": images(0.5, 4)}


def trained(networks=NETWORKS, **clones):
    curves = {"real": REAL, **{f"trained on {name}": curve for name, curve in clones.items()}}
    return {f"{net}: {name}": arm(curve) for net in networks for name, curve in curves.items()}


def clones(true):
    if true:
        return realism(True) | trained(gaussian=REAL[:4], wgan=REAL[:6])
    late_start = [0.1, 0.15, 0.1, *REAL[3:-1], 0.9]  # Behind at step 48, and then level or ahead.
    return realism(True) | trained(gaussian=late_start, wgan=[0.1, 0.05])


def pretrained(true):
    return clones(true) | {"ResNet: real": arm(REAL[:5])}


def plateau(true):
    curve = REAL[:5] if true else [*REAL[:5], 0.9, 0.2, 0.3, 0.6]
    return trained(gaussian=curve, wgan=curve)


def mlp_exception(true):
    gaussian, wgan = (REAL[:5], REAL[:4])[:: 1 if true else -1]
    lenet = trained(["LeNet"], gaussian=REAL[:4], wgan=REAL[:5])
    return lenet | trained(["MLP"], gaussian=gaussian, wgan=wgan)


def tested(curves):
    return {"real": arm(REAL)} | {f"tested on {name}": arm(curve) for name, curve in curves.items()}


def probes(true):
    def bump(place, height):
        return [0.1] * place + [height - 0.05, height, height - 0.05, 0.1]

    curves = [bump(1, 0.3), bump(3, 0.5), bump(4, 0.7)][:: 1 if true else -1]
    named = dict(zip(("independent", "gaussian", "bounded-gaussian"), curves, strict=True))
    means = curves[0] if true else [0.9, *curves[0][1:]]  # Where false, it is best untrained.
    return tested({"maximum-entropy": means, **named})


def grafts(true):
    """Where it is false, the grafts do fool the network, but only late."""
    first, second = (0.2, 0.4) if true else (0.09, 0.05)
    ends = [0.1] if true else [0.9]
    levels = {"mean-shift": first, "gaussian-transport": second}
    return tested({name: [0.1, *[level] * 7, *ends] for name, level in levels.items()})


WORLDS = {
    "wgan-realism": realism,
    "clones": clones,
    "clones-plateau": plateau,
    "clones-architectures": clones,
    "clones-pretrained": pretrained,
    "clones-mlp": mlp_exception,
    "clone-probes": probes,
    "clone-probes-bounded": probes,
    "grafts": grafts,
    "grafts-outgrown": grafts,
}
