"""Where runs are carried out: local processes, a Dask cluster, or any executor."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.sweeps.work import FileBundle

MAX_JOBS = 1024
_MAX_SUBMITTED = 2000
_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Workers:
    """An executor, how many runs to hand it at a time, and how files reach it.

    ``send`` is None where the workers read this machine's disk. It turns a parcel into the argument
    that stands for it, and unless ``sends_once``, that is copied for each run. ``shared`` are the
    errors that a run can get from another run's crash.
    """

    submit: Callable[..., Future[Any]]
    ahead: int = _MAX_SUBMITTED
    send: Callable[[FileBundle], Any] | None = None
    sends_once: bool = False
    shared: tuple[type[Exception], ...] = ()


@dataclass(frozen=True)
class ExecutorConfig:
    """The user's choice of workers, checked. Nothing is started until `opened`."""

    jobs: int | None = None
    scheduler: str | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        chosen = [name for name, value in vars(self).items() if value is not None]
        if len(chosen) > 1:
            raise InputError(f"{chosen[0]} has no effect beside {chosen[1]}. Give one of them.")
        if self.jobs is not None:
            check_count("jobs", self.jobs, least=1, most=MAX_JOBS)
        if self.scheduler is not None:
            if not isinstance(self.scheduler, str) or not self.scheduler.strip():
                raise InputError(
                    "scheduler must be an address, such as tcp://127.0.0.1:8786 or a cluster's "
                    f"scheduler_address, not {self.scheduler!r}."
                )
            require("distributed", extra="cluster", purpose="A sweep on a Dask cluster")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                "executor must be a concurrent.futures.Executor, "
                f"not {type(self.executor).__name__}."
            )

    @property
    def processes(self) -> int:
        """How many local processes there would be."""
        from joblib import cpu_count  # It heeds affinity and a container's quota.

        return int(self.jobs or cpu_count())

    @contextmanager
    def opened(self, runs: int, notify: Callable[[str], None]) -> Iterator[Workers]:
        if self.scheduler is not None:
            with _cluster(self.scheduler, notify) as workers:
                yield workers
        elif self.executor is not None:
            is_here = isinstance(self.executor, ThreadPoolExecutor | ProcessPoolExecutor)
            yield Workers(self.executor.submit, send=None if is_here else _same)
        else:
            from shortcutlab.sweeps.processes import Processes

            count = min(self.processes, runs)
            with Processes(count) as processes:
                yield Workers(processes.submit, ahead=2 * count)


class SharedExecutor(ExitStack):
    """Starts a place's workers for the first sweep that needs them, and keeps them until exit."""

    def __init__(self, place: ExecutorConfig) -> None:
        super().__init__()
        self._place = place
        self._workers: Workers | None = None

    @contextmanager
    def opened(self, runs: int, notify: Callable[[str], None]) -> Iterator[Workers]:
        if self._workers is None:  # Local processes start one by one, as runs call for them.
            self._workers = self.enter_context(self._place.opened(MAX_JOBS, notify))
        yield self._workers


@contextmanager
def _cluster(address: str, notify: Callable[[str], None]) -> Iterator[Workers]:
    from distributed import Client, KilledWorker
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error

    def send(bundle: FileBundle) -> Any:
        # Scattered data would be lost with the worker that held it. A task is made again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(_Holder(bundle), pure=False)

    try:
        if not client.nthreads():
            notify(f"Waiting for workers to join {address}.")
        submit = client.get_executor(pure=False).submit
        yield Workers(submit, send=send, sends_once=True, shared=(KilledWorker,))
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # A lost scheduler would log tracebacks.
            client.close()


@dataclass(frozen=True, repr=False, eq=False)
class _Holder:
    """Keeps Dask from searching a parcel for tasks."""

    bundle: FileBundle

    def __call__(self) -> FileBundle:
        return self.bundle


def _same(bundle: FileBundle) -> FileBundle:
    return bundle
