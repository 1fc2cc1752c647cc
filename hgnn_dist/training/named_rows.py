"""Carrying weights over to a model of other data, whose classes and relations may differ."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from hgnn_dist.datasets.readers.names import composed
from hgnn_dist.errors import InputError
from hgnn_dist.matching.pairs.vocabulary import Vocabulary
from hgnn_dist.runs.data_info import DataInfo

Names = Callable[[DataInfo], Sequence[Hashable]]


def classes(info: DataInfo) -> list[str]:
    return [composed(str(label)) for label in info.classes]


def _relations(info: DataInfo) -> list[Any]:
    """Name the relations in the order of `RelationNumbers`."""
    labels = [None, *map(str, info.edge_classes)]
    return [(label, way) for label in labels for way in range(1 + info.directed)]


def _matched_labels(info: DataInfo) -> list[Any]:
    return [*Vocabulary.of(info).classes, None]


def _matched_relations(info: DataInfo) -> list[Any]:
    """Name the relations in the order of `Vocabulary.encode`."""
    vocabulary = Vocabulary.of(info)
    labels = [None] * info.directed + vocabulary.edge_classes
    typed = [(label, way) for label in labels for way in range(1 + info.directed)]
    return ["adjacent", *typed][: vocabulary.relations]


# The tensors that have an axis of names, by a pattern of their key.
NODE_AXES: dict[str, tuple[int, Names]] = {
    r"(.*\.relations\.)?moves\..*|.*\.relations\.biases": (0, _relations),
}
MATCHING_AXES: dict[str, tuple[int, Names]] = {
    r"(.*\.)?label\.weight": (0, _matched_labels),
    r"biases": (1, _matched_labels),
    r"(.*\.)?gates": (1, _matched_relations),
}


def named_axes(task: str, weights: dict[str, Tensor]) -> dict[str, tuple[int, Names]]:
    """Return the axis of names, and what names it, for those of a model's tensors that have one."""
    patterns = dict(MATCHING_AXES if task == "subgraph_matching" else NODE_AXES)
    if task == "node_classification":
        patterns[r"head\.(weight|bias)|normals|offsets"] = 0, classes
    elif "moves.angles" in weights:
        patterns["offsets|log_rates"] = 0, _relations
    return {
        key: it for key in weights for pattern, it in patterns.items() if re.fullmatch(pattern, key)
    }


def copy_weights(
    task: str, weights: dict[str, Tensor], info: DataInfo, old: dict[str, Tensor], was: DataInfo
) -> None:
    """Copy `old` into a model's `weights`. Rows with new names keep their first values.

    Raises:
        InputError: If a tensor without names has another shape.
    """
    axes = named_axes(task, weights)
    for key in weights.keys() & old.keys():
        into, source = weights[key], old[key].to(weights[key].device)
        if key in axes:
            axis, names = axes[key]
            before = {name: at for at, name in enumerate(names(was))}
            pairs = [(at, before[it]) for at, it in enumerate(names(info)) if it in before]
            rows, old_rows = torch.tensor(pairs, dtype=torch.int64).view(-1, 2).to(into.device).T
            into.index_copy_(axis, rows, source.index_select(axis, old_rows))
        elif into.shape == source.shape:
            into.copy_(source)
        else:
            raise InputError(
                f"train.init_from: its weight {key} has the shape {list(source.shape)}, but this "
                f"run needs {list(into.shape)}."
            )
