"""Saving and restoring checkpoints. Every worker makes the same calls."""

from collections.abc import Callable
from typing import Any

from hgnn_dist.distributed.group import Group
from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs import checkpoint
from hgnn_dist.runs.checkpoint import DamagedCheckpoint
from hgnn_dist.runs.folder import RunFolder


class Checkpointer:
    """Keeps the newest checkpoint and the intact one before it.

    Rank 0 writes the main file, and each worker writes its shard of the model's `tables`.
    """

    def __init__(self, run: RunFolder, group: Group, tables: list[ShardedEmbedding]) -> None:
        self._run, self._files, self._group, self._tables = run, run.checkpoints, group, tables
        self._is_rank_zero = group.rank == 0
        self._last_intact: int | None = None

    def save(self, content: dict[str, Any], start: int) -> None:
        """Save rank 0's `content`. Older checkpoints are removed only once this one is complete."""
        number = self._files.next_number() if self._is_rank_zero else 0
        if self._tables:
            number = self._group.broadcast_object(number)
            shard = {name: rows for table in self._tables for name, rows in table.shard().items()}
            checkpoint.save(self._files.shard(number, self._group.rank), shard)
            self._group.barrier()
        if self._is_rank_zero:
            self._run.check_current(start)  # again, as the shards may have taken long
            shards = self._group.size if self._tables else 0
            checkpoint.save(self._files.main(number), {**content, "table_shards": shards})
            self._files.keep_only({number, self._last_intact or number})
            self._last_intact = number

    def amend(self, changes: dict[str, Any], start: int) -> None:
        """Replace entries of the newest checkpoint, and leave its training state as it is."""
        if self._is_rank_zero and self._last_intact is not None:
            path = self._files.main(self._last_intact)
            self._run.check_current(start)
            checkpoint.save(path, checkpoint.load(path) | changes)

    def restore(self, warn: Callable[[str], None]) -> dict[str, Any] | None:
        """Load the tables of the newest intact checkpoint, and return its content, if any."""
        return (
            checkpoint.newest_intact(self._numbers, self._load, warn) if self._numbers() else None
        )

    def _numbers(self) -> list[int]:
        return self._group.broadcast_object(self._files.numbers() if self._is_rank_zero else [])

    def _load(self, number: int) -> dict[str, Any]:
        rank, size = self._group.rank, self._group.size
        main = self._files.main(number) if self._is_rank_zero else None
        content = self._group.broadcast_object(self._read(main))
        assert content is not None
        # The shards may have been written by another number of workers, so they are read in rounds.
        for first in range(0, content["table_shards"], size):
            has_one = first + rank < content["table_shards"]
            shard = self._read(self._files.shard(number, first + rank) if has_one else None, True)
            for table in self._tables:
                table.load_shard(shard)
        self._last_intact = number
        return content

    def _read(self, path: StoragePath | None, shard: bool = False) -> dict[str, Any] | None:
        """Load this worker's file, if it has one. All workers raise if any one's is damaged."""
        content, message = None, ""
        try:
            content = checkpoint.load(path, shard) if path else None
        except DamagedCheckpoint as error:
            message = str(error)
        if message := max(self._group.all_gather_object(message)):
            raise DamagedCheckpoint(message)
        return content
