"""What the slices of one exact search add up to."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.members.collection import Collection

Write = Callable[[np.ndarray], None]  # takes [mappings, query nodes] target nodes


class Findings:
    """Takes a search's mappings up to a limit, and passes them to `write`.

    Args:
        members: The target's member graphs, if it names any.
        by_member: Count the mappings in each, which takes no pass over all members.

    Attributes:
        example: The first mapping.
        counts: With `by_member`, the number of mappings that each member has been given.
    """

    def __init__(
        self, limit: float, write: Write | None, members: Collection | None, by_member: bool
    ) -> None:
        self._limit, self._write, self._members = limit, write, members
        self.count, self.complete, self.example = 0, True, list[int]()
        self.counts: dict[int, int] = Counter() if members else {}
        self._holds = np.zeros(len(members.names), bool) if members and not by_member else None

    def add(self, progress: Progress) -> bool:
        """Take a slice. Return whether the limit ends the search."""
        mappings, found, complete = progress
        # Tested before counting, so one more slice is fetched: the search may have none left.
        at_limit = self.count >= self._limit
        kept = mappings[: int(min(self._limit, self.count + len(mappings))) - self.count]
        if len(kept):
            self.example = self.example or kept[0].tolist()
            if self._members:
                self._note(self._members.of_node[kept[:, 0]])
            if self._write:
                self._write(kept)
        self.count = int(min(found, self._limit))
        self.complete = complete and self.count == found
        return self.count < found or at_limit

    def _note(self, members: np.ndarray) -> None:
        if self._holds is not None:
            self._holds[members] = True
            return
        numbers, counts = np.unique(members, return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            self.counts[number] += count

    def graphs(self, counts: dict[int, int] | None) -> dict[str, Any]:
        """Return the answer's field `graphs`, and `counts` if each member's is given."""
        if not self._members:
            return {}
        held = sorted(self.counts) if self._holds is None else self._holds
        fields = {"graphs": self._members.names[held].tolist()}
        return fields if counts is None else fields | {"counts": [counts[it] for it in held]}
