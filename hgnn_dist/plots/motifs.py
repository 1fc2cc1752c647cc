"""Motifs, each in a picture of its own, with the same colours in all."""

from collections.abc import Iterator, Sequence

import networkx
import numpy as np
from matplotlib.figure import Figure

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.plots.match import Edges, Panel, draw_edges, draw_nodes, lay_out
from hgnn_dist.plots.palette import Palette
from hgnn_dist.plots.text import display_text, set_title


def motifs(queries: Sequence[networkx.MultiGraph], titles: Sequence[str]) -> Iterator[Figure]:
    """Draw queries whose nodes are numbered from 0, and may have a `label` and a `type`."""
    captions = [[_caption(named) for named in query.nodes.values()] for query in queries]
    classes = sorted({text for own in captions for text in own if text})
    codes = {text: code for code, text in enumerate(classes)} | {"": MISSING}
    labels = np.array([[codes[text] for text in own] for own in captions], np.int64)
    palette = Palette(labels.ravel(), classes)
    texts = [*(display_text(text, 24) for text in classes), ""]
    for query, own, title in zip(queries, labels, titles, strict=True):
        edges: Edges = {}
        for src, dst, label in query.edges(data="label"):
            pair = min(src, dst), max(src, dst)
            edges[pair] = edges.get(pair, frozenset()) | {(src > dst, label)}
        count, zoom = len(query), max(1.0, len(query) / 7) ** 0.7
        figure = Figure((5 * zoom, 3.6 * zoom), dpi=120, layout="constrained")
        panel = Panel(lay_out(edges, count, count), [*map(str, query)], own, edges, count)
        axes = figure.subplots()
        set_title(axes.title, title)
        draw_edges(axes, panel, edges, query.is_directed())
        draw_nodes(axes, panel, texts, palette)
        yield figure


def _caption(named: dict[str, str]) -> str:
    return ": ".join(named[key] for key in ("type", "label") if key in named)
