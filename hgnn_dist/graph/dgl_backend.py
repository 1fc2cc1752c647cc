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
from concurrent.futures import ThreadPoolExecutor
from functools import cache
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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # of its docstrings, on Python 3.12
            importlib.import_module("dgl")
    return sys.modules["dgl"]


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """View an array, perhaps a read-only mapping, as a tensor that will only be read."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def _csc(adjacency: Adjacency) -> tuple[str, tuple[torch.Tensor, ...]]:
    """DGL makes a graph of this over the same memory, so a host's workers share one copy."""
    return "csc", (*map(as_tensor, adjacency), torch.empty(0, dtype=torch.int64))


def metis(adjacency: Adjacency, parts: int, training: np.ndarray) -> np.ndarray:
    """Each node's partition, with the `training` nodes and the others each spread evenly."""
    dgl = import_dgl()
    graph = dgl.graph(_csc(adjacency), num_nodes=adjacency.num_nodes)
    kinds = torch.from_numpy(training.astype(np.int64))
    with _silenced():
        assignment = dgl.metis_partition_assignment(graph, parts, kinds)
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
    """Uniform draws, without replacement, from lists that name nodes below `num_nodes`."""

    def __init__(self, lists: Adjacency, num_nodes: int) -> None:
        self._dgl = import_dgl()
        self._graph = self._dgl.heterograph(
            {("node", "in", "list"): _csc(lists)}, {"node": num_nodes, "list": lists.num_nodes}
        ).formats("csc")

    def __call__(self, rows: np.ndarray, fanout: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `fanout` entries of each of these lists, in their order: (nodes, rows)."""
        return _drawing_thread(os.getpid()).submit(self._draw, rows, fanout, seed).result()

    def _draw(self, rows: np.ndarray, fanout: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        self._dgl.seed(seed)
        # What dgl.sampling.sample_neighbors calls. Its own checks cost four times a small draw.
        sample, convert = self._dgl.sampling.neighbor._CAPI_DGLSampleNeighbors, self._convert
        none, wanted = convert(rows[:0]), convert(rows)
        seeds = [wanted if kind == "list" else none for kind in self._graph.ntypes]
        drawn = sample(
            self._graph._graph, seeds, convert(np.array([fanout])), "in", [none], [], False
        )
        src, dst, _ = drawn.graph.edges(0)
        return src.numpy(), dst.numpy()

    def _convert(self, array: np.ndarray) -> Any:
        return self._dgl.backend.to_dgl_nd(torch.from_numpy(array))


@cache
def _drawing_thread(pid: int) -> ThreadPoolExecutor:
    """The one thread of this process that draws.

    DGL mixes a thread's serial number into the seed, so draws repeat only on the same thread, and
    only if that starts no others.
    """

    def keep_alone() -> None:
        torch.get_num_threads()  # or torch's first call here would set the count again
        import_dgl().utils.set_num_threads(1)  # unlike torch's, for this thread only

    return ThreadPoolExecutor(1, "draws", keep_alone)
