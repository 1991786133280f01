"""How much memory a network may still take."""

import psutil


def available_memory() -> int:
    """Return the bytes that this process can allocate: what is free, within ``ulimit -v``."""
    free = int(psutil.virtual_memory().available)
    if not hasattr(psutil, "RLIMIT_AS"):  # Only Linux and FreeBSD enforce it.
        return free
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    if limit == psutil.RLIM_INFINITY:
        return free
    return min(free, max(int(limit - process.memory_info().vms), 0))
