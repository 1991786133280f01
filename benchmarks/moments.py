"""Clones and grafts at CIFAR-10's size, side by side with NumPy and concept-erasure, on one core.

    python benchmarks/moments.py [clone] [graft] [memory] [--dtype float64] [--rows 2000]

Every contender starts from the same rows and ends with new rows, so fitting is always counted.
"""

import argparse
import multiprocessing
import resource
import sys
import time

import numpy as np
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_limits

from shortcutlab import moments

SHAPE = (32, 32, 3)
GRAFTED = 1000


def images(count, dtype, seed):
    """Smooth noise and a little grain: correlated like photographs, and of full rank."""
    rng = np.random.default_rng(seed)
    smooth = gaussian_filter(rng.normal(size=(count, *SHAPE)), (0, 2 + seed % 2, 2, 1))
    return (
        (0.5 + 2 * smooth + 0.01 * rng.normal(size=smooth.shape)).astype(dtype).reshape(count, -1)
    )


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def show(job, ours, peer, theirs):
    print(f"{job}: shortcutlab {ours:.2f} s, {peer} {theirs:.2f} s, {theirs / ours:.1f}× as fast")


def clone(rows, dtype):
    x, rng = images(rows, dtype, 0), np.random.default_rng(0)
    ours, _ = timed(lambda: moments.clone(x, np.zeros(rows), kind="gaussian"))
    theirs, _ = timed(lambda: rng.multivariate_normal(x.mean(axis=0), np.cov(x.T), rows))
    show("Fit and draw one class", ours, "NumPy", theirs)


def graft(rows, dtype):
    import torch
    from concept_erasure import QuadraticFitter
    from concept_erasure.optimal_transport import ot_map

    torch.set_num_threads(1)
    source, target, x = images(rows, dtype, 0), images(rows, dtype, 1), images(GRAFTED, dtype, 2)

    def peer():
        # Its editor would build all four maps between two classes. One is the fair comparison.
        both = torch.from_numpy(np.vstack([source, target]))
        fitter = QuadraticFitter.fit(both, torch.arange(2).repeat_interleave(rows))
        centred = torch.from_numpy(x) - fitter.mean_x[0]
        return (centred @ ot_map(*fitter.sigma_xx).T + fitter.mean_x[1]).numpy()

    ours, moved = timed(lambda: moments.graft(x, source=source, target=target, shrinkage=True))
    theirs, expected = timed(peer)
    show(f"Fit a transport map and move {GRAFTED:,} rows", ours, "concept-erasure", theirs)
    apart = np.linalg.norm(moved - expected) / np.linalg.norm(moved - x)
    print(f"  The two results differ by {apart:.1e} of the distance moved.")


def memory(rows, dtype):
    # A fresh process, so that the peak is this job's alone.
    process = multiprocessing.get_context("spawn").Process(target=_ten_classes, args=(rows,))
    process.start()
    process.join()


def _ten_classes(rows):
    x = np.random.default_rng(0).integers(256, size=(10 * rows, *SHAPE), dtype=np.uint8)
    with threadpool_limits(1):
        seconds, _ = timed(lambda: moments.clone(x, np.arange(len(x)) % 10, kind="gaussian"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(f"Ten classes of bytes: {seconds:.1f} s, peak {peak / 1e9:.2f} GB with data and clone")


if __name__ == "__main__":
    jobs = {"memory": memory, "clone": clone, "graft": graft}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)}; default all")
    parser.add_argument("--rows", type=int, default=5000, help="rows a class")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(jobs):
        parser.error(f"there is no job {unknown.pop()!r}")
    print(f"3,072 dimensions, {arguments.rows:,} rows a class, {arguments.dtype}")
    with threadpool_limits(1):
        for name in jobs:
            if name in (arguments.jobs or jobs):
                jobs[name](arguments.rows, arguments.dtype)
