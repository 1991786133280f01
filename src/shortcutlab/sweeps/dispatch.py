"""Hand the unfinished runs of a sweep to workers, and take in what comes back."""

import queue
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shortcutlab._core.errors import InputError
from shortcutlab._version import __version__
from shortcutlab.readers.downloads import DOWNLOADS
from shortcutlab.runs.results import Run
from shortcutlab.sweeps import work
from shortcutlab.sweeps.files import (
    FileHashes,
    Files,
    Table,
    is_path,
    replaced,
    split_reference,
)
from shortcutlab.sweeps.workers import Workers

MAX_SENT_BYTES = 2**31


@dataclass(frozen=True)
class Job:
    key: str
    table: Table
    files: list[Files] = field(default_factory=list)


class Dispatcher:
    def __init__(self, workers: Workers, library: FileHashes) -> None:
        self._workers, self._library = workers, library
        self._ahead = workers.ahead
        self._bundles: dict[frozenset[int], Any] = {}
        self._sent: set[str] = set()

    def results(
        self, jobs: list[Job], is_wanted: Callable[[Job], bool]
    ) -> Generator[tuple[Job, Run | str]]:
        """Yield each job with its run or its error, as they end.

        ``is_wanted`` is asked at the last moment, since another sweep may have done the job by
        then. Closing the iterator cancels what has not started.
        """
        suspects = []
        with closing(self._ended(filter(is_wanted, jobs))) as ended:
            for job, future in ended:
                if isinstance(future.exception(), self._workers.shared):
                    suspects.append(job)
                else:
                    yield job, self._outcome(job, future)
        self._ahead = 1  # Alone, a run can only be blamed for a crash of its own.
        with closing(self._ended(iter(suspects))) as ended:
            for job, future in ended:
                yield job, self._outcome(job, future)

    def _ended(self, waiting: Iterator[Job]) -> Generator[tuple[Job, Future[Any]]]:
        ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        under_way: dict[Future[Any], Job] = {}
        try:
            while True:
                while len(under_way) < self._ahead and (job := next(waiting, None)):
                    future = self._submit(job)
                    under_way[future] = job
                    future.add_done_callback(ended.put)
                if not under_way:
                    return
                with suppress(queue.Empty):
                    future = ended.get(timeout=1)  # On Windows, Ctrl-C ends no endless wait.
                    if future.cancelled():  # No fault of the run, and the others would follow.
                        raise ConnectionError(
                            "The scheduler or executor went away. Run the sweep again: "
                            "it skips the runs that it has stored."
                        )
                    yield under_way.pop(future), future
        finally:
            for future in under_way:
                future.cancel()

    def _submit(self, job: Job) -> Future[Any]:
        try:
            table, bundle = (job.table, None) if self._workers.send is None else self._packed(job)
            return self._workers.submit(work.carry_out, table, __version__, bundle)
        except Exception as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed

    def _outcome(self, job: Job, future: Future[Any]) -> Run | str:
        try:
            result: Run | str = future.result()
            if job.key not in self._sent:
                for files in job.files:
                    files.check_unchanged()
        except Exception as error:
            return work.error_text(error)
        if isinstance(result, Run):
            result.specification = job.table  # With the paths of this machine.
            result.method["name"] = job.table["method"]["name"]
        return result

    def _packed(self, job: Job) -> tuple[Table, Any]:
        """Return the job's settings with paths into a parcel, and what stands for that parcel."""
        assert self._workers.send is not None
        used = list(job.files)

        def moved(key: str, text: str) -> str:
            if key.startswith("task.") and key.endswith("data") and text in DOWNLOADS:
                folder, files = self._library.download(text)
                used.append(files)
                return work.sent_path(folder)
            module, rest = split_reference(key, text)
            if key == "task.root" or is_path(key, module) or (rest and Path(module).is_absolute()):
                return work.sent_path(module) + rest
            return text

        table = replaced(job.table, moved)
        if not used:
            return job.table, None
        which = frozenset(map(id, used))
        if which not in self._bundles:
            self._bundles[which] = self._bundle(used)
        if self._bundles[which] is None:
            return job.table, None
        self._sent.add(job.key)
        return table, self._bundles[which]

    def _bundle(self, used: list[Files]) -> Any:
        assert self._workers.send is not None
        sizes = {path: size for files in used for path, (size, _) in files.stamps.items()}
        total = sum(sizes.values())
        if total > MAX_SENT_BYTES:
            warnings.warn(
                f"The data of a run take {total / 2**30:.1f} GiB, and at most "
                f"{MAX_SENT_BYTES / 2**30:g} GiB are sent. Workers will read the same paths "
                "on their own disks.",
                stacklevel=2,
            )
            return None
        try:
            bundle = work.pack(sizes)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        for files in used:
            files.check_unchanged()
        if not self._workers.sends_once:
            self._ahead = min(self._ahead, max(2, MAX_SENT_BYTES // max(total, 1)))
        return self._workers.send(bundle)
