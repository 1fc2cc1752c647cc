"""The index of a target: a model's embedding of each of its nodes, stored on disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.distributed.group import Group, MessageCallback
from hgnn_dist.errors import InputError
from hgnn_dist.graph.npy_file import NpyFile
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.io.formats import INDEX
from hgnn_dist.io.holds import hold
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.models.monotone import MonotoneEncoder
from hgnn_dist.matching.pairs.cycles import count_cycles
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph
from hgnn_dist.matching.query.model import MatchingModel, OrderEmbedder
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sampling.sampler import NO_BLOCK, cover_with_blocks
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.store import Store

MANIFEST, EMBEDDINGS = "index.json", "embeddings.npy"


class Index(NamedTuple):
    model: MatchingModel
    embeddings: np.ndarray  # [N, D] float32, in the source's order
    threshold: float  # the largest violation that the model accepts as a match


def identity(target: str, model: MatchingModel, directed: bool) -> dict[str, Any]:
    """Return all that an index depends on, and is reused for. `target` is a fingerprint."""
    return {"target": target, "model": model.fingerprint, "directed": directed}


def open_index(folder: Path, expected: dict[str, Any]) -> np.ndarray:
    """Memory-map the [N, D] float32 embeddings, which are in the source's order.

    Raises:
        InputError: If the index is damaged, or its `identity` is not the one expected.
    """
    recorded, file = INDEX.read_json(folder / MANIFEST), folder / EMBEDDINGS
    for field, what in (("target", "target"), ("model", "model"), ("directed", "direction")):
        if recorded.get(field) != expected[field]:
            raise InputError(
                f"the index {folder} was built for another {what}. Remove it, or choose another."
            )
    try:
        hold(folder / MANIFEST, mapped := np.load(file, mmap_mode="r"))
        return np.asarray(mapped)
    except (OSError, ValueError, EOFError):
        raise InputError(f"{file} is missing or damaged. Remove the index.") from None


def write_index(
    store_path: Path,
    run: RunFolder,
    built_from: dict[str, Any],
    folder: Path,
    group: Group,
    report: MessageCallback,
) -> None:
    """Build the index in `folder`. Every rank calls this to embed its nodes, and rank 0 writes.

    Args:
        built_from: The index's `identity`.
    """
    store, model = Store(store_path), MatchingModel(run)
    table = embed_nodes(store, model, built_from["directed"], group)
    file = NpyFile(folder / EMBEDDINGS, np.float32, table.width) if group.rank == 0 else None
    order = np.argsort(store.source_rows())
    for nodes in np.array_split(order, 1 + len(order) // table.chunk_rows):
        if file:
            file.append(table.take(nodes).numpy())
        else:
            table.take(nodes[:0])  # `take` is a collective
    if file:
        INDEX.write_json(folder / MANIFEST, built_from)


def embed_nodes(store: Store, model: OrderEmbedder, directed: bool, group: Group) -> RowTable:
    """Embed every node of a target. Every rank calls this, and embeds its own partitions' nodes.

    Returns:
        The [N, D] embeddings, sharded over the ranks and numbered as in the store.
    """
    encoder, bounds = model.model.to(group.device), store.worker_bounds(group.size)
    if isinstance(encoder, MonotoneEncoder):
        graph = model.vocabulary.encode(LabelledGraph.stored(store, directed, renumber=False))
        return _embed_layerwise(encoder, graph, bounds, group)
    # Which nodes a truncated neighbourhood keeps depends on their order, so use the source's.
    graph = model.vocabulary.encode(LabelledGraph.stored(store, directed))
    chunks = model.embed_balls(graph, store.source_rows()[store.nodes_of(group.rank, group.size)])
    return RowTable(chunks, model.config.model.dim, bounds, group.graph_channel)


def _embed_layerwise(
    encoder: MonotoneEncoder, graph: EncodedGraph, bounds: np.ndarray, group: Group
) -> RowTable:
    """Compute each layer for all nodes before the next. Rank r has those from `bounds[r]` on."""
    device, channel, dim = group.device, group.graph_channel, encoder.dim
    first, last = bounds[group.rank : group.rank + 2].tolist()
    labels, relations = torch.from_numpy(graph.labels), torch.from_numpy(graph.relations)
    neighbours = Ragged(graph.indptr[first : last + 1], graph.indices)

    def input_layer() -> Iterator[Tensor]:
        for start in range(first, last, chunk_rows(dim)):
            stop = min(start + chunk_rows(dim), last)
            cycles = count_cycles(*graph[:2], start, stop, encoder.cycle_lengths, True)
            yield encoder.start(labels[start:stop].to(device), torch.from_numpy(cycles).to(device))

    def layer(depth: int, table: RowTable) -> Iterator[Tensor]:
        blocks = cover_with_blocks(neighbours, first, table.chunk_rows)
        for nodes, block in channel.in_lockstep(blocks, NO_BLOCK):
            rows = table.take(nodes).to(device)
            if block.num_dst:
                start, stop = nodes[0], nodes[0] + block.num_dst
                edges = relations[graph.indptr[start] : graph.indptr[stop]].to(device)
                dst_labels = labels[start:stop].to(device)
                yield encoder.layer(depth, rows, block.to(device), edges, dst_labels)

    table = RowTable(input_layer(), dim, bounds, channel)
    for depth in range(encoder.depth):
        table = RowTable(layer(depth, table), table.width + dim, bounds, channel)
    return table
