"""Progress and warnings, which rank 0 sends to the driver."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from hgnn_dist.distributed.group import Group
from hgnn_dist.errors import Stopped

REPORT_EVERY_SECONDS = 0.5

Item = TypeVar("Item")


class Progress(NamedTuple):
    """`step` of at most `steps` are done. `figures` are the latest loss and validation score.

    Only the last message of each stage is `done`.
    """

    step: int
    steps: int
    stage: str
    figures: dict[str, float]
    done: bool = False


Report = Callable[[Progress | str], None]  # text is a warning


def watched(stage: str, items: Sequence[Item], group: Group, report: Report) -> Iterator[Item]:
    """Yield the steps of work that has no checkpoint, and report its progress from rank 0.

    Raises:
        Stopped: On every worker before the same step, if any has been asked to stop.
    """
    reported_at = -math.inf
    for step, item in enumerate(items):
        if any(group.all_gather_object(group.stop.is_set())):
            raise Stopped(f"Stopped {stage}, which is not saved. train.resume=true starts again.")
        if group.rank == 0 and time.monotonic() - reported_at >= REPORT_EVERY_SECONDS:
            reported_at = time.monotonic()
            report(Progress(step, len(items), stage, {}))
        yield item
    if group.rank == 0:
        report(Progress(len(items), len(items), stage, {}, done=True))
