import subprocess
import sys

import pytest

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30, 8 * 2**30))
from shortcutlab.cli import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory")
def test_an_mlp_that_cannot_fit_in_memory_is_refused_before_it_is_allocated():
    pytest.importorskip("torch")
    wide = "--set", "model.width=30000", "--set", "model.depth=2"
    ended = subprocess.run(
        [sys.executable, "-c", CAPPED, "run", "parity", *wide], capture_output=True, text=True
    )
    assert ended.returncode == 2, ended.stderr
    assert "needs over 14.4 GB of memory" in " ".join(ended.stderr.split())
