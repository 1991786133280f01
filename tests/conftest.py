import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

# Two test processes share the machine; more threads each would only fight.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _scratch_folders(tmp_path, monkeypatch):
    """Keep default output folders and downloads out of the checkout and the user's home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHORTCUTLAB_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def no_network(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"Sought {host}"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SHORTCUTLAB_TEST_DATA")
    if not folder:
        pytest.skip("SHORTCUTLAB_TEST_DATA does not name a folder of real data")
    return Path(folder)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process."""
    from shortcutlab.cli import main

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["shortcutlab", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call
