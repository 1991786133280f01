"""Where runs take place: local processes, a Dask cluster, or any executor."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.sweeps.bundles import FileBundle

MAX_JOBS = 1024
_MAX_SUBMITTED = 2000
_SECONDS_TO_CONNECT = 10

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    """An executor, how many runs to hand it at a time, and how files reach it.

    ``send`` is None where the workers read this machine's disk. It turns a bundle into the argument
    that stands for it, and unless ``sends_once``, that is copied for each run. ``shared`` are the
    errors that a run can get from another run's crash. ``watch`` is called while no run ends.
    Without ``submit``, runs take place in the calling process.
    """

    submit: Callable[..., Future[Any]] | None = None
    ahead: int = _MAX_SUBMITTED
    send: Callable[[FileBundle], Any] | None = None
    sends_once: bool = False
    shared: tuple[type[Exception], ...] = ()
    watch: Callable[[], None] = lambda: None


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
            require("distributed", extra="cluster", purpose="Running on a Dask cluster")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                "executor must be a concurrent.futures.Executor, "
                f"not {type(self.executor).__name__}."
            )

    @property
    def is_chosen(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def processes(self) -> int:
        """How many local processes there would be."""
        from joblib import cpu_count  # It heeds affinity and a container's quota.

        return int(self.jobs or cpu_count())

    @contextmanager
    def opened(self, runs: int) -> Iterator[Workers]:
        if self.scheduler is not None:
            with _cluster(self.scheduler) as workers:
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
    """Starts the workers for the first study that needs them, and keeps them until exit."""

    def __init__(self, config: ExecutorConfig) -> None:
        super().__init__()
        self._config = config
        self._workers: Workers | None = None

    @contextmanager
    def opened(self, runs: int) -> Iterator[Workers]:
        if self._workers is None:  # Local processes start one by one, as runs call for them.
            self._workers = self.enter_context(self._config.opened(MAX_JOBS))
        yield self._workers

    def map_paths(self, function: Callable[[Path], _Result], paths: list[Path]) -> list[_Result]:
        """Apply a function to some files, in the local processes if those are the workers.

        A cluster may not see the files, and a user's threads would share the global random state.
        """
        if not paths or self._config.scheduler is not None or self._config.executor is not None:
            return [function(path) for path in paths]
        with self.opened(len(paths)) as workers:
            assert workers.submit is not None
            futures = [workers.submit(function, path) for path in paths]
            while wait(futures, timeout=1).not_done:  # On Windows, Ctrl-C ends no endless wait.
                pass
            return [future.result() for future in futures]


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    from distributed import Client, KilledWorker
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error

    executor = client.get_executor(pure=False)

    def send(bundle: FileBundle) -> Any:
        # Scattered data would be lost with the worker that held it. A task is made again.
        with _allowing_large_tasks():
            return client.submit(_Holder(bundle), pure=False)

    def submit(function: Callable[..., Any], request: object, bundle: object) -> Future[Any]:
        with _allowing_large_tasks():
            future: Future[Any] = executor.submit(partial(function, request), bundle)
        return future

    try:
        watch = _WorkerWatch(client, address)
        yield Workers(submit, send=send, sends_once=True, shared=(KilledWorker,), watch=watch)
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # A lost scheduler would log tracebacks.
            client.close()


@contextmanager
def _allowing_large_tasks() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


class _WorkerWatch:
    """Says when a cluster has no workers, since runs then wait for as long as that lasts."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._has_workers = bool(client.nthreads())
        if not self._has_workers:
            log.info("Waiting for workers to join %s.", address)

    def __call__(self) -> None:
        if self._client.status != "running":  # The runs are then cancelled, which is reported.
            return
        with suppress(OSError):
            had_workers, self._has_workers = self._has_workers, bool(self._client.nthreads())
            if had_workers and not self._has_workers:
                log.warning(
                    "Every worker has left %s, so the remaining runs wait for new ones. After "
                    "Ctrl-C, the same command goes on from the runs that it has stored.",
                    self._address,
                )
            elif self._has_workers and not had_workers:
                log.info("Workers have joined %s.", self._address)


@dataclass(frozen=True, repr=False, eq=False)
class _Holder:
    """Keeps Dask from searching a bundle for tasks."""

    bundle: FileBundle

    def __call__(self) -> FileBundle:
        return self.bundle


def _same(bundle: FileBundle) -> FileBundle:
    return bundle
