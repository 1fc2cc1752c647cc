"""Sharing one search among threads, which take work from each other between slices."""

import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import numpy as np
from numba import config

from hgnn_dist.matching.exact.walker import Walker

SLICE = 3_000_000  # steps, which take about 10 ms


def default_threads() -> int:
    """Return OMP_NUM_THREADS, or else the number of cores that this process may use."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return int(requested) if requested.isdecimal() else int(config.NUMBA_NUM_THREADS)


def share(walker: Walker, threads: int) -> Iterator[tuple[np.ndarray, int]]:
    """Finish a walker's search on several threads.

    Yields:
        After each slice of any thread, its [k, n] mappings and the count of all threads so far.
    """
    finished, counts, idle = 0, dict[Walker, int](), list[Walker]()
    with ThreadPoolExecutor(threads, "match") as pool:
        running: dict[Future[np.ndarray], Walker] = {pool.submit(walker.advance, SLICE): walker}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                walker = running.pop(future)
                counts[walker] = walker.count()
                if walker.done:
                    finished += counts.pop(walker)
                yield future.result(), finished + sum(counts.values())
                if walker.done:
                    idle.append(walker)
                    continue
                if len(running) + 1 < threads and (
                    other := walker.fork(idle[-1] if idle else None)
                ):
                    del idle[-1:]
                    running[pool.submit(other.advance, SLICE)] = other
                running[pool.submit(walker.advance, SLICE)] = walker
