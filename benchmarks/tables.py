"""Time `read_table` beside `pandas.read_csv` on long and wide tables, a process for each."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

ROWS = 1_000_000
WRITE = f"""
import sys, numpy as np, pandas as pd
rng = np.random.default_rng(0)
pd.DataFrame({{
    "label": rng.integers(2, size={ROWS}),
    "prediction": rng.integers(2, size={ROWS}),
    "place": rng.choice(["land", "water"], {ROWS}),
    "score": rng.random({ROWS}),
}}).to_csv(sys.argv[1], quoting=int(sys.argv[2]))
"""
WRITE_WIDE = """
import sys, numpy as np, pandas as pd
table = pd.DataFrame(np.random.default_rng(0).random((50, 19_997))).add_prefix("x")
table.assign(label=0, prediction=1, place="land").to_csv(sys.argv[1], index=False)
"""
FORMS = {
    "plain": (WRITE, csv.QUOTE_MINIMAL),
    "quoted": (WRITE, csv.QUOTE_NONNUMERIC),
    "wide": (WRITE_WIDE, csv.QUOTE_MINIMAL),
}
READ = """
import resource, sys, time, pandas
from shortcutlab.readers.tables import read_table
began = time.perf_counter()
{}
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""
CALLS = {
    "pandas": "pandas.read_csv(sys.argv[1])",
    "shortcutlab": "read_table(sys.argv[1], wanted=['label', 'prediction', 'place'])",
}


def python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for form, (write, quoting) in FORMS.items():
            python(write, path, quoting)
            for name, call in CALLS.items():
                seconds, peak = map(float, python(READ.format(call), path).split())
                print(f"{form:7}{name:12}{seconds:5.2f} s{peak:6.0f} MB at the peak (on Linux)")


if __name__ == "__main__":
    main()
