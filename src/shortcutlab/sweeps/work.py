"""The one function that workers call: settings in, a run out, and nothing left behind."""

import sys
import tempfile
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath

from threadpoolctl import threadpool_limits

from shortcutlab._core.errors import InputError
from shortcutlab._version import __version__
from shortcutlab.runs.results import Run
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment
from shortcutlab.sweeps.files import Table, replaced

FileBundle = Mapping[str, bytes]

_SENT = "<sent>"  # Starts a path that is to be looked up in the parcel.
_GLOBAL_STATE = threading.Lock()  # PyTorch's generators and Python's import path.


def carry_out(table: Table, version: str, bundle: FileBundle | None = None) -> Run | str:
    """Return the run, or what went wrong as text, which travels better than an exception."""
    if version != __version__:
        return f"A worker has shortcutlab {__version__}, not {version}. Install the same on all."
    with ExitStack() as stack:
        root = ""
        try:
            if bundle:
                root = stack.enter_context(_unpacked(bundle))
                table = replaced(table, lambda _, text: text.replace(_SENT, root))
            return _run(table)
        except (Exception, SystemExit) as error:
            return error_text(error).replace(root, "") + _place_of(error)


def error_text(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    return ": ".join(filter(None, [type(error).__name__, str(error)]))


def _place_of(error: BaseException) -> str:
    """Name the line that a traceback would end on, in the user's own file if that was involved."""
    if isinstance(error, InputError):
        return ""
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [
        each for each in frames if "_shortcutlab_user_" in each[0].f_globals.get("__name__", "")
    ]
    frame, line = (users or frames)[-1]
    return f" ({Path(frame.f_code.co_filename).name}, line {line})"


def sent_path(path: str | PurePath) -> str:
    """Return what a worker calls a file of the client. Files keep their places to each other."""
    path = PurePath(path)
    drive = "".join(filter(str.isalnum, path.drive))
    return "/".join(filter(None, [_SENT, drive, *path.parts[1:]]))


def pack(paths: Iterable[Path]) -> FileBundle:
    return {sent_path(path): path.read_bytes() for path in paths}


@contextmanager
def _unpacked(bundle: FileBundle) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="shortcutlab-") as folder:
        root = str(Path(folder).resolve())
        for name, content in bundle.items():
            path = Path(name.replace(_SENT, root))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        try:
            yield root
        finally:  # A worker outlives the sweep, and must not meet the next with this one's code.
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(root):
                    sys.modules.pop(name, None)


def _run(table: Table) -> Run:
    with _GLOBAL_STATE:
        runner = Runner(Experiment.parse(table))
        if "torch" in sys.modules:
            with _one_torch_thread(), _one_thread:
                return runner.in_memory()
    with _one_thread:
        return runner.in_memory()


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class _OneThread:
    """Holds BLAS to one thread, which fixes its rounding, while any run of this process is on."""

    def __init__(self) -> None:
        self._lock, self._runs, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        import scipy.linalg  # noqa: F401  Only a library that is loaded can be limited.

        with self._lock:
            if not self._runs:
                self._limits.enter_context(threadpool_limits(1, user_api="blas"))
            self._runs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._limits.close()


_one_thread = _OneThread()
