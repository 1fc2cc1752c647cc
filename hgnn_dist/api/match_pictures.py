"""The pictures of subgraph matching, from a run, a target and a query.

A target or query is a path or a networkx graph. A target of None is what the run was trained on.
"""

from typing import TYPE_CHECKING, Any

from hgnn_dist.api import matching
from hgnn_dist.config import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMEOUT = 60.0  # seconds of search for the one mapping that a picture needs


def order_picture(run: PathLike, target: Any = None) -> "Figure":
    from hgnn_dist.graph.source import Source
    from hgnn_dist.matching import inputs
    from hgnn_dist.matching.trained import Trained
    from hgnn_dist.plots.order import order

    trained = Trained(run)
    source = Source(trained.config.data) if target is None else inputs.source_of(target)
    graph, _ = inputs.load(source, [], trained.vocabulary.directed)
    return order(trained, graph, title=f"The order space of {trained.run.name}")


def match_picture(
    run: PathLike | None, target: Any, query: Any, *, directed: bool | None = None
) -> "Figure":
    """The model decides only which mapping is found first, so `run` may be None."""
    from hgnn_dist.matching import inputs
    from hgnn_dist.plots.match import match

    target, answer = _answer(run, target, query, directed, alignment=False)
    graph, (loaded,) = inputs.load(inputs.source_of(target), [query], directed)
    return match(graph, loaded.graph, answer)


def alignment_picture(
    run: PathLike, target: Any, query: Any, *, directed: bool | None = None
) -> "Figure":
    from hgnn_dist.matching import inputs
    from hgnn_dist.matching.trained import Trained
    from hgnn_dist.plots.alignment import alignment
    from hgnn_dist.plots.columns import with_columns

    target, answer = _answer(run, target, query, directed, alignment=True)
    # The matrix is of the model's best place, and the mapping may be somewhere else.
    if "example" in answer and "alignment" in answer:
        matrix, images = answer["alignment"], answer["example"]["target_nodes"]
        if absent := [name for name in images if name not in matrix["target_nodes"]]:
            graph, (loaded,) = inputs.load(inputs.source_of(target), [query], directed)
            trained = Trained(run)
            answer["alignment"] = with_columns(matrix, absent, trained, graph, loaded.graph)
    return alignment(answer)


def _answer(
    run: PathLike | None, target: Any, query: Any, directed: bool | None, alignment: bool
) -> tuple[Any, dict[str, Any]]:
    if query is None:
        raise InputError("this picture needs a query. Give one with --query.")
    target = _trained_on(run) if target is None else target
    (answer,) = matching.match(
        target, [query], model=run, directed=directed, limit=1, timeout=TIMEOUT, alignment=alignment
    )
    return target, answer


def _trained_on(run: PathLike | None) -> str:
    from hgnn_dist.matching.trained import Trained

    if run is None:
        raise InputError("this picture needs a target. Give one with --target.")
    data = Trained(run).config.data
    plain = DataConfig(path=data.path)
    if any(getattr(data, key) != getattr(plain, key) for key in ("columns", "sir", "synthetic")):
        raise InputError(
            f"{run} read {data.path} with data.* settings that matching does not take. Give a "
            "target with --target, such as a store from `hgnn-dist partition`."
        )
    return data.path
