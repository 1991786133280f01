"""Look at result folders, and write to them under strain."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock


def contents(directory):
    """Return the bytes of every file that is not hidden."""
    paths = (path.relative_to(directory) for path in Path(directory).rglob("*") if path.is_file())
    return {
        path.as_posix(): Path(directory, path).read_bytes()
        for path in paths
        if not path.parts[0].startswith(".")
    }


def with_small_files(*arguments):
    """Run a command that can write no file of more than 1 kB or so."""
    if os.name != "posix":
        pytest.skip("ulimit needs a POSIX shell")
    command = "sh", "-c", 'ulimit -f 2; exec "$@"', "sh", sys.executable, "-B", "-m", "shortcutlab"
    return subprocess.run([*command, *arguments], capture_output=True, text=True)


@contextmanager
def another_writer(directory):
    with FileLock(Path(directory, ".lock")):
        yield
