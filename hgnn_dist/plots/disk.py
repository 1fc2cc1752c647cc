"""Node embeddings in the Poincaré disk, with edges as geodesics."""

from collections.abc import Sequence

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
from hgnn_dist.plots.text import caption, entitle, literally, spell

LEGIBLE = (2.0, 3.0)  # distances that are drawn at 0.76 and 0.91 of the way to the rim
MOST_NAMED, MOST_NODES, MOST_EDGES = 60, 200_000, 30_000
INNER = 0.1  # the share of a sample that is taken from nearest the centre
ARC_POINTS = 25
INK = 350.0  # the edges' total length times their opacity, in radii of the disk
FARTHEST = 20.0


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
    """Draw [N, D] tangent vectors at the origin, at K = 1, joined by the [E, 2] `edges`.

    `labels` are positions in `classes`, or MISSING. `names` are read only if N <= MOST_NAMED.
    """
    if tangents.ndim != 2 or tangents.size == 0:
        raise InputError(f"expected embeddings of shape [nodes, dim], not {list(tangents.shape)}.")
    if not np.einsum("ij,ij->i", tangents, tangents).max() <= FARTHEST**2:
        raise InputError(f"the embeddings are not all finite and within radius {FARTHEST:g}.")
    count, rng = len(tangents), np.random.default_rng(seed)
    labels = np.full(count, MISSING) if labels is None else labels
    palette, flat = Palette(labels, classes), polar(tangents, rng)
    reach = float(np.percentile(flat.radii, 99, method="higher"))
    scale = float(np.clip(reach, *LEGIBLE)) / reach if reach > 1e-6 else 1.0
    points = np.tanh(scale * flat.radii / 2) * np.exp(1j * flat.angles)

    figure = Figure((9.6, 8.8), dpi=150, layout="constrained")
    axes = figure.add_subplot(aspect="equal", xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
    axes.set_axis_off()
    entitle(axes.title, title)
    _draw_rings(axes, scale, max(reach, LEGIBLE[0] / scale))

    drawn = edges[_sample(flat.radii[edges].max(axis=1), MOST_EDGES, rng)]
    _draw_edges(axes, points[drawn], labels[drawn], palette)
    nodes = _sample(flat.radii, MOST_NODES, rng)
    nodes = nodes[np.argsort(palette.names(labels[nodes]), kind="stable")]  # grey goes underneath
    degrees = np.bincount(edges.ravel(), minlength=count)
    prominence = np.sqrt((1 + degrees[nodes]) / (1 + degrees.mean())).clip(max=8)
    axes.scatter(
        points[nodes].real,
        points[nodes].imag,
        np.clip(1500 / count**0.65, 0.6, 70) * prominence,
        palette.colours(labels[nodes]),
        linewidths=0,
        zorder=3,
        rasterized=count > 5000,
    )
    if names is not None and count <= MOST_NAMED:
        _draw_names(axes, points, names)
    palette.add_legend(figure, counted=True)

    said = _what_was_done(flat, tangents.shape[1], scale)
    for part, whole, noun in ((len(nodes), count, "nodes"), (len(drawn), len(edges), "edges")):
        if part < whole:
            said.append(
                f"{part:,} of {whole:,} {noun} are drawn: the innermost {INNER * part:,.0f}, and "
                "the rest at random."
            )
    caption(figure, said)
    return figure


def _arcs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Evenly spaced points on the geodesics between complex a and b, as [E, ARC_POINTS, 2].

    The geodesic is the arc that leaves a at the angle -arg(1 - conj(a) b) to the chord. This form
    needs no centre, which for a diameter is at infinity.
    """
    a, b, t = a[:, None], b[:, None], np.linspace(0, 1, ARC_POINTS)
    turn = -np.angle(1 - a.conj() * b)
    chord = t * np.sinc(t * turn / np.pi) / np.sinc(turn / np.pi)
    points = a + (b - a) * chord * np.exp(1j * turn * (1 - t))
    return np.stack([points.real, points.imag], axis=-1)


def _sample(radii: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """In a random order. The top of a hierarchy is small, and a plain sample would miss it."""
    if len(radii) <= most:
        return rng.permutation(len(radii))
    inner, outer = np.split(np.argsort(radii), [int(INNER * most)])
    return rng.permutation(np.r_[inner, rng.choice(outer, most - len(inner), replace=False)])


def _draw_edges(axes: Axes, ends: np.ndarray, labels: np.ndarray, palette: Palette) -> None:
    inside = (labels[:, 0] == labels[:, 1]) & palette.names(labels[:, 0])
    colours = np.where(inside[:, None], palette.colours(labels[:, 0]), to_rgba("0.4"))
    faint = np.clip(INK / max(np.abs(ends[:, 0] - ends[:, 1]).sum(), 1), 0.02, 0.6)
    further_in = np.abs(ends).max(axis=1).argsort().argsort()  # the trunk of a tree must show
    colours[:, 3] = np.maximum(faint, 0.7 / (1 + further_in / 200))
    lines = LineCollection(
        list(_arcs(*ends.T)),
        colors=colours,
        linewidths=1.0 if len(ends) < 300 else 0.45,
        rasterized=len(ends) > 5000,
    )
    axes.add_collection(lines, autolim=False)


def _draw_rings(axes: Axes, scale: float, reach: float) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.2"))
    for distance in np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, reach))[1:]:
        if (radius := np.tanh(scale * distance / 2)) < 0.95:
            axes.add_patch(Circle((0, 0), radius, fill=False, color="0.75", ls=":", lw=0.8))
            style = {"fontsize": 8, "color": "0.4", "ha": "center", "va": "center", "zorder": 4}
            axes.text(0, -radius, f"{distance:g}", style, path_effects=halo)


def _draw_names(axes: Axes, points: np.ndarray, names: Sequence[object]) -> None:
    """Each points away from the centre, so that neighbours' names fan out."""
    for point, name in zip(points, names, strict=True):
        angle, text = np.angle(point), spell(name, 20)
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
            **literally([text]),
        )


def _what_was_done(flat: Polar, dim: int, scale: float) -> list[str]:
    said = [
        f"{len(flat.radii):,} nodes in {dim} dimension(s), centred on their mean by an isometry "
        f"(it lay {flat.shift:.2f} from the origin). Rings give true distances from it, at K = 1."
    ]
    if dim > 2:
        said.append(
            "Angles are not to scale: nodes are spread evenly, with similar directions together."
        )
    if scale != 1:
        why = "clear the rim" if scale < 1 else "fill the disk"
        said.append(f"Distances from the centre are multiplied by {scale:.3g}, to {why}.")
    return [*said, "Edges are geodesics between the points as drawn; dots grow with degree."]
