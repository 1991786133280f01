"""Worker processes on this machine, which end with the sweep however that ends."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from joblib.externals import loky

from shortcutlab._core.text import printable

_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM", "RAYON_NUM")
}


class WorkerDied(RuntimeError):
    """A run took its process with it."""


class Processes(ThreadPoolExecutor):
    """Each thread minds one process. In a shared pool, a crash would fail every run under way."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        # loky takes a large model for a leak. It then restarts the process, which does no harm.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        self._pools: dict[int, Any] = {}
        self._guard, self._closed = threading.Lock(), False
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Stop at once, whatever is under way."""
        with self._guard:
            self._closed = True
            pools = list(self._pools.values())
        for pool in pools:
            pool.shutdown(kill_workers=True)
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._held_end.close()
        self._lifeline.close()

    def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        thread = threading.get_ident()
        with self._guard:
            if self._closed:
                raise CancelledError
            if thread not in self._pools:
                self._pools[thread] = self._new_pool()
            future = self._pools[thread].submit(function, *args, **kwargs)
        try:
            return future.result()
        except loky.BrokenProcessPool:
            with self._guard:
                self._pools.pop(thread).shutdown(kill_workers=True)
            raise WorkerDied(
                "its process crashed or was killed. If memory ran out, lower --jobs."
            ) from None

    def _new_pool(self) -> Any:
        pool = loky.ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(self._lifeline,), env=_ONE_THREAD
        )
        if sys.platform != "win32":
            # The process inherits this, so Ctrl-C cannot reach it even while it starts. Starting
            # the standard library's tracker would lift the block, so that comes first.
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        return pool


def _prepare(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):
        os.dup2(2, 1)  # What a user's code prints must not spoil --json.
    warnings.showwarning = lambda message, *_, **__: print(
        printable(f"Warning: {message}"), file=sys.stderr
    )
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Any) -> None:
    """Nothing is ever sent, so this wakes only when the parent's end of the pipe is gone."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
