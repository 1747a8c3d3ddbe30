"""Spreads work over the cores, and keeps the libraries' own threads out of each other's way."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_pools = cache(ThreadpoolController)  # finding them takes as long as a small fit


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` for work that releases the interpreter's lock. It runs only a few items ahead."""
    from pyarrow import cpu_count  # heeds OMP_NUM_THREADS, by which a sweep shares out the cores

    threads = min(cpu_count(), 8)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def one_blas_thread() -> AbstractContextManager:
    """For small products between torch's calls. NumPy's idle threads would spin on its cores."""
    return _pools().limit(limits=1, user_api="blas")
