"""Making the next batch while this one is computed on."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Made = TypeVar("Made")


def one_ahead(make: Callable[[int], Made], steps: range) -> Iterator[Made]:
    """`map(make, steps)` on a background thread.

    `make` may call collectives: workers that leave at the same step have begun the same batches,
    and finish them before they go on.
    """

    def after(earlier: "Future[Made]", step: int) -> Made:
        earlier.result()  # or after a failure this batch's calls would meet the others' for that
        return make(step)

    if not steps:
        return
    with ThreadPoolExecutor(1, "batches") as pool:
        current = pool.submit(make, steps[0])
        for step in steps[1:]:
            following = pool.submit(after, current, step)
            yield current.result()
            current = following
        yield current.result()
