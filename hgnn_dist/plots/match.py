"""A query, beside one of its mappings in the part of the target around it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import networkx
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import Affine2D

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.edge_needs import EdgeNeeds, EdgeType
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import names_in
from hgnn_dist.plots.palette import Palette
from hgnn_dist.plots.text import add_caption, display_text, plain_style, set_title

MAX_CONTEXT = 28  # nodes around the match
MAX_PER_NODE = 6
MAX_CONTEXT_EDGES = 30  # between two unmatched nodes; more would hide the match
MAX_INSIDE = 3  # the longest label that is written inside its node
DIRECTIONS = np.exp(1j * np.radians([-90, 90, -45, -135, 45, 135, 0, 180]))  # best first
HA, VA = ("center", "left", "right"), ("center", "bottom", "top")  # text alignment, by sign

Edges = dict[tuple[int, int], EdgeType]  # keys are (a, b) with a <= b, and types are seen from a


class Panel(NamedTuple):
    """A graph to draw. Its first `matched` nodes are the query's nodes, or those they map to."""

    xy: np.ndarray  # [n, 2]
    names: list[str]
    labels: np.ndarray
    edges: Edges
    matched: int
    coloured: np.ndarray | None = None  # the labels that give the colours, if not its own


def match(
    target: LabelledGraph,
    query: LabelledGraph,
    answer: dict[str, Any],
    captions: pa.Array | None = None,
) -> Figure:
    """Draw the first mapping in `answer`, which is the answer to this query on this target.

    Args:
        captions: [N] what to call the target's nodes, in place of their ids.
    """
    if "example" not in answer:
        why = "does not occur in the target" if answer["complete"] else "was not found in time"
        raise InputError(f"the query {answer['query']} {why}, so there is no match to draw.")
    images = [target.find(name) for name in names_in(answer["example"], "target")]
    nodes, count = _context(target, images), len(images)
    query_edges = _edges(query, list(range(count)), [*map(_as_drawn, query.edge_needs())])
    edges = _edges(target, nodes, target.edge_types)
    crowded = sum(low >= count for low, _ in edges) > MAX_CONTEXT_EDGES
    if crowded:  # keep an edge between unmatched nodes only if it attaches a second hop
        touching = {high for low, high in edges if low < count}
        edges = {(a, b): edges[a, b] for a, b in edges if a < count or b not in touching}
    xy = lay_out(edges, len(nodes), count)

    classes = list(dict.fromkeys((*target.classes, *query.classes)))
    codes = {name: code for code, name in enumerate(classes)}
    labels, query_labels = target.arrays.labels[nodes], query.encode_labels(codes, MISSING, MISSING)
    shown: list[Any] = names_in(target.named("target", nodes), "target")
    if captions is not None:
        cells = zip(captions.take(nodes).to_pylist(), shown, strict=True)
        shown = [name if cell is None else cell for cell, name in cells]
    names = [display_text(name, 18) for name in shown]
    query_names = [display_text(name, 18) for name in names_in(answer["example"], "query")]
    drawn = Counter(end for a, b in edges if a != b for end in (a, b))
    indptr = target.arrays.indptr
    undrawn = [indptr[v + 1] - indptr[v] - drawn[u] for u, v in enumerate(images)]
    for u, more in enumerate(undrawn):
        names[u] = f"{query_names[u]} → {names[u]}" + (f"\n+{more:,} more" if more else "")

    zoom = float(np.clip(np.sqrt(count / 16), 1, 2.5))
    figure = Figure((14 * zoom, 7.8 * zoom), dpi=150 / np.sqrt(zoom), layout="constrained")
    both_axes = figure.subplots(1, 2, width_ratios=(3, 5))
    # A query node that allows several labels gets the colour of the one that it has found.
    coloured = np.where(query_labels == MISSING, MISSING, labels[:count])
    left = Panel(xy[:count], query_names, query_labels, query_edges, count, coloured)
    right = Panel(xy, names, labels, edges, count)
    where = "the target" if target.graphs is None else f"graph {target.graphs[images[0]]}"
    titles = f"Query {answer['query']}", f"A match in {where}"
    # Matched nodes are repeated, so that their labels are the first to get colours.
    palette = Palette(np.r_[labels, labels[:count].repeat(MAX_CONTEXT)], classes)
    texts = [*(display_text(name, 14) for name in classes), ""]
    for axes, panel, title in zip(both_axes, (left, right), titles, strict=True):
        set_title(axes.title, title)
        draw_edges(axes, panel, query_edges, target.directed)
        draw_nodes(axes, panel, texts, palette)
    for u, w, _ in query.apart:
        both_axes[0].plot(*xy[[u, w]].T, color="tab:red", linestyle=":", linewidth=1.2 * (u < w))
    if any(len(texts[code]) > MAX_INSIDE for code in labels):
        palette.add_legend(figure, with_counts=False)

    notes = ["Black edges are the query's, and ringed nodes read: query node → target node."]
    if (labels != MISSING).any():
        notes.append("Colours show labels.")
    if query.apart:
        notes.append("A dotted line is an edge that must be absent.")
    if any(undrawn):
        notes.append('"+N more" counts neighbours that are not drawn.')
    if crowded:
        notes.append("Most edges between unmatched nodes are left out.")
    add_caption(figure, notes)
    return figure


def _context(target: LabelledGraph, images: list[int]) -> list[int]:
    """Return the matched nodes, followed by up to MAX_CONTEXT nodes within two hops of them.

    The nodes add one neighbour each in turn, so that a hub does not use up the limit.
    """
    indptr, indices = target.arrays[:2]
    nodes, frontier = dict.fromkeys(images), images  # the dict is an ordered set
    for most in (MAX_CONTEXT, MAX_CONTEXT // 2):
        known = len(nodes)
        iterators = [iter(indices[indptr[node] : indptr[node + 1]]) for node in frontier]
        for neighbours in iterators * MAX_PER_NODE:
            if len(nodes) < len(images) + most:
                new = next((int(node) for node in neighbours if node not in nodes), None)
                nodes.update({} if new is None else {new: None})
        frontier = list(nodes)[known:]
    return list(nodes)


def _as_drawn(needs: EdgeNeeds) -> Any:
    """Return a query's arcs like an `EdgeType`, with a set of labels as `a|b`."""
    return frozenset((way, labels and "|".join(sorted(labels))) for way, labels in needs.present)


def _edges(graph: LabelledGraph, nodes: list[int], kinds: Sequence[EdgeType]) -> Edges:
    """Return the edges among these nodes, which are numbered by their positions in the list."""
    indptr, indices, edge_types, loops, _ = graph.arrays
    position, edges = {node: i for i, node in enumerate(nodes)}, {}
    for i, node in enumerate(nodes):
        if kinds[loops[node]]:
            edges[i, i] = kinds[loops[node]]
        later = np.isin(indices[indptr[node] : indptr[node + 1]], nodes[i + 1 :])
        for edge in indptr[node] + np.flatnonzero(later):
            edges[i, position[indices[edge]]] = kinds[edge_types[edge]]
    return edges


def lay_out(edges: Edges, count: int, matched: int) -> np.ndarray:
    """Lay the nodes out by graph distance, then push them apart to make room for their names."""
    graph = networkx.empty_graph(count)
    graph.add_edges_from(pairs := [(a, b) for a, b in edges if a != b])
    start = networkx.spring_layout(graph, seed=0)
    xy = np.array(list(networkx.kamada_kawai_layout(graph, pos=start).values()))
    xy /= np.median([np.linalg.norm(xy[a] - xy[b]) for a, b in pairs] or 1)
    radii = np.where(np.arange(count) < matched, 0.52, 0.22)
    for _ in range(150):
        apart = xy[:, None] - xy
        lengths = np.linalg.norm(apart, axis=2).clip(1e-9)
        push = (radii[:, None] + radii - lengths).clip(0) / (4 * lengths)
        xy += (push[..., None] * apart).sum(axis=1)
    return np.asarray(xy @ np.linalg.eigh(xy.T @ xy)[1][:, ::-1])  # the long axis is horizontal


def draw_edges(axes: Axes, panel: Panel, query_edges: Edges, directed: bool) -> None:
    for (a, b), edge_type in panel.edges.items():
        in_query = (a, b) in query_edges
        colour, width, layer = ("black", 1.6, 2) if in_query else ("0.72", 0.8, 1)
        names = sorted({display_text(label, 14) for _, label in edge_type if label is not None})
        text, offset = ", ".join(names[:3] + ["…"] * (len(names) > 3)), (0, 0)
        if a == b:
            ring = MarkerStyle("o", transform=Affine2D().translate(0, 0.9))
            size = 15 if a < panel.matched else 9
            axes.plot(*panel.xy[a], marker=ring, ms=size, mfc="none", mec=colour, mew=width)
            offset = (0, 26)
        else:
            directions = {incoming for incoming, _ in edge_type} if directed else set()
            arrow = FancyArrowPatch(
                panel.xy[a],
                panel.xy[b],
                arrowstyle="<|" * (True in directions) + "-" + "|>" * (False in directions),
                shrinkA=10 if a < panel.matched else 6,
                shrinkB=10 if b < panel.matched else 6,
                mutation_scale=13 if in_query else 9,
                color=colour,
                linewidth=width,
                zorder=layer,
            )
            axes.add_patch(arrow)
        if text and b < panel.matched:
            middle = (panel.xy[a] + panel.xy[b]) / 2
            _write(axes, text, middle, offset, fontsize=7, color="0.25")


def draw_nodes(axes: Axes, panel: Panel, texts: list[str], palette: Palette) -> None:
    matched = np.arange(len(panel.xy)) < panel.matched
    colours = palette.colours(panel.labels if panel.coloured is None else panel.coloured)
    colours[:, :3] = 1 - (1 - colours[:, :3]) * np.where(matched, 0.6, 0.4)[:, None]  # paler
    x, y = panel.xy.T
    sizes, rings = np.where(matched, 340, 130), np.where(matched, 1.5, 0)
    axes.scatter(x, y, sizes, colours, edgecolors="black", linewidths=list(rings), zorder=3)
    for node, (name, code) in enumerate(zip(panel.names, panel.labels, strict=True)):
        label, is_matched = texts[code], matched[node]
        if len(label) <= MAX_INSIDE:
            font = {"size": 8 if is_matched else 6, "ha": "center", "va": "center_baseline"}
            axes.text(x[node], y[node], label, font, **plain_style([label]))
        elif is_matched:
            name = f"{name}\n({label})"
        size, colour, away = (8.5, "black", 13) if is_matched else (7, "0.45", 8)
        direction = _name_direction(panel, node)
        offset = np.array([direction.real, direction.imag]).round(3) * away
        ha, va = HA[int(np.sign(offset[0]))], VA[int(np.sign(offset[1]))]
        style = {"size": size, "color": colour, "ha": ha, "va": va, "zorder": 2.5 + is_matched}
        _write(axes, name, panel.xy[node], offset, **style)
    # A long thin graph is stretched to fill the panel, but only so far.
    middle, half = (panel.xy.max(0) + panel.xy.min(0)) / 2, np.ptp(panel.xy, 0) / 2
    half = np.maximum(half, 0.35 * half.max()) * 1.1 + 0.4
    xlim, ylim = np.c_[middle - half, middle + half]
    axes.set(xlim=xlim, ylim=ylim)
    axes.set_axis_off()


def _name_direction(panel: Panel, node: int) -> complex:
    """Return the direction from a node that its edges block least. Black edges weigh more."""
    xy, cost = panel.xy @ [1, 1j], np.zeros(len(DIRECTIONS))
    for a, b in panel.edges:
        if node in (a, b):
            towards = 1j if a == b else xy[a + b - node] - xy[node]
            nearness = np.exp(-np.square(np.angle(towards / DIRECTIONS)) / 0.6)
            cost += nearness * (1.0 if b < panel.matched else 0.2)
    return complex(DIRECTIONS[cost.round(1).argmin()])


def _write(axes: Axes, text: str, point: Any, offset: Any, **style: Any) -> None:
    """Write text on a white box, `offset` points away from `point`."""
    box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.6}
    defaults = {"ha": "center", "va": "center", "bbox": box, "zorder": 2.4, **plain_style([text])}
    axes.annotate(text, point, offset, textcoords="offset points", **(defaults | style))
