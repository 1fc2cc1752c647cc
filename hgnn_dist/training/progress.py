"""How the driver shows the progress and the warnings of its workers."""

import logging

from tqdm import tqdm

from hgnn_dist.distributed.progress import Progress

log = logging.getLogger(__name__)


class ProgressBar:
    """A `Report` that draws a bar on stderr, if `shown`, and logs warnings."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bar: tqdm | None = None

    def __call__(self, message: Progress | str) -> None:
        if isinstance(message, str):
            with tqdm.external_write_mode():
                log.warning(message)
            return
        (step, steps, stage, figures), bar = message, self._bar
        if bar is None or steps != bar.total or step < bar.n:  # or a stage has just ended
            self.close()
            self._bar = bar = tqdm(
                None, stage, steps, initial=step, unit="step", disable=not self._shown
            )
        bar.set_description(stage, refresh=False)
        bar.set_postfix_str(", ".join(f"{name} {it:.4f}" for name, it in figures.items()), False)
        bar.update(step - bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
