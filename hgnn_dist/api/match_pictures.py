"""The pictures of subgraph matching, from a run, the store of a target, and a query."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMEOUT = 60.0  # seconds of search for the one mapping that a picture needs


def order_picture(run: PathLike, target: Path) -> "Figure":
    from hgnn_dist.matching.exact.labelled import LabelledGraph
    from hgnn_dist.matching.query.model import MatchingModel
    from hgnn_dist.plots.order import order
    from hgnn_dist.store.store import Store

    model = MatchingModel(run)
    graph = LabelledGraph.stored(Store(target), model.vocabulary.directed)
    return order(model, graph, title=f"The order space of {model.run.name}")


def query_picture(
    run: PathLike, target: Path, query: Any, directed: bool | None, aligned: bool
) -> "Figure":
    """Draw the query's first mapping or, if `aligned`, its alignment matrix."""
    from hgnn_dist.api.match_search import search
    from hgnn_dist.datasets.source import source_of
    from hgnn_dist.matching.exact.node_types import names_in
    from hgnn_dist.matching.query.collector import Wanted
    from hgnn_dist.matching.query.inputs import OpenTarget
    from hgnn_dist.matching.query.matcher import Options
    from hgnn_dist.matching.query.model import MatchingModel
    from hgnn_dist.plots.alignment import alignment
    from hgnn_dist.plots.columns import with_columns
    from hgnn_dist.plots.match import match

    opened = OpenTarget(source_of(target, DataConfig()), directed)
    (loaded, *others), graph = opened.queries([query]), opened.graph
    if others:
        raise InputError(f"--query holds {1 + len(others):,} queries, but a picture shows one.")
    options = Options(limit=1, timeout=TIMEOUT, alignment=aligned)
    # A mapping needs no model, which would refuse a target whose labels it does not know.
    (answer,) = search(opened, [loaded], options, Wanted(), model=run if aligned else None)
    if not aligned:
        return match(graph, loaded.graph, answer)
    # The matrix is of the model's best place, and the mapping may be somewhere else.
    if "example" in answer and "alignment" in answer:
        matrix, shown = answer["alignment"], names_in(answer["alignment"], "target")
        if absent := [it for it in names_in(answer["example"], "target") if it not in shown]:
            model = MatchingModel(run)
            answer["alignment"] = with_columns(matrix, absent, model, graph, loaded.graph)
    return alignment(answer)
