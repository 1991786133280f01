"""Hold linear algebra to one thread: on small matrices that is quicker, and it fixes rounding."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _pools(len(sys.modules)).limit(
        limits=1, user_api="blas"
    )
    return limit


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Search the loaded libraries again only after an import, since a search takes milliseconds."""
    return ThreadpoolController()
