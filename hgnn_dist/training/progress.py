"""How the driver shows the progress and the warnings of its workers."""

import logging
import sys
import time

from tqdm import tqdm

from hgnn_dist.distributed.progress import Progress

log = logging.getLogger(__name__)


class ProgressBar:
    """A `Report` that logs warnings and, if `shown`, gives progress on stderr.

    A terminal gets a bar. Anything else, such as a log file, gets a line for each epoch or stage.
    """

    def __init__(self, shown: bool) -> None:
        self._shown, self._since = shown, time.monotonic()
        self._bar: tqdm | None = None

    def __call__(self, message: Progress | str) -> None:
        if isinstance(message, str):
            with tqdm.external_write_mode():
                log.warning(message)
        elif self._shown and sys.stderr and sys.stderr.isatty():
            self._draw(message)
        elif self._shown and message.done:
            seconds, self._since = time.monotonic() - self._since, time.monotonic()
            parts = [f"step {message.step:,} of {message.steps:,}", *_figures(message)]
            print(f"{message.stage}: {', '.join(parts)}, {seconds:.1f} s", file=sys.stderr)

    def _draw(self, message: Progress) -> None:
        (step, steps, stage, *_), bar = message, self._bar
        if bar is None or steps != bar.total or step < bar.n:  # or a stage has just ended
            self.close()
            self._bar = bar = tqdm(None, stage, steps, initial=step, unit="step")
        bar.set_description(stage, refresh=False)
        bar.set_postfix_str(", ".join(_figures(message)), False)
        bar.update(step - bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _figures(message: Progress) -> list[str]:
    return [f"{name} {it:.4f}" for name, it in message.figures.items()]
