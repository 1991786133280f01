"""A real Dask scheduler and worker processes, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from tiny_sweeps import TINY, Here, Watched, sweep, wait_until

import shortcutlab as sl
from shortcutlab.sweeps import workers
from shortcutlab.sweeps.dispatch import Dispatcher, Job
from shortcutlab.sweeps.files import FileHashes

pytest.importorskip("distributed")

LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(tmp_path):
    """Yield the address, and the workers by process id. They work in a folder of their own."""
    far = tmp_path / "far"
    far.mkdir()

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *LOCAL, *arguments]
        environment = {**os.environ, "TMPDIR": str(far)}
        process = subprocess.Popen(
            [*command, "--scheduler-file", "address.json"], cwd=far, env=environment
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        start("dask_scheduler", "--port", "0")
        started = [start("dask_worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        file = far / "address.json"
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], {each.pid: each for each in started}


def test_a_worker_killed_in_mid_sweep_changes_nothing(cluster):
    address, processes = cluster
    watched = Watched(let_through=3)
    options = {"over": {"task.noise": [1, 2]}, "seeds": 5, "settings": {"task.core": watched.core}}
    with ThreadPoolExecutor(1) as background:
        under_way = background.submit(sl.sweep, TINY, scheduler=address, out="out", **options)
        try:
            wait_until(lambda: {pid for pid, _ in watched.starts[3:]} == set(processes))
            # The first to start is the one that the user's file went to.
            processes[watched.starts[0][0]].kill()
        finally:
            watched.gate.unlink()
        result = under_way.result(timeout=120)

    assert len(watched.starts) > 10  # The run that was cut off started again.
    assert all(Path("far").resolve() in file.parents for _, file in watched.starts)
    assert result.counts == {"done": 10}
    local = sweep(**options).table
    pd.testing.assert_frame_equal(result.table, local, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out/table.parquet"), local, check_exact=True)


def test_a_run_blamed_for_anothers_crash_is_tried_alone():
    class Blamed(Here):
        def submit(self, function, /, *arguments):
            future = super().submit(function, *arguments)
            if self.calls == 1:
                future = Future()
                future.set_exception(LookupError())
            return future

    dispatcher = Dispatcher(workers.Workers(Blamed().submit, shared=(LookupError,)), FileHashes())
    table = {**TINY, "method": {"name": "erm"}}
    results = list(dispatcher.results([Job("a", table), Job("b", table)], lambda _: True))
    assert [(job.key, run.status) for job, run in results] == [("b", "done"), ("a", "done")]


def test_losing_the_scheduler_ends_the_sweep_and_blames_no_run():
    class Lost(Here):
        def submit(self, function, /, *arguments):
            if not self.calls:
                return super().submit(function, *arguments)
            future = Future()
            future.cancel()
            return future

    with pytest.raises(ConnectionError, match="went away"):
        sweep(seeds=3, executor=Lost(), out="out")
    assert sl.load_sweep("out").counts == {"done": 1, "pending": 2}


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(sl.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            sl.sweep(TINY, seeds=1, scheduler=address, out="out")
    assert not Path("out").exists()
