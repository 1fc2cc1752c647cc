"""Spending the time of one estimate: short pilot rounds learn, and the others are counted."""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import numpy as np

from hgnn_dist.matching.estimate import guide
from hgnn_dist.matching.estimate.order import Order
from hgnn_dist.matching.estimate.sampler import Round, Sampler
from hgnn_dist.matching.exact.rules import ADJACENT, Rules
from hgnn_dist.matching.exact.space import Space

WORK_PER_SECOND = 3e8  # a first guess, which the rounds correct
ROUNDS = 24  # of each thread
PILOT_ROUNDS, PILOT_SHARE = 8, 0.01  # the share of the time is that of one round
GUIDE_SHARE = 1 / 8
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
        self._rng, self._pace = np.random.default_rng(SEED), WORK_PER_SECOND
        self._pilot: list[Round] = []
        self._rounds: list[Round] = []
        self.bound = math.prod(space.sizes.tolist())
        self.example: np.ndarray | None = None

    @property
    def log_counts(self) -> list[float]:
        """The rounds' estimates. The pilot's are much noisier, so they are a last resort."""
        enough = len(self._rounds) > 2 and any(it.example is not None for it in self._rounds)
        return [it.log_count for it in ([] if enough else self._pilot) + self._rounds]

    def run(self, threads: int) -> Iterator[None]:
        """Sample, yielding every few ms. It never ends: the caller watches the time."""
        sampler = yield from self._prepare()
        seconds = self._left() / ROUNDS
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

    def _prepare(self) -> Generator[None, None, Sampler]:
        """Run a pilot, and others in other orders until one finds a mapping or time is short."""
        space, total = self._space, self._left()
        adjacent = self._rules.pairs.members()[:, ADJACENT, : len(space.sizes)]
        appeal = adjacent.sum(1) ** 2 / space.sizes
        while True:
            order, work = Order.of(adjacent, appeal), total * GUIDE_SHARE * WORK_PER_SECOND
            yield
            built = yield from guide.build(space, self._rules, order, work)
            self.bound = min(self.bound, math.prod(built.choices.tolist()))
            sampler, self._pilot = Sampler(space, self._rules, built, self._members), []
            least = self._left() - 2 * PILOT_ROUNDS * PILOT_SHARE * total
            while len(self._pilot) < PILOT_ROUNDS and self._left() > least:
                outcome = yield from self._round(sampler, total * PILOT_SHARE, self._rng)
                self._pilot.append(outcome)
            if self.example is not None or self._left() < 0.6 * total:
                return sampler
            appeal = self._rng.random(len(adjacent))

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
