"""Checks for an encoder whose blocks carry the attributes of edges and nodes."""

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.errors import InputError
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store


def check_attributes(store: Store, name: str, trained_on: DataInfo | None = None) -> None:
    """Refuse a store whose attributes are absent, or mean something else than in training.

    Args:
        name: What messages call the graph.
        trained_on: The training data, if the model has been trained.
    """
    manifest = store.manifest
    if (manifest.directed or manifest.edge_classes) and not store.has(fields.ARC_NEIGHBOURS["all"]):
        raise InputError(
            f"{name} was partitioned by a release that gave models no edge labels or direction, "
            "and this model reads them. Partition its source again."
        )
    if trained_on is None:
        return
    for what, here, there in (
        ("edge labels", manifest.edge_classes, trained_on.edge_classes),
        ("direction", manifest.directed, trained_on.directed),
        ("node types", manifest.type_names, trained_on.type_names),
    ):
        if here != there:
            raise InputError(
                f"{name} differs in its {what} from the graph that the model was trained on, "
                f"and the model reads the {what}."
            )


def example_attributes(store: Store) -> dict[str, Tensor]:
    """Return a scalar for each attribute that the store gives. A type is the highest there is."""
    manifest = store.manifest
    types = {"edge_type": len(manifest.edge_classes) - 1, "node_type": len(manifest.type_names) - 1}
    return {
        name: torch.from_numpy(np.array(types.get(name, 1), field.dtype))
        for name, field in store.attributes().items()
    }
