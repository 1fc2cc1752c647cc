"""Node embeddings in the Poincaré disk, with edges as geodesics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.plots.palette import Palette
from hgnn_dist.plots.plane import Polar, polar
from hgnn_dist.plots.text import add_caption, display_text, plain_style, set_title

LEGIBLE_RADII = (2.0, 3.0)  # distances that are drawn at 0.76 and 0.91 of the way to the rim
MAX_NAMED, MAX_EDGES = 60, 30_000
INNER = 0.1  # the share of a sample of edges that is taken from nearest the centre
ARC_POINTS = 25
INK = 350.0  # the edges' total length times their opacity, in radii of the disk
MAX_RADIUS = 20.0


def disk(
    tangents: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray | None = None,
    classes: Sequence[object] = (),
    names: Sequence[object] | None = None,
    *,
    title: str = "",
    seed: int = 0,
) -> Figure:
    """Draw hyperbolic embeddings. The caption lists any way in which the picture distorts them.

    Args:
        tangents: [N, D] tangent vectors at the origin, at K = 1.
        edges: [E, 2] positions in `tangents`. At most MAX_EDGES are drawn.
        labels: [N] positions in `classes`, or MISSING.
        names: The nodes' names, which are drawn only if N <= MAX_NAMED.
    """
    rng = np.random.default_rng(seed)
    (coords, reach, scale), count = project(tangents, rng), len(tangents)
    labels = np.full(count, MISSING) if labels is None else labels
    palette = Palette(labels, classes)
    points = np.tanh(scale * coords.radii / 2) * np.exp(1j * coords.angles)

    figure, axes = empty_disk(title)
    _draw_rings(axes, scale, max(reach, LEGIBLE_RADII[0] / scale))

    drawn = edges[_sample(coords.radii[edges].max(axis=1), MAX_EDGES, rng)]
    _draw_edges(axes, points[drawn], labels[drawn], palette)
    nodes, degrees = rng.permutation(count), np.bincount(edges.ravel(), minlength=count)
    areas = np.sqrt((1 + degrees[nodes]) / (1 + degrees.mean())).clip(max=8)
    draw_dots(axes, np.c_[points.real, points.imag][nodes], areas, labels[nodes], palette)
    if names is not None and count <= MAX_NAMED:
        _draw_names(axes, points, names)
    palette.add_legend(figure, with_counts=True)

    notes = describe(coords, tangents.shape[1], scale)
    notes.insert(1, "Rings give true distances from it, at K = 1.")
    if len(drawn) < len(edges):
        notes.append(
            f"{len(drawn):,} of {len(edges):,} edges are drawn: the innermost "
            f"{INNER * len(drawn):,.0f}, and the rest at random."
        )
    add_caption(figure, notes)
    return figure


def project(tangents: np.ndarray, rng: np.random.Generator) -> tuple[Polar, float, float]:
    """Return the points in the plane, the radius that holds most, and a legible factor for it."""
    if tangents.ndim != 2 or tangents.size == 0:
        raise InputError(f"expected embeddings of shape [nodes, dim], not {list(tangents.shape)}.")
    if not np.einsum("ij,ij->i", tangents, tangents).max() <= MAX_RADIUS**2:
        raise InputError(f"the embeddings are not all finite and within radius {MAX_RADIUS:g}.")
    coords = polar(tangents, rng)
    reach = float(np.percentile(coords.radii, 99, method="higher"))
    return coords, reach, float(np.clip(reach, *LEGIBLE_RADII)) / reach if reach > 1e-6 else 1.0


def empty_disk(title: str) -> tuple[Figure, Axes]:
    figure = Figure((9.6, 8.8), dpi=150, layout="constrained")
    axes = figure.add_subplot(aspect="equal", xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
    axes.set_axis_off()
    set_title(axes.title, title)
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.2"))
    return figure, axes


def draw_dots(
    axes: Axes, points: np.ndarray, areas: np.ndarray, labels: np.ndarray, palette: Palette
) -> None:
    """Draw [N, 2] points with these [N] relative areas, in order, but with grey ones underneath."""
    order, count = np.argsort(palette.has_colour(labels), kind="stable"), len(points)
    sizes = np.clip(1500 / count**0.65, 0.6, 70) * areas[order]
    (x, y), colours = points[order].T, palette.colours(labels[order])
    axes.scatter(x, y, sizes, colours, linewidths=0, zorder=3, rasterized=count > 5000)


def draw_lines(axes: Axes, lines: np.ndarray, **style: Any) -> None:
    """Draw [E, points, 2] polylines, thinner and as a bitmap if there are many."""
    style.update(linewidths=1.0 if len(lines) < 300 else 0.45, rasterized=len(lines) > 5000)
    axes.add_collection(LineCollection(list(lines), **style), autolim=False)


def arcs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return [E, ARC_POINTS, 2] evenly spaced points on the geodesics from complex a to b.

    The geodesic is the arc that leaves a at the angle -arg(1 - conj(a) b) to the chord. This form
    needs no centre, which for a diameter is at infinity.
    """
    a, b, t = a[:, None], b[:, None], np.linspace(0, 1, ARC_POINTS)
    turn = -np.angle(1 - a.conj() * b)
    chord = t * np.sinc(t * turn / np.pi) / np.sinc(turn / np.pi)
    points = a + (b - a) * chord * np.exp(1j * turn * (1 - t))
    return np.stack([points.real, points.imag], axis=-1)


def _sample(radii: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Sample up to `most` positions in a random order, always with the innermost ones.

    The top of a hierarchy is small, and a uniform sample would miss it.
    """
    if len(radii) <= most:
        return rng.permutation(len(radii))
    inner, outer = np.split(np.argsort(radii), [int(INNER * most)])
    return rng.permutation(np.r_[inner, rng.choice(outer, most - len(inner), replace=False)])


def _draw_edges(axes: Axes, ends: np.ndarray, labels: np.ndarray, palette: Palette) -> None:
    """Draw the edges with these [E, 2] complex ends and labels. Inner ones are more opaque."""
    same_class = (labels[:, 0] == labels[:, 1]) & palette.has_colour(labels[:, 0])
    colours = np.where(same_class[:, None], palette.colours(labels[:, 0]), to_rgba("0.4"))
    opacity = np.clip(INK / max(np.abs(ends[:, 0] - ends[:, 1]).sum(), 1), 0.02, 0.6)
    rank = np.abs(ends).max(axis=1).argsort().argsort()  # so that the top of a tree stands out
    colours[:, 3] = np.maximum(opacity, 0.7 / (1 + rank / 200))
    draw_lines(axes, arcs(*ends.T), colors=colours)


def _draw_rings(axes: Axes, scale: float, reach: float) -> None:
    """Draw labelled circles at round hyperbolic distances up to `reach`."""
    outline = [withStroke(linewidth=2.5, foreground="white")]
    for distance in np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, reach))[1:]:
        if (radius := np.tanh(scale * distance / 2)) < 0.95:
            axes.add_patch(Circle((0, 0), radius, fill=False, color="0.75", ls=":", lw=0.8))
            style = {"fontsize": 8, "color": "0.4", "ha": "center", "va": "center", "zorder": 4}
            axes.text(0, -radius, f"{distance:g}", style, path_effects=outline)


def _draw_names(axes: Axes, points: np.ndarray, names: Sequence[object]) -> None:
    """Write each name pointing away from the centre, so that neighbours' names fan out."""
    for point, name in zip(points, names, strict=True):
        angle, text = np.angle(point), display_text(name, 20)
        left = np.cos(angle) < 0
        axes.annotate(
            text,
            (point.real, point.imag),
            (7 * np.cos(angle), 7 * np.sin(angle)),
            textcoords="offset points",
            rotation=np.degrees(angle) + 180 * left,
            rotation_mode="anchor",
            ha="right" if left else "left",
            va="center",
            fontsize=8,
            zorder=5,
            path_effects=[withStroke(linewidth=2, foreground="white")],
            **plain_style([text]),
        )


def describe(coords: Polar, dim: int, scale: float) -> list[str]:
    notes = [
        f"{len(coords.radii):,} nodes in {dim} dimension(s), centred on their mean by an isometry "
        f"(it lay {coords.shift:.2f} from the origin)."
    ]
    if dim > 2:
        notes.append(
            "Angles are not to scale: nodes are spread evenly, with similar directions together."
        )
    if scale != 1:
        why = "clear the rim" if scale < 1 else "fill the disk"
        notes.append(f"Distances from the centre are multiplied by {scale:.3g}, to {why}.")
    return [*notes, "Edges are geodesics between the points as drawn; dots grow with degree."]
