"""A heat map of the violations between query nodes and target nodes near the best place."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.node_types import NodeName, names_in
from hgnn_dist.plots.palette import RED
from hgnn_dist.plots.text import add_caption, display_text, plain_style, set_title

MAX_NEAREST = 60  # columns, besides those of the mapping
MAX_CELL, MAX_WIDTH = 0.3, 15.0  # inches


def alignment(answer: dict[str, Any]) -> Figure:
    """Draw an answer of `match(..., alignment=True)`, and mark its first mapping."""
    if "alignment" not in answer:
        raise InputError(
            f"no place in the target has the labels of the query {answer['query']}, so there is "
            "no alignment to draw."
        )
    queries, targets = (names_in(answer["alignment"], side) for side in ("query", "target"))
    images = names_in(answer["example"], "target") if "example" in answer else []
    # The mapping's columns come first and in the rows' order, so that it runs down the diagonal.
    position = {name: column for column, name in enumerate(targets)}
    marked = {row: position[name] for row, name in enumerate(images) if name in position}
    columns = list(dict.fromkeys([*marked.values(), *range(min(MAX_NEAREST, len(targets)))]))
    violations = np.array(answer["alignment"]["violations"], float)[:, columns]

    cell = min(MAX_CELL, MAX_WIDTH / max(violations.shape))
    size = max(8, cell * len(columns) + 2.5), max(3.5, cell * len(queries) + 2.4)
    figure = Figure(size, dpi=150, layout="constrained")
    axes = figure.add_subplot(xlabel="target node", ylabel="query node")
    set_title(axes.title, f"Alignment of {answer['query']}")
    colours = colormaps["YlGnBu_r"].with_extremes(bad="0.85")
    largest = float(np.nan_to_num(violations).max()) or 1.0
    image = axes.imshow(violations, colours, PowerNorm(0.5, 0, largest), aspect="auto")
    figure.colorbar(image, label="violation E (0 fits)", fraction=0.04, pad=0.02)
    axes.scatter(range(len(marked)), list(marked), (32 * cell) ** 2, "white", edgecolors=RED)
    for axis, names, rotation in (
        (axes.xaxis, [display_text(targets[column], 18) for column in columns], 90),
        (axes.yaxis, [display_text(name, 18) for name in queries], 0),
    ):
        style = {"fontsize": min(8, 55 * cell), "rotation": rotation, **plain_style(names)}
        axis.set_ticks(range(len(names)), names, **style)

    anchor, place = (
        NodeName(answer["query_anchor"], answer.get("query_anchor_type")),
        answer["places"][0],
    )
    best = NodeName(place["anchor"], place.get("anchor_type"))
    decision = {"confirmed": "exact search confirms", "ruled_out": "exact search rules out"}.get(
        place["verdict"], "it accepts" if place["accepted"] else "it rejects"
    )
    notes = [
        "Dark cells fit, and grey ones differ in label or type. Columns without a dot are the "
        f"nodes nearest the model's best place, {display_text(anchor)} → "
        f"{display_text(best)}, which {decision}."
    ]
    if not images:
        notes.append("The query does not occur." if answer["complete"] else "The search timed out.")
    else:
        where = "there" if images[queries.index(anchor)] == best else "elsewhere"
        notes.append(f"Dots mark a mapping that exact search found {where}.")
        if len(marked) < len(images):
            notes.append(f"{len(images) - len(marked)} of its nodes are not in this matrix.")
    add_caption(figure, notes)
    return figure
