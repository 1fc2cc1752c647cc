"""Colours for the commonest classes, and the legend that names them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.plots.text import display_text, plain_style

BLUE, ORANGE, GREEN, RED = "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728"
HUES = (BLUE, ORANGE, GREEN, RED, "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf", "#1b2a6b")
OTHER, UNLABELLED = "0.6", "0.8"


class Palette:
    """Gives each of the ten commonest classes a colour, and the other nodes a grey.

    Args:
        labels: [N] positions in `classes`, or MISSING.
    """

    def __init__(self, labels: np.ndarray, classes: Sequence[object]) -> None:
        self._classes, self._unlabelled = classes, int((labels == MISSING).sum())
        self._counts = counts = np.bincount(labels[labels != MISSING], minlength=len(classes))
        self._named = np.argsort(-counts, kind="stable")[: min(len(HUES), np.count_nonzero(counts))]
        self._table = np.tile(to_rgba_array(OTHER), (len(classes) + 1, 1))
        self._table[self._named] = to_rgba_array(HUES)[: len(self._named)]
        self._table[MISSING] = to_rgba_array(UNLABELLED if len(self._named) else BLUE)

    def colours(self, labels: np.ndarray) -> np.ndarray:
        """Return an [N, 4] RGBA colour for each label."""
        return np.asarray(self._table[labels])

    def has_colour(self, labels: np.ndarray) -> np.ndarray:
        """Return whether each label is drawn in colour, and not in grey."""
        return np.isin(labels, self._named)

    def add_legend(self, figure: Figure, with_counts: bool, unlabelled: str = "no label") -> None:
        """Name the colours beside the picture, optionally with each one's number of nodes."""
        if len(self._named) == 0:
            return
        counts, named = self._counts, self._named.tolist()
        rows = [(display_text(self._classes[k]), self._table[k], counts[k]) for k in named]
        if others := np.count_nonzero(counts) - len(named):
            rows.append((f"{others:,} more", OTHER, counts.sum() - counts[named].sum()))
        if self._unlabelled:
            rows.append((unlabelled, UNLABELLED, self._unlabelled))
        dots = [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour, _ in rows]
        # The names are set afterwards, since a legend leaves out any that begins with "_".
        legend = figure.legend(dots, ["."] * len(rows), loc="outside right upper", frameon=False)
        for text, (name, _, count) in zip(legend.get_texts(), rows, strict=True):
            shown = f"{name} ({count:,})" if with_counts else name
            text.set(text=shown, fontsize=9, **plain_style([name]))
