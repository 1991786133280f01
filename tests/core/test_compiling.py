import os
import shutil
import subprocess
import sys
from pathlib import Path

import shortcutlab

PROGRAM = """
import numpy as np
import shortcutlab as sl
import shortcutlab.learners.compiled.kernel

y, place = np.tile([0, 0, 1, 1], 50), np.tile([0, 1], 100)
rows = {"y": y, "attribute": place, "embeddings": np.column_stack([y, place])}
print(sl.__file__, sl.audit(**rows).decoded_core, sl.repair(**rows).after["accuracy"])
"""


def test_audit_and_repair_work_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "shortcutlab"
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(shortcutlab.__file__).parent, package, ignore=caches)
    # Permissions do not stop root. A file in the place of each cache folder stops everyone.
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(package / "__pycache__"))
    environment = os.environ | blocked | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.stdout.strip() == f"{package / '__init__.py'} 1.0 1.0", done.stderr
