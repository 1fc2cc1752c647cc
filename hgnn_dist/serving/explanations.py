"""The neighbours that an answer rests on, found by taking each one's edges to the node away."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.serving.changed import predictor_on
from hgnn_dist.store import fields
from hgnn_dist.store.overlay import WithoutEdges
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest

MOST_ALONE = 512  # of a node's neighbours are taken away one at a time


def explain(predictor: NodePredictor, request: PredictRequest) -> Iterator[pa.Table]:
    """Yield for each of the request's nodes its `id`, `neighbour` and `weight`, heaviest first."""
    graph, ids = predictor.graph, predictor.ids
    if graph.group.size > 1:
        raise InputError("--explain runs on one worker.")
    assert request.nodes is not None
    for at, node in enumerate(predictor.find(request.nodes).tolist()):
        neighbours = Ragged(*graph.take(graph.messages, np.array([node]))).values
        neighbours = neighbours[np.argsort(graph.take(fields.KEYS, neighbours))]
        asked = PredictRequest(request.nodes[at : at + 1], None, None)
        answer = next(predictor.predict(asked))
        weights = _weights(_loss_without(predictor, node, asked, answer), neighbours)
        # A class rests on what raises it. A number rests as much on what lowers it.
        sizes = weights if "label" in answer.column_names else abs(weights)
        order = np.argsort(-sizes, kind="stable")[: request.top]
        own, listed = np.full(len(order), node), neighbours[order]
        columns = {"id": ids.of(own), "neighbour": ids.of(listed), "weight": weights[order]}
        yield pa.table(columns | ids.type_columns(type=own, neighbour_type=listed))


def _loss_without(
    predictor: NodePredictor, node: int, asked: PredictRequest, answer: pa.Table
) -> Callable[[np.ndarray], float]:
    """Return a function of some neighbours: how far the node's `answer` falls without them."""
    info = predictor.info

    def level(given: NodePredictor) -> float:
        if "label" not in answer.column_names:
            return float(next(given.predict(asked))["value"][0].as_py())
        every = next(given.predict(asked._replace(top=len(info.classes))))
        chosen = np.asarray(pc.is_in(every["label"], answer["label"]))
        probabilities = np.asarray(every["probability"], np.float64)
        if info.several_labels:
            return float(probabilities[chosen].mean())
        return -float(probabilities[~chosen].sum())  # p - 1, which is precise where p rounds to 1

    def without(neighbours: np.ndarray) -> float:
        graph = WithoutEdges(predictor.graph, node, neighbours)
        return level(predictor_on(predictor, graph, predictor.ids))

    whole = without(np.empty(0, np.int64))  # by the same arithmetic, so that no effect gives 0
    return lambda neighbours: whole - without(neighbours)


def _weights(loss: Callable[[np.ndarray], float], neighbours: np.ndarray) -> np.ndarray:
    """Return the [N] loss of each neighbour.

    A hub's neighbours go in groups, which share their loss. The groups that matter most are then
    divided again, so the heaviest neighbours still get their own.
    """
    weights, chosen = np.zeros(len(neighbours)), np.arange(len(neighbours))
    while len(chosen):
        groups = np.array_split(chosen, min(len(chosen), MOST_ALONE))
        for group in groups:
            weights[group] = loss(neighbours[group]) / len(group)
        if len(groups) == len(chosen):
            break
        groups.sort(key=lambda group: -abs(weights[group[0]]) * len(group))
        chosen = np.concatenate(groups[: max(MOST_ALONE // len(groups[0]), 1)])
    return weights
