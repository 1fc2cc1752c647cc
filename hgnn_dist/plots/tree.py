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

REACH = 4.0  # nine in ten of the drawn nodes are brought within this distance of the centre
MAX_DRAWN, MAX_TRIED = MAX_EDGES // 3, 150  # nodes, and names


def tree(scene: Scene, title: str = "") -> Figure:
    """Draw the nodes nearest the root, in the colours of their classes or else their branches."""
    parents, points = scene.layout.parents, scene.layout.points()
    sizes, placed = subtree_sizes(parents), np.flatnonzero(np.isfinite(points))
    # No node's subtree is larger than its parent's, so each drawn node's parent is drawn too.
    shuffled = np.r_[0, np.random.default_rng(0).permutation(placed[1:])]
    drawn = shuffled[np.argsort(-sizes[shuffled], kind="stable")[:MAX_DRAWN]]
    radii = 2 * np.arctanh(np.abs(points[drawn]).clip(max=1 - 1e-15))
    scale = REACH / max(float(np.percentile(radii, 90)), REACH)
    points[drawn] = np.tanh(scale * radii / 2) * np.exp(-1j * np.angle(points[drawn]))

    labels, classes, first = scene.labels, scene.classes, int(scene.has_hub)
    if len(classes) < 2:
        tops, labels = branches(parents)
        classes = list(names_of(scene, tops))
    palette, (figure, axes) = Palette(labels[first:], classes), empty_disk(title)
    nodes = drawn[first:]
    children = nodes[parents[nodes] >= first]
    colours = palette.colours(labels[children])
    colours[:, 3] = np.clip(2.5 / (1 + np.arange(len(children))) ** 0.25, 0.2, 0.8)
    draw_lines(axes, arcs(points[parents[children]], points[children]), colors=colours)
    areas = 0.5 + 10 * (1 - np.abs(points[nodes]) ** 2) * min(1, len(nodes) / 2000)
    draw_dots(axes, np.c_[points.real, points.imag][nodes], areas, labels[nodes], palette)
    palette.add_legend(figure, with_counts=True)

    notes = list(scene.notes)
    if len(drawn) < len(parents):
        notes.append(f"The {len(nodes):,} nodes near the root with most below them are drawn.")
    if scale < 1:
        notes.append(f"Distances from the centre are multiplied by {scale:.2g}, to clear the rim.")
    add_caption(figure, [*notes, "To explore all of it, use plot --html."])
    named = nodes[np.argsort(np.abs(points[nodes]) - np.log(sizes[nodes]) / 25)[:MAX_TRIED]]
    _draw_names(figure, axes, points[named], names_of(scene, named))
    return figure


def _draw_names(figure: Figure, axes: Axes, points: np.ndarray, names: list[str]) -> None:
    """Write each name beside its point, unless it would touch an earlier one or leave the axes."""
    renderer, taken = FigureCanvasAgg(figure).get_renderer(), list[Bbox]()
    figure.draw_without_rendering()  # which settles the size of the axes
    outline = [withStroke(linewidth=2.5, foreground="white")]
    for point, name in zip(points, names, strict=True):
        text = display_text(name, 32)
        for side in (1, -1) if point.real >= 0 else (-1, 1):
            style = {"ha": "left" if side > 0 else "right", "va": "center", **plain_style([text])}
            label = axes.text(point.real + 0.015 * side, point.imag, text, fontsize=7.5, **style)
            label.set(zorder=5, path_effects=outline, in_layout=False)
            box = label.get_window_extent(renderer).padded(3)
            if axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 and not box.count_overlaps(taken):
                taken.append(box)
                break
            label.remove()
