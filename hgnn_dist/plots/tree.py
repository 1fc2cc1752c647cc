"""A hierarchy in the Poincaré disk, with its root at the centre."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from hgnn_dist.plots.disk import MAX_EDGES, arcs, draw_dots, draw_lines, empty_disk
from hgnn_dist.plots.layout import subtree_sizes
from hgnn_dist.plots.naming import branches, names_of
from hgnn_dist.plots.palette import Palette
from hgnn_dist.plots.scene import Scene
from hgnn_dist.plots.text import add_caption, display_text, plain_style

REACH = 3.2  # nine in ten of the drawn nodes lie within this distance of the centre
MAX_DRAWN, MAX_TRIED = MAX_EDGES // 2, 150  # nodes, and names
LONGEST_NAME = 34


def tree(scene: Scene, title: str = "") -> Figure:
    """Draw the nodes with most below them, coloured by their classes or else by their branches."""
    parents, sizes = scene.layout.parents, subtree_sizes(scene.layout.parents)
    # A subtree is smaller than its parent's, so each drawn node's parent is drawn too.
    shuffled = np.random.default_rng(0).permutation(len(parents))
    drawn = shuffled[np.argsort(-sizes[shuffled], kind="stable")[: MAX_DRAWN + scene.has_hub]]
    points = _radial_points(parents, sizes, drawn)

    labels, classes, first = scene.labels, scene.classes, int(scene.has_hub)
    if by_branch := len(classes) < 2:
        tops, labels = branches(parents)
        classes = list(names_of(scene, tops, 28))
    palette, (figure, axes) = Palette(labels[first:], classes), empty_disk(title)
    nodes = drawn[first:]
    children = nodes[parents[nodes] >= first]
    colours = palette.colours(labels[children])
    colours[:, 3] = np.clip(2.5 / (1 + np.arange(len(children))) ** 0.25, 0.2, 0.8)
    draw_lines(axes, arcs(points[parents[children]], points[children]), colors=colours)
    areas = 0.4 + np.minimum(np.sqrt(sizes[nodes] * len(nodes) / sizes[0]) / 4, 9)
    draw_dots(axes, np.c_[points.real, points.imag][nodes], areas, labels[nodes], palette)
    palette.add_legend(figure, True, "no branch" if by_branch else "no label")

    notes = [*scene.notes, "Deeper nodes lie further out, and larger subtrees have wider wedges."]
    if len(drawn) < len(parents):
        notes.append(f"The {len(nodes):,} nodes with most below them are drawn.")
    add_caption(figure, [*notes, "To explore all of it, use plot --html."])
    named = nodes[:MAX_TRIED]
    _draw_names(figure, axes, points[named], names_of(scene, named, LONGEST_NAME))
    return figure


def _radial_points(parents: np.ndarray, sizes: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Return [N] complex points, of which those `drawn` are set. They come parents first.

    The scene's own layout suits a moving view, but from the root it shows only a few levels.
    """
    before, (starts, depths) = sizes.cumsum() - sizes, np.zeros((2, len(parents)))
    first_siblings = np.searchsorted(parents, parents[drawn])
    for node, first in zip(drawn[1:], first_siblings[1:], strict=True):
        starts[node] = starts[parents[node]] + 0.5 + before[node] - before[first]
        depths[node] = depths[parents[node]] + 1
    radii = depths * REACH / max(float(np.percentile(depths[drawn], 90)), 1.5)
    turns = (starts + sizes / 2 - 0.5) / max(sizes[0] - 1, 1)
    return np.asarray(np.tanh(radii / 2) * -np.exp(-2j * np.pi * turns))


def _draw_names(figure: Figure, axes: Axes, points: np.ndarray, names: list[str]) -> None:
    """Write each name beside its point, unless it would touch an earlier one or leave the axes."""
    renderer, taken = FigureCanvasAgg(figure).get_renderer(), list[Bbox]()
    figure.draw_without_rendering()  # which settles the size of the axes
    outline = [withStroke(linewidth=2.5, foreground="white")]
    for point, name in zip(points, names, strict=True):
        text = display_text(name, LONGEST_NAME)
        for side in (1, -1) if point.real >= 0 else (-1, 1):
            style = {"ha": "left" if side > 0 else "right", "va": "center", **plain_style([text])}
            label = axes.text(point.real + 0.02 * side, point.imag, text, fontsize=7.5, **style)
            label.set(zorder=5, path_effects=outline, in_layout=False)
            box = label.get_window_extent(renderer).padded(3)
            if axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 and not box.count_overlaps(taken):
                taken.append(box)
                break
            label.remove()
