"""Time `audit` and `repair` beside a plain scikit-learn DFR, and measure how they scale.

    python benchmarks/audit.py [memory] [speed] [rows] [classes]

Set OMP_NUM_THREADS=1 to compare on one core.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import shortcutlab as sl

ROWS, UNITS, FACTORS = 20_000, 2_048, 64
MEASURE = """
import contextlib, io, resource, time
from shortcutlab.cli import main
began = time.perf_counter()
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main()
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def simulate(rows, seed=0, strength=0.9):
    """Return rectified, correlated embeddings, as a network's are, and a model that leans."""
    mixing = np.random.default_rng(0).standard_normal((FACTORS, UNITS), np.float32) / FACTORS**0.5
    rng = np.random.default_rng([1, seed])
    y = rng.integers(2, size=rows)
    attribute = np.where(rng.random(rows) < strength, y, 1 - y)
    factors = rng.standard_normal((rows, FACTORS), np.float32)
    factors[:, :2] += np.column_stack([2.5 * (y - 0.5), 4 * (attribute - 0.5)])
    x = factors @ mixing
    x += rng.standard_normal(x.shape, np.float32)
    predictions = (factors[:, :2].sum(axis=1) > 0).astype(int)
    return {"y": y, "attribute": attribute, "embeddings": x.clip(0), "predictions": predictions}


def worst_group(predicted, y, attribute):
    return pd.Series(predicted == y).groupby([y, attribute]).mean().min()


def plain_dfr(y, attribute, embeddings, **_):
    """Seven tuning fits on half of the rows, then the mean of twenty fits on all."""
    rng, scaler = np.random.default_rng(0), StandardScaler()
    x, groups = scaler.fit_transform(embeddings), 2 * y + attribute

    def balanced(rows):
        members = [rng.permutation(rows[groups[rows] == group]) for group in range(4)]
        return np.concatenate([each[: min(map(len, members))] for each in members])

    def fit(rows, c):
        model = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", random_state=0)
        return model.fit(x[rows], y[rows])

    half, other = np.array_split(rng.permutation(len(y)), 2)
    tuning, held = balanced(half), x[other]
    c = max(
        (1, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01),
        key=lambda c: worst_group(fit(tuning, c).predict(held), y[other], attribute[other]),
    )
    fits = [fit(balanced(np.arange(len(y))), c) for _ in range(20)]
    weight = np.mean([each.coef_[0] for each in fits], axis=0)
    bias = np.mean([each.intercept_ for each in fits])
    return lambda new: (scaler.transform(new) @ weight + bias > 0).astype(int)


def timed(job, data):
    began = time.perf_counter()
    result = job(**data)
    return time.perf_counter() - began, result


def speed():
    data, new = simulate(ROWS), simulate(8_000, seed=1, strength=0.5)
    peer, predict = timed(plain_dfr, data)
    auditing, _ = timed(sl.audit, data)
    repairing, fix = timed(sl.repair, data)
    unaided, _ = timed(sl.repair, data | {"predictions": None})
    print(f"{ROWS:,} rows of {UNITS:,} units\n{'scikit-learn DFR':26}{peer:6.1f} s")
    times = {"audit": auditing, "repair": repairing, "repair, with a stand-in": unaided}
    for name, seconds in times.items():
        print(f"{name:26}{seconds:6.1f} s{peer / seconds:6.1f}× as fast")
    for name, each in (("scikit-learn", predict), ("repair", fix.predict)):
        worst = worst_group(each(new["embeddings"]), new["y"], new["attribute"])
        print(f"Worst-group accuracy on new rows, {name}: {worst:.3f}")


def rows():
    for count in (5_000, 10_000, 20_000, 40_000):
        data = simulate(count)
        auditing, repairing = (timed(job, data)[0] for job in (sl.audit, sl.repair))
        print(f"{count:9,} rows: audit {auditing:5.1f} s, repair {repairing:5.1f} s")


def classes():
    for count in (10, 100):
        rng = np.random.default_rng(0)
        y = rng.integers(count, size=10_000)
        attribute = np.where(rng.random(len(y)) < 0.8, y, y + 1) % 2
        centres = rng.normal(0, 0.4, (count + 1, 128))
        x = centres[y] + np.outer(attribute, centres[-1]) + rng.normal(size=(len(y), 128))
        predictions = (x @ (centres[:-1] + np.outer(np.arange(count) % 2, centres[-1])).T).argmax(1)
        data = {"y": y, "attribute": attribute, "embeddings": x, "predictions": predictions}
        seconds, fix = timed(sl.repair, data)
        print(f"{count:9,} classes: repair {seconds:5.1f} s, accuracy {fix.after['accuracy']:.3f}")


def memory():
    rng = np.random.default_rng(0)
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "rows.csv")
            names = {"y": ["cat", "dog"], "guess": ["cat", "dog"], "place": ["land", "water"]}
            pd.DataFrame({key: rng.choice(v, count) for key, v in names.items()}).to_csv(table)
            options = ["--label=y", "--attribute=place", "--prediction=guess", f"--out={folder}"]
            command = [sys.executable, "-c", MEASURE, "audit", table, *options]
            seconds, peak = map(float, subprocess.check_output(command).split())
            assert Path(folder, "report.html").exists()
        print(f"{count:9,} predictions: {seconds:.1f} s, {peak:.0f} MB at the peak (on Linux)")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # A child process starts with its parent's peak memory, so that is measured first.
    parts = {"memory": memory, "speed": speed, "rows": rows, "classes": classes}
    for name in sys.argv[1:] or parts:
        if name != "memory":
            sl.repair(**simulate(200))  # Import and compile before timing.
        parts[name]()
