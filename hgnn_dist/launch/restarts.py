"""Starting the workers again when one of them is lost."""

import logging
from collections.abc import Callable

from hgnn_dist.errors import TrainingError, WorkersLost

log = logging.getLogger(__name__)


def run_with_restarts(
    attempt: Callable[[], None], progress: Callable[[], object], limit: int
) -> None:
    """Call `attempt`, and call it again each time that it raises WorkersLost.

    Args:
        attempt: Starts the workers, which resume from the last checkpoint.
        progress: Returns a value that changes whenever a checkpoint is saved.
        limit: How many restarts in a row may fail without saving one.

    Raises:
        TrainingError: That limit was passed.
    """
    restarts, reached = 0, progress()
    while True:
        try:
            return attempt()
        except WorkersLost as error:
            before, reached = reached, progress()
            restarts = restarts + 1 if reached == before else 1
            if restarts > limit:
                detail = f", after {limit} restart(s) that saved nothing" if limit else ""
                raise TrainingError(f"a worker was lost{detail}: {error}") from None
            cause = _shortened(str(error))
            log.warning("A worker was lost, so all restart from the last checkpoint: %s", cause)


def _shortened(text: str) -> str:
    """Keep the start, which says what was lost, and the end, where a traceback has its cause."""
    line = " ".join(text.split())
    return line if len(line) <= 300 else f"{line[:100]} [...] {line[-200:]}"
