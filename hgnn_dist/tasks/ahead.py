"""Making the next batch while this one is computed on."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Made = TypeVar("Made")


def one_ahead(make: Callable[[int], Made], steps: range) -> Iterator[Made]:
    """`map(make, steps)` on a background thread.

    `make` may call collectives: workers that leave at the same step have begun the same batches,
    and finish them before they go on.
    """
    with ThreadPoolExecutor(1, "batches") as pool:
        pending = [pool.submit(make, step) for step in steps[:1]]
        for step in steps[1:]:
            pending.append(pool.submit(make, step))
            yield pending.pop(0).result()
        for future in pending:
            yield future.result()
