"""Build an encoder whose first layer suits the features that it will be given."""

import torch
from torch import Tensor

from hgnn_dist.config import registry
from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.graph.rows import Ragged, Rows
from hgnn_dist.nn.column_bag import WIDE_ABOVE
from hgnn_dist.nn.encoder import Encoder, EncoderConfig
from hgnn_dist.nn.layer import ModuleLayer
from hgnn_dist.store.fields import FEATURES
from hgnn_dist.store.view import GraphView


def first_layer_width(config: ModelConfig, columns: int, reader_version: int) -> int:
    """Return `columns`, or `config.dim` after a `ColumnBag`, which the first release lacked."""
    return config.dim if columns > WIDE_ABOVE and reader_version > 1 else columns


def build_encoder(
    config: EncoderConfig,
    graph: GraphView,
    column_rms: Tensor,
    out_dim: int | None,
    reader_version: int,
) -> Encoder:
    """Build the encoder that `config` names. The arguments are `Encoder`'s and `DataInfo`'s."""
    model, columns = registry.model_class(config.name), len(column_rms)
    if (width := first_layer_width(config, columns, reader_version)) == columns:
        encoder: Encoder = model(config, column_rms, out_dim)
    else:
        encoder = model(config, torch.zeros(width), out_dim)
        encoder.take_wide_rows(column_rms)
    made_dense = isinstance(encoder.layers[0], ModuleLayer) and not encoder.bag
    if columns >= graph.store.manifest.num_features > 0 and not made_dense:
        held = max(_held_by_a_row(part.rows(FEATURES)) for part in graph.local_parts.values())
        encoder.widest = max(held, config.dim, encoder.dim)
    return encoder


def _held_by_a_row(rows: Rows) -> int:
    if isinstance(rows, Ragged):
        return 3 * len(rows.values) // len(rows.indptr)  # an entry is an int64 and a float32
    return int(rows.shape[1])
