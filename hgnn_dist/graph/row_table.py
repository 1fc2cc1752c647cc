"""A row for every node, computed by its owner and readable by all, without holding them all.

Each worker appends its own rows to a file of its own, which the others then map.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.group import Group

CHUNK_VALUES = 1 << 21  # rows x width held at once: 8 MB


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_VALUES // width)


def write_rows(path: Path, chunks: Iterable[np.ndarray], rows: int, width: int) -> None:
    """Write a float32 .npy file a chunk at a time."""
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(chunk.astype("<f4").tobytes())


class RowTable:
    def __init__(
        self, chunks: Iterable[Tensor], width: int, bounds: np.ndarray, group: Group, stem: Path
    ) -> None:
        """Write this worker's rows, wait for the others, and map everyone's."""
        files = [stem.with_suffix(f".{rank}") for rank in range(group.size)]
        # A new file, since the last evaluation's may still be mapped.
        files[group.rank].unlink(missing_ok=True)
        with files[group.rank].open("wb") as file:
            for chunk in chunks:
                file.write(chunk.float().cpu().numpy().tobytes())
        group.barrier()
        self.bounds, self.width = bounds, width
        self.chunk_rows = chunk_rows(width)
        self.shards = [
            np.memmap(file, np.float32, "r", shape=(rows, width))
            if rows
            else np.empty((0, width), np.float32)
            for file, rows in zip(files, np.diff(bounds).tolist(), strict=True)
        ]

    def take(self, nodes: np.ndarray) -> Tensor:
        rows = np.empty((*nodes.shape, self.width), np.float32)
        owners = np.searchsorted(self.bounds, nodes, "right") - 1
        for rank, shard in enumerate(self.shards):
            here = owners == rank
            rows[here] = shard[nodes[here] - self.bounds[rank]]
        return torch.from_numpy(rows)
