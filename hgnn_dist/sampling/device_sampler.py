"""Neighbour sampling in torch, for a GPU, where DGL's wheel cannot sample."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.block import Block
from hgnn_dist.sampling.resident import ResidentLists, concatenate_on, fits_on_device
from hgnn_dist.sampling.sampler import Sampled, Sampler, SamplerInput, sample
from hgnn_dist.store.fields import ARCS
from hgnn_dist.store.view import GraphView

# Sampling on the device sorts all the neighbours of each node, so above this the CPU is faster.
MAX_MEAN_DEGREE = 256


def sampler_for(graph: GraphView, backend: str, device: torch.device) -> Sampler:
    """Return the sampler for a value of `sampler.backend`.

    "auto" samples on the device if the graph is sparse and fits there, and otherwise with DGL.
    """
    store = graph.store
    edges = store.manifest.num_edges if graph.block_lists == graph.messages else store.count(ARCS)
    sparse = 2 * edges <= MAX_MEAN_DEGREE * graph.num_nodes
    needed = graph.block_lists, *graph.block_fields.values()
    suits_device = (
        backend == "auto" and sparse and all(fits_on_device(graph, f, device) for f in needed)
    )
    if backend == "torch" or suits_device:
        return DeviceSampler(graph, device)
    return partial(sample, graph)


class DeviceSampler:
    """Samples from the same distribution as `sampler.sample`, and leaves the blocks on the device.

    It synchronises with the device to learn sizes, so run it on another stream than the training
    steps, as `Prefetcher` does. The graph must not be sharded.
    """

    def __init__(self, graph: GraphView, device: torch.device) -> None:
        self._lists = ResidentLists([part.rows(graph.block_lists) for part in graph.parts], device)
        self._attributes = {
            name: (field.per, concatenate_on([part.array(field) for part in graph.parts], device))
            for name, field in graph.block_fields.items()
        }
        self._num_nodes, self._device = graph.num_nodes, device
        self._row_of = torch.full([graph.num_nodes], -1, device=device)  # all -1 between blocks
        self._generator = torch.Generator(device)

    def __call__(
        self,
        batches: Sequence[SamplerInput],
        fanouts: Sequence[int],
        rng: np.random.Generator,
    ) -> list[Sampled]:
        self._generator.manual_seed(int(rng.integers(2**63)))
        return [self._sample(batch, fanouts) for batch in batches]

    def _sample(self, batch: SamplerInput, fanouts: Sequence[int]) -> Sampled:
        nodes, edges = (torch.tensor(array, device=self._device) for array in batch)
        excluded = (edges * self._num_nodes + edges.flip(1)).flatten()
        blocks = []
        for fanout in reversed(fanouts):
            dst, positions = self._draw(nodes, fanout)
            if len(excluded):
                codes = nodes[dst] * self._num_nodes + self._lists.values[positions]
                kept = torch.isin(codes, excluded, invert=True)
                dst, positions = dst[kept], positions[kept]
            indptr = torch.searchsorted(dst, torch.arange(len(nodes) + 1, device=self._device))
            nodes, indices = self._renumber(nodes, self._lists.values[positions])
            attributes = {
                name: values[positions if per == "edge" else nodes]
                for name, (per, values) in self._attributes.items()
            }
            blocks.append(Block(indptr, indices, **attributes))
        return Sampled(nodes.cpu().numpy(), blocks[::-1])

    def _draw(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
        """Return each sampled edge's destination row, and its position in the neighbour lists."""
        indptr, dst, positions = self._lists.entries(nodes)
        if fanout > 0:  # shuffle each list by sorting on random numbers, and keep its beginning
            noise = torch.empty_like(dst).random_(2**31, generator=self._generator)
            order = (dst * 2**31 + noise).argsort(stable=True)
            within_list = torch.arange(len(dst), device=self._device) - indptr[dst]
            kept = (within_list < fanout).nonzero()[:, 0]
            dst, positions = dst[kept], positions[order[kept]]
        return dst, positions

    def _renumber(self, dst: Tensor, src: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distinct nodes, with `dst` first, and the row among them of each of `src`."""
        self._row_of.index_fill_(0, dst, 0)
        nodes = torch.cat([dst, src[self._row_of[src] < 0].unique()])
        self._row_of[nodes] = torch.arange(len(nodes), device=self._device)
        indices = self._row_of[src]
        self._row_of.index_fill_(0, nodes, -1)
        return nodes, indices
