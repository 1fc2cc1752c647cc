"""Python's cycle collector, in the processes that are hgnn-dist's own."""

import gc


def collect_seldom() -> None:
    """By default it runs every 700 new objects, which is a fifth of the time to import torch."""
    gc.set_threshold(50_000)
