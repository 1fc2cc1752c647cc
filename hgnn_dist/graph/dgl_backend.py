"""All that is asked of DGL: METIS and neighbour sampling, on arrays."""

import contextlib
import ctypes
import importlib
import io
import os
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from hgnn_dist.graph.adjacency import Adjacency


def import_dgl() -> Any:
    """Import DGL without GraphBolt, whose binaries load on no torch after 2.2.1."""
    if "dgl" not in sys.modules:
        # Without a backend named, DGL prints a notice and writes to the home folder.
        os.environ["DGLBACKEND"] = "pytorch"
        sys.modules["dgl.graphbolt"] = types.ModuleType("dgl.graphbolt")
    return importlib.import_module("dgl")


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """View an array, perhaps a read-only mapping, as a tensor that will only be read."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def _view(adjacency: Adjacency) -> Any:
    """A DGL graph over the same memory, so that a host's workers share one copy."""
    arrays = (*map(as_tensor, adjacency), torch.empty(0, dtype=torch.int64))
    return import_dgl().graph(("csc", arrays), num_nodes=adjacency.num_nodes)


def metis(adjacency: Adjacency, parts: int, training: np.ndarray) -> np.ndarray:
    """Each node's partition, with the `training` nodes and the others each spread evenly."""
    if parts == 1:  # METIS would end the process
        return np.zeros(adjacency.num_nodes, np.int64)
    kinds = torch.from_numpy(training.astype(np.int64))
    with _silenced():
        assignment = import_dgl().metis_partition_assignment(_view(adjacency), parts, kinds)
    return np.array(assignment.numpy())


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """METIS and DGL print from C++ as well as from Python."""
    sys.stdout.flush()
    sys.stderr.flush()
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    null = os.open(os.devnull, os.O_WRONLY)
    try:
        for stream in originals:
            os.dup2(null, stream)
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.close(null)
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)


class NeighbourDraw:
    """Uniform draws of neighbours, without replacement."""

    def __init__(self, adjacency: Adjacency) -> None:
        self._dgl = import_dgl()
        self._graph = _view(adjacency).formats("csc")

    def seed(self, seed: int) -> None:
        """Fix the draws that follow. DGL's generators are per thread, so their count matters."""
        self._dgl.seed(seed)

    def __call__(self, nodes: np.ndarray, fanout: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `fanout` edges into each node, as (sources, destinations)."""
        drawn = self._dgl.sampling.sample_neighbors(
            self._graph, torch.from_numpy(nodes), fanout, copy_ndata=False, copy_edata=False
        )
        src, dst = drawn.edges()
        return src.numpy(), dst.numpy()
