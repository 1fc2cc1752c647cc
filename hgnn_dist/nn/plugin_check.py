"""Trying a user's encoder on a tiny graph, so that a mistake is named before training starts."""

import logging
import traceback
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from hgnn_dist.errors import InputError
from hgnn_dist.graph.block import Block
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.nn.layer import ModuleLayer

log = logging.getLogger(__name__)

# The path 4 - 2 - 0 - 1 - 3 - 5. The first four edges are those into the nodes 0 and 1.
EDGES = torch.tensor([[1, 2, 0, 3, 0, 4, 1, 5, 2, 3], [0, 0, 1, 1, 2, 2, 3, 3, 4, 5]])


def check_encoder(cls: Any, config: Any, in_dim: int, attributes: Mapping[str, Tensor]) -> None:
    """Raise InputError if the encoder cannot be built or run, and warn if sampling changes it.

    Args:
        attributes: A scalar example of each optional attribute that its blocks will have.
    """
    name = f"model.name={config.name}"
    call = "layer(x, edge_index)"
    if config.needs_attributes:
        given = ", ".join(attributes) or "no attributes"
        call = f"layer(x, edge_index, block). This graph gives {given}"
    if cls.forward is not Encoder.forward:
        raise InputError(f"{name} overrides forward, which evaluation skips. Put it in the layer.")
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            encoder = cls(config, torch.ones(in_dim)).eval()
            if any(map(torch.nn.parameter.is_lazy, encoder.parameters())):
                raise TypeError("lazy layers are not supported, so pass in_dim to them")
            layers = [layer for layer in encoder.layers if isinstance(layer, ModuleLayer)]
            if layers and not config.aggregates:
                raise TypeError("aggregates = False is only for built-in layers")
            one_hop = all([_is_one_hop(it, config.dim, attributes) for it in layers])  # noqa: C419
    except Exception as error:  # the user's code may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(
            f"{name} failed on a test graph: {type(error).__name__}: {str(error).rstrip('.')} "
            f"({frame.filename}, line {frame.lineno}). It needs no __init__, and its build_layer "
            f"must return a module that is called as {call}."
        ) from error
    if not list(encoder.parameters()):
        raise InputError(f"{name} has no parameters to train.")
    if not one_hop:
        log.warning(
            f"{name}: a layer's result for a node depends on more than its incoming edges, as "
            "with GCNConv's degrees. Its embeddings will vary with the batch and the workers."
        )


def _is_one_hop(layer: ModuleLayer, out_dim: int, attributes: Mapping[str, Tensor]) -> bool:
    """Tell whether two nodes get the same rows from their own block as from the whole graph."""
    x = torch.randn(6, layer.width)

    def run(rows: int, edges: int) -> Tensor:
        block = Block.of(EDGES[:, :edges], rows)
        filled = {
            name: it.repeat(rows if name == "node_type" else edges)
            for name, it in attributes.items()
        }
        return layer.every_row(x[:rows], block._replace(**filled))

    whole = run(6, 10)
    if (shape := getattr(whole, "shape", type(whole).__name__)) != (6, out_dim):
        raise TypeError(f"a layer must return a [6, {out_dim}] tensor for 6 nodes, not {shape}")
    return torch.allclose(run(4, 4)[:2], whole[:2], atol=1e-4)
