"""How `shortcutlab sweep` scales with cores and with the number of runs. Needs Linux.

    python benchmarks/sweep.py cores [--cores 1 2] [--steps 20000]
    python benchmarks/sweep.py runs [--runs 200 2000]

Each time is of the whole command, from starting Python to the written report, in a new folder.
The command is held to the stated number of cores, and chooses its own number of workers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

TINY = [
    *("task.core=parity:3", "task.spurious=parity:1", "task.noise=0", "model.width=8"),
    *("training.steps=20", "probes.count=1", "probes.include=[]"),
]


def timed_sweep(folder, *, runs, cores, settings):
    """Return the seconds that the command took, and the JSON of its runs."""
    available = sorted(os.sched_getaffinity(0))
    if cores > len(available):
        sys.exit(f"This machine has {len(available)} cores, not {cores}.")
    command = [sys.executable, "-m", "shortcutlab", "sweep", "parity", "--json", "--quiet"]
    command += ["--out", folder, "--seeds", str(runs), *(f"--set={each}" for each in settings)]
    start = time.perf_counter()
    finished = subprocess.run(
        command,
        check=True,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, available[:cores]),
    )
    seconds, results = time.perf_counter() - start, json.loads(finished.stdout)["runs"]
    assert [run["status"] for run in results] == ["done"] * runs
    return seconds, results


def by_cores(counts, steps):
    times, finals = [], []
    for cores in counts:
        with tempfile.TemporaryDirectory() as folder:
            settings = [f"training.steps={steps}"]
            seconds, runs = timed_sweep(folder, runs=60, cores=cores, settings=settings)
        times.append(seconds)
        finals.append([run["final"] for run in runs])
        ratio = f", {times[0] / seconds:.2f}× as fast" if len(times) > 1 else ""
        each = sum(run["seconds"] for run in runs) / len(runs)
        print(f"60 runs, {cores} core(s): {seconds:.1f} s ({each:.2f} s in each run){ratio}")
    assert all(each == finals[0] for each in finals)


def by_runs(counts):
    times = []
    for runs in counts:
        options = {"runs": runs, "cores": min(2, len(os.sched_getaffinity(0))), "settings": TINY}
        with tempfile.TemporaryDirectory() as folder:
            times.append(timed_sweep(folder, **options)[0])
            again, results = timed_sweep(folder, **options)
        assert all(run["cached"] for run in results)
        ratio = f", {times[-1] / times[0]:.1f}× as long" if len(times) > 1 else ""
        print(f"{runs:,} tiny runs: {times[-1]:.1f} s{ratio}; again, all skipped: {again:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["cores", "runs"])
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--runs", type=int, nargs="+", default=[200, 2000])
    options = parser.parse_args()
    if options.what == "cores":
        by_cores(options.cores, options.steps)
    else:
        by_runs(options.runs)


if __name__ == "__main__":
    main()
