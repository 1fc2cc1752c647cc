"""Spending the time of one estimate: pilot rounds choose an order, and the others are counted."""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import count

import numpy as np

from hgnn_dist.matching.estimate import guide
from hgnn_dist.matching.estimate.order import Order, T
from hgnn_dist.matching.estimate.sampler import Round, Sampler
from hgnn_dist.matching.exact.rules import ADJACENT, Rules
from hgnn_dist.matching.exact.space import Space

WORK_PER_SECOND = 3e8  # a first guess, which the rounds correct
MAX_ORDERS, PILOT_ROUNDS = 6, 4
SEED = 0


class Survey:
    """Samples one candidate space until the time is up. Its attributes are valid at any pause.

    Args:
        left: Returns the seconds that remain.
        members: [C] the member graph of each node, if a mapping must lie within one.

    Attributes:
        bound: A proven upper bound on the number of mappings.
        example: [n] the target nodes of a mapping, once one has been sampled.
    """

    def __init__(
        self, space: Space, rules: Rules, left: Callable[[], float], members: np.ndarray | None
    ) -> None:
        self._space, self._rules, self._left, self._members = space, rules, left, members
        self._rng, self._pace = np.random.default_rng(SEED + int(T[19])), WORK_PER_SECOND
        self._pilot: list[Round] = []
        self._rounds: list[Round] = []
        self.bound = math.prod(space.sizes.tolist())
        self.example: np.ndarray | None = None

    @property
    def log_counts(self) -> list[float]:
        """The rounds' estimates. The pilot that won is too high on average, so it is a last resort."""
        enough = len(self._rounds) > 2 and any(it.example is not None for it in self._rounds)
        return [it.log_count for it in ([] if enough else self._pilot) + self._rounds]

    def run(self, threads: int) -> Iterator[None]:
        """Sample, yielding every few ms. It never ends: the caller watches the time."""
        sampler = yield from self._choose()
        seconds = self._left() / T[5]
        if threads == 1:
            yield from self._repeat(sampler, seconds, self._rng)
        samplers = [sampler, *(sampler.fork() for _ in range(threads - 1))]
        seeds = np.random.SeedSequence(SEED).spawn(threads)
        runs = [
            self._repeat(it, seconds, np.random.default_rng(seed))
            for it, seed in zip(samplers, seeds, strict=True)
        ]
        with ThreadPoolExecutor(threads, "estimate") as pool:
            running = {pool.submit(next, run): run for run in runs}
            while True:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    run = running.pop(future)
                    running[pool.submit(next, run)] = run

    def _choose(self) -> Generator[None, None, Sampler]:
        """Try orders for a share of the time, or for longer while none has led to a mapping."""
        space, total, best = self._space, self._left(), None
        adjacent = self._rules.pairs[:, ADJACENT].copy().members()[:, : len(space.sizes)]
        appeal = (adjacent.sum(1) ** 2 / space.sizes).argsort().argsort() / len(adjacent)
        for tried in count(1):
            order = Order.of(adjacent, appeal, self._rng)
            yield
            work = total * self._pace / 16
            built = yield from guide.build(space, self._rules, order, work)
            self.bound = min(self.bound, math.prod(built.choices.tolist()))
            sampler, rounds = Sampler(space, self._rules, built, self._members), []
            for _ in range(PILOT_ROUNDS):
                rounds.append((yield from self._round(sampler, total / T[17], self._rng)))
                self._pilot = self._pilot or rounds
            if best is None or _merit(rounds) > _merit(self._pilot):
                best, self._pilot = sampler, rounds
            spent = (1 - self._left() / total) * (tried + 1) / tried  # after one more
            if spent > 0.6 or self.example is not None and (spent > T[16] or tried >= MAX_ORDERS):
                break
            appeal = self._rng.random(len(adjacent))
        return best

    def _repeat(self, sampler: Sampler, seconds: float, rng: np.random.Generator) -> Iterator[None]:
        while True:
            self._rounds.append((yield from self._round(sampler, seconds, rng)))

    def _round(
        self, sampler: Sampler, seconds: float, rng: np.random.Generator
    ) -> Generator[None, None, Round]:
        before = self._left()
        outcome = yield from sampler.round(seconds * self._pace, rng)
        if self.example is None:
            self.example = outcome.example
        # A round with few mappings to extend is quick whatever its budget, hence the upper limit.
        speedup = min(max(seconds / max(before - self._left(), 1e-6), 0.5), 2.0)
        self._pace = min(max(self._pace * speedup**0.5, WORK_PER_SECOND / 30), 4 * WORK_PER_SECOND)
        return outcome


def _merit(rounds: list[Round]) -> tuple[int, float]:
    """Rank a pilot. All orders have the same mean, so the steadiest has the highest mean log."""
    logs = [it.log_count for it in rounds if it.example is not None]
    return sum(it.steps for it in rounds), sum(logs)
