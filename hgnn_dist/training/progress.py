"""News from the first worker to the person waiting, wherever that worker runs."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from tqdm import tqdm

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    step: int
    steps: int
    epoch: int
    figures: dict[str, float]


Report = Callable[[Progress | str], None]  # text is a warning


class ProgressBar:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bar: tqdm | None = None

    def __call__(self, news: Progress | str) -> None:
        if isinstance(news, str):
            with tqdm.external_write_mode():
                log.warning(news)
            return
        label = f"epoch {news.epoch}"
        if self._bar is None:
            self._bar = tqdm(
                desc=label,
                total=news.steps,
                initial=news.step,
                unit="step",
                disable=not self._shown,
            )
        self._bar.set_description(label, refresh=False)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in news.figures.items())
        self._bar.set_postfix_str(figures, refresh=False)
        self._bar.update(news.step - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
