"""Checks and set-up for an encoder whose blocks carry the attributes of edges and nodes."""

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.nn.encoder import Encoder, RelationalConfig
from hgnn_dist.nn.relations import RelationNames
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store


def check_attributes(
    config: ModelConfig, store: Store, name: str, trained_on: DataInfo | None = None
) -> None:
    """Refuse a store whose attributes are absent, or mean something else than in training.

    Args:
        name: What messages call the graph.
        trained_on: The training data, if the model has been trained.
    """
    manifest = store.manifest
    check_has_lists(store, name)
    built_in = isinstance(config, RelationalConfig)
    if built_in:
        _check_weights(store, name)
    if trained_on is None:
        return
    labels, known = manifest.edge_classes, trained_on.edge_classes
    if built_in and (unknown := set(labels) - set(known)):
        raise InputError(
            f"{name} has the edge label {quote(min(unknown))}, which the graph that the model was "
            "trained on lacks."
        )
    # The built-in layers look labels up by name, and do not read the types of nodes.
    for what, differs in (
        ("edge labels", bool(labels) != bool(known) if built_in else labels != known),
        ("direction", manifest.directed != trained_on.directed),
        ("node types", not built_in and manifest.type_names != trained_on.type_names),
    ):
        if differs:
            raise InputError(
                f"{name} differs in its {what} from the graph that the model was trained on, "
                f"and the model reads the {what}."
            )


def check_has_lists(store: Store, name: str) -> None:
    manifest = store.manifest
    if (manifest.directed or manifest.edge_classes) and not store.has(fields.ARC_NEIGHBOURS["all"]):
        raise InputError(
            f"{name} was partitioned by a release that gave models no edge labels or direction, "
            "and this model reads them. Partition its source again."
        )


def _check_weights(store: Store, name: str) -> None:
    if field := store.attributes().get("edge_weight"):
        least = min(part.array(field).min(initial=0) for part in store.all_parts())
        if least < 0:
            raise InputError(
                f"{name} has an edge of weight {least:g}, and model.edge_attributes=true takes no "
                "negative ones. Make the sign an edge label, or set data.columns.weight=none."
            )


def add_relations(encoder: Encoder, trained_on: DataInfo, store: Store) -> None:
    """Give the layers the relations of the training data, as the graph in `store` numbers them."""
    if encoder.config.needs_attributes and (trained_on.edge_classes or trained_on.directed):
        in_use = store.manifest.edge_classes
        for layer in encoder.layers:
            layer.add_relations(RelationNames(trained_on.edge_classes, trained_on.directed, in_use))


def example_attributes(store: Store) -> dict[str, Tensor]:
    """Return a scalar for each attribute that the store gives. A type is the highest there is."""
    manifest = store.manifest
    types = {"edge_type": len(manifest.edge_classes) - 1, "node_type": len(manifest.type_names) - 1}
    return {
        name: torch.from_numpy(np.array(types.get(name, 1), field.dtype))
        for name, field in store.attributes().items()
    }
