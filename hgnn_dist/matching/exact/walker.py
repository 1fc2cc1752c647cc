"""One thread's search in a candidate space."""

import copy
import math
from typing import TypeVar

import numpy as np

from hgnn_dist.matching.exact import backtrack, parts, wide
from hgnn_dist.matching.exact.backtrack import CHOOSE, DONE, EXPAND, Stack
from hgnn_dist.matching.exact.domains import FREE, WORK, Domains
from hgnn_dist.matching.exact.filtering import Plan
from hgnn_dist.matching.exact.listing import HELD, Loops
from hgnn_dist.matching.exact.memory import Memory
from hgnn_dist.matching.exact.space import Space

FIRST_WEIGHT = 20.0  # of each query node, in failures
CHUNK_VALUES = 1 << 18
FIRST_ROWS, GROWTH, WORK_PER_ROW = 256, 16, 200  # of the tables, which grow with the work done

Arrays = TypeVar("Arrays", Domains, Stack, Loops)


class Walker:
    """Runs the compiled search a slice at a time.

    Args:
        mode: LIST, TALLY or COUNT.
        ranked: The first root's values in the order to try them, or None to choose freely.

    Attributes:
        mode: The mode since the last restart.
        size: The number of nodes in the space.
        work: The steps done since it was made.
    """

    def __init__(self, plan: Plan, space: Space, mode: int, ranked: np.ndarray | None) -> None:
        self._plan, self._space, self.work, n = plan, space, 0, len(space.sizes)
        self._width = wide.length_for(math.prod(space.sizes.tolist()).bit_length())
        self.size = len(space.nodes)
        self._rows, self._loops = FIRST_ROWS, Loops.of(n)
        self._memory = Memory.of(
            self._rows, self._width, space.fits.dtype, np.full(n, FIRST_WEIGHT)
        )
        self._out = np.empty((CHUNK_VALUES // n, n), np.int32)
        self.restart(mode, ranked)

    def restart(self, mode: int, ranked: np.ndarray | None = None) -> None:
        """Start again with all that has been learnt, which may lead to other roots."""
        plan, space, self.mode = self._plan, self._space, mode
        roots = np.array(plan.roots)
        if ranked is None:
            parts.choose_roots(plan.rules, space.sizes, self._memory.weights, plan.parts, roots)
        self._domains = Domains.at(space, roots)
        if ranked is not None:
            values = self._domains.pool[: space.sizes[roots[0]]]
            by_number = ranked.argsort()
            places = np.searchsorted(ranked, space.nodes["number"][values], sorter=by_number)
            values[:] = values[by_number[places].argsort()]
        self._stack = Stack.of(mode, len(space.sizes), self._width, space.fits.dtype)

    @property
    def done(self) -> bool:
        return bool(self._stack.status["step"][0] == DONE)

    @property
    def has_found(self) -> bool:
        """Whether it has written a mapping since the last restart."""
        return bool(self._stack.status["written"][0])

    def advance(self, work: int) -> np.ndarray:
        """Search for about so many steps. Return [k, n] mappings, valid until the next call."""
        if self.work > self._rows * WORK_PER_ROW:
            self._grow()
        before = int(self._domains.counts[WORK])
        state = self._domains, self._stack, self._memory, self._loops
        written = backtrack.advance(self._space, self._plan.rules, *state, self._out, work)
        self.work += int(self._domains.counts[WORK]) - before
        return self._out[:written]

    def count(self) -> int:
        """Return how many mappings are certain so far, unless the mode is LIST."""
        count = np.empty(self._width, np.int64)
        backtrack.lower_bound(self._stack, count)
        return wide.as_int(count)

    def fork(self, idle: "Walker | None") -> "Walker | None":
        """Give away half of the untried values of the lowest frame that has some, if any has.

        Args:
            idle: A walker of the same search that is done, whose tables the new one takes over.
        """
        frames = self._stack.frames[: self._stack.status["depth"][0] + 1]
        if self.done or not len(untried := np.flatnonzero(frames["cursor"] < frames["stop"])):
            return None
        depth, other = untried[0], idle or self._twin()
        frames["fruitful"][: depth + 1] = frames["shared"][: depth + 1] = True
        other._domains, other._stack = _copied(self._domains), _copied(self._stack)
        other._domains.owner[other._domains.owner == HELD] = FREE
        # The copy has counted nothing and has no values left, so it unwinds to the shared frame.
        stack = other._stack
        stack.totals[:, 0] = stack.products[len(frames) - 1, 0] = 0
        if stack.status["step"][0] != CHOOSE:
            stack.status["step"] = EXPAND
        stack.frames["fruitful"] = stack.frames["shared"] = True
        stack.frames["cursor"] = stack.frames["stop"]
        middle = (frames["cursor"][depth] + frames["stop"][depth]) // 2
        frames["stop"][depth] = stack.frames["cursor"][depth] = middle
        return other

    def _twin(self) -> "Walker":
        other = copy.copy(self)
        other._loops, other._out = _copied(self._loops), np.empty_like(self._out)
        other._rows, other.work, weights = FIRST_ROWS, 0, self._memory.weights.copy()
        other._memory = Memory.of(FIRST_ROWS, self._width, self._space.fits.dtype, weights)
        return other

    def _grow(self) -> None:
        self._rows *= GROWTH
        larger = Memory.of(self._rows, self._width, self._space.fits.dtype, self._memory.weights)
        if (
            larger.counts.size + larger.images.size
            > self._memory.counts.size + self._memory.images.size
        ):
            self._memory = larger


def _copied(arrays: Arrays) -> Arrays:
    return type(arrays)(*map(copy.copy, arrays))  # type: ignore[arg-type]
