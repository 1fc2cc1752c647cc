"""The workers' side of `train.init_from`: a new model takes another run's best weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from hgnn_dist.distributed.progress import Report
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding, tables_of
from hgnn_dist.kernels import flat
from hgnn_dist.runs.checkpoint import best_weights
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sampling.sampler import NO_BLOCK, own_blocks
from hgnn_dist.store import fields
from hgnn_dist.store.node_ids import name_hashes
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.store import Store
from hgnn_dist.store.view import GraphView
from hgnn_dist.tasks.task import Context
from hgnn_dist.training.checkpointer import Checkpointer
from hgnn_dist.training.named_rows import copy_weights

ROUNDS = 3  # a new node so many edges from a known one still starts near it


def warm_start(context: Context, model: nn.Module, run: RunFolder, report: Report) -> None:
    """Load what fits of `run`: all of a run of the same task, and else its encoder.

    Every worker must call this. The optimiser starts afresh.
    """
    graph, was, task = context.graph, run.data_info(), context.config.task
    old_store = graph.store.path if was.fingerprint == context.info.fingerprint else Path(was.store)
    tables: list[Any] = [_RowsByName(table, graph, old_store) for table in tables_of(model)]
    warn = report if graph.group.rank == 0 else lambda message: None
    saved = Checkpointer(run, graph.group, tables).restore(warn)
    assert saved is not None
    same_task = run.recorded("config")["task"] == task
    # These were fitted to the old run's outputs and classes, and are fitted again.
    fitted = "reranker.", "decision.", "mix."
    old = {
        key: it
        for key, it in best_weights(run, saved).items()
        if key.startswith("encoder.") or (same_task and not key.startswith(fitted))
    }
    copy_weights(task, model.state_dict(), context.info, old, was)
    for table in tables:
        table.place_new_nodes()


class _RowsByName:
    """Takes the place of a table in a `Checkpointer`, and gives it the rows of the nodes it has."""

    def __init__(self, table: ShardedEmbedding, graph: GraphView, old_store: Path) -> None:
        self._table, self._graph, self._old_store = table, graph, old_store
        self._order = np.argsort(table.names)
        self._sorted, self._found = table.names[self._order], np.zeros(len(table.names), bool)

    def load_shard(self, shard: dict[str, Any] | None) -> None:
        names, points, channel = np.empty(0, np.int64), self._table.points, self._graph.channel
        rows = points[:0].numpy()
        if shard:
            names, rows = self._names_in(shard), shard[self._table.prefix + "best"].numpy()
        size = chunk_rows(points.shape[1] * channel.size)
        chunks = (slice(at, at + size) for at in range(0, len(names), size))
        for chunk in channel.in_lockstep(chunks, slice(0)):
            offered, values = channel.all_gather(names[chunk]), channel.all_gather(rows[chunk])
            at = np.searchsorted(self._sorted, offered)
            mine = np.flatnonzero(at < len(self._sorted))
            mine = mine[self._sorted[at[mine]] == offered[mine]]
            points[self._order[at[mine]]] = torch.from_numpy(values[mine])
            self._found[self._order[at[mine]]] = True

    def _names_in(self, shard: dict[str, Any]) -> np.ndarray:
        if "names" in shard:
            return np.asarray(shard["names"].numpy())
        store = Store(self._old_store)  # the first release saved only keys
        nodes = store.array(fields.BY_KEY)[shard["keys"].numpy()]
        return np.asarray(name_hashes(store, store.all_parts())[nodes])

    def place_new_nodes(self) -> None:
        """Move each new node's first point by the mean of its known neighbours' points."""
        graph, dim = self._graph, self._table.points.shape[1]
        placed = torch.from_numpy(self._found.copy())
        tangents = torch.cat(
            [torch.empty(0, dim), *(it.cpu() for it in self._table.local_chunks(1 << 16))]
        )
        for _ in range(ROUNDS):
            if all(graph.group.all_gather_object(bool(placed.all()))):
                break
            rows = torch.cat([tangents, torch.ones(len(placed), 1)], dim=1) * placed[:, None]
            table, sums = RowTable([rows], dim + 1, graph.bounds, graph.channel), [rows[:0]]
            own = own_blocks(graph, graph.messages, table.chunk_rows)
            for nodes, block in graph.channel.in_lockstep(own, NO_BLOCK):
                ones = torch.ones(block.num_dst)
                weights = 0 * ones, ones, torch.ones(len(nodes))
                sums.append(flat.weighted_sum(table.take(nodes), block, *weights, "auto"))
            totals, counts = torch.cat(sums).split([dim, 1], dim=1)
            reached = ~placed & (counts[:, 0] > 0)
            tangents[reached] += totals[reached] / counts[reached]
            placed |= reached
        new = torch.from_numpy(~self._found)
        self._table.start_at(tangents[new], new)
