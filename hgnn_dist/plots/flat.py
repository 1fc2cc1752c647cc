"""Euclidean node embeddings in the plane of their first two principal components."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hgnn_dist.errors import InputError
from hgnn_dist.plots.disk import MOST_EDGES, MOST_NAMED
from hgnn_dist.plots.palette import Palette
from hgnn_dist.plots.text import caption, entitle, literally, spell


def flat(
    points: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[object],
    names: Sequence[object],
    *,
    title: str = "",
) -> Figure:
    """Draw [N, D] points, with the other arguments as for `disk`."""
    if not np.isfinite(points).all():
        raise InputError("the embeddings are not all finite.")
    (count, dim), rng, palette = points.shape, np.random.default_rng(0), Palette(labels, classes)
    centred = points - points.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    plane = np.c_[centred @ directions[:, ::-1][:, :2], np.zeros(count)][:, :2]

    figure = Figure((9.6, 8.8), dpi=150, layout="constrained")
    axes = figure.add_subplot(aspect="equal", adjustable="datalim")
    axes.spines[["top", "right"]].set_visible(False)
    entitle(axes.title, title)
    drawn = rng.permutation(edges)[:MOST_EDGES]
    lines = LineCollection(
        list(plane[drawn]),
        colors="0.4",
        alpha=float(np.clip(500 / max(len(drawn), 1), 0.03, 0.6)),
        linewidths=1.0 if len(drawn) < 300 else 0.45,
        rasterized=len(drawn) > 5000,
    )
    axes.add_collection(lines, autolim=False)
    nodes = rng.permutation(count)
    nodes = nodes[np.argsort(palette.names(labels[nodes]), kind="stable")]  # grey goes underneath
    axes.scatter(
        plane[nodes, 0],
        plane[nodes, 1],
        np.clip(1500 / count**0.65, 0.6, 70),
        palette.colours(labels[nodes]),
        linewidths=0,
        zorder=3,
        rasterized=count > 5000,
    )
    for point, name in zip(plane, names, strict=True) if count <= MOST_NAMED else ():
        text = spell(name, 20)
        axes.annotate(
            text, point, (5, 5), textcoords="offset points", fontsize=8, **literally([text])
        )
    palette.add_legend(figure, counted=True)

    said = [f"{count:,} nodes in {dim} Euclidean dimension(s), centred on their mean."]
    if dim > 2 and variances.sum() > 0:
        share = variances[-2:].sum() / variances.sum()
        said.append(f"The axes are two principal components, with {share:.0%} of the variance.")
    if len(drawn) < len(edges):
        said.append(f"{len(drawn):,} of {len(edges):,} edges are drawn, at random.")
    caption(figure, said)
    return figure
