"""Both ways of exchanging rows, and the balancing of examples, against plain slicing."""

import os
from pathlib import Path

import numpy as np
import pytest

from hgnn_dist.distributed import mailboxes
from hgnn_dist.distributed.balance import balance
from hgnn_dist.distributed.channel import Channel

SHAPES = [((), np.int64), ((3,), np.float32), ((), np.bool_), ((0,), np.int64), ((2, 2), np.int8)]


def exchanged(group, remote):
    """Every rank can work out what every other sends. Two exchanges are under way at once."""
    channel = Channel(group.rank, group.size) if remote else group.graph_channel
    rng, waiting = np.random.default_rng(0), []
    assert channel.remote == remote
    for turn in range(40):
        shape, dtype = SHAPES[turn % len(SHAPES)]
        counts = rng.integers(rng.choice([1, 3, 5000]), size=(group.size, group.size))
        sent = [[rng.integers(2, size=(n, *shape)).astype(dtype) for n in row] for row in counts]
        known = counts[:, group.rank] if turn % 2 else None
        wait = channel.start(np.concatenate(sent[group.rank]), counts[group.rank], known)
        waiting.append((wait, [row[group.rank] for row in sent]))
        while len(waiting) > turn % 3 % 2:
            wait, want = waiting.pop()
            np.testing.assert_array_equal(wait().rows, np.concatenate(want), strict=True)
            assert wait().counts.tolist() == [len(it) for it in want]
    return len(waiting)


@pytest.mark.parametrize("remote", [False, True])
def test_rows_of_any_shape_and_number_arrive(ranks, remote):
    assert ranks(4, exchanged, remote) == [0] * 4


def shared_bytes():
    files = [it for it in Path("/proc/self/fd").iterdir() if "memfd:hgnn" in os.path.realpath(it)]
    return sum({it.stat().st_ino: it.stat().st_blocks * 512 for it in files}.values())


def after_a_long_message(group):
    channel, held = group.graph_channel, []
    for size in (mailboxes.KEPT_BYTES, 1, 1, 9000):
        assert channel.all_gather(np.ones(size, np.uint8)).sum() == 2 * size
        group.barrier()
        held.append(shared_bytes())
        group.barrier()
    return held[0] - held[-1]


def test_the_memory_of_a_long_message_is_given_back(ranks):
    assert min(ranks(2, after_a_long_message)) > 3.5 * mailboxes.KEPT_BYTES


def balanced(group, counts, costs):
    """An example is its step, its first worker and its number, and a target made of those."""
    examples = [
        np.c_[np.full((n, 2), [step, group.rank]), np.arange(n)]
        for step, n in enumerate(counts[:, group.rank])
    ]
    return balance(group.graph_channel, [(it, it @ [0.5, 7, 1]) for it in examples], costs)


@pytest.mark.parametrize("costs", [[1, 1, 1, 1], [1, 3, 0.5, 1.1]])
def test_loads_are_evened_out_by_moving_few_examples_and_losing_none(ranks, costs):
    counts = np.array([[100, 100, 100, 100], [0, 400, 0, 0], [0, 0, 0, 0], [1, 0, 90, 300]])
    costs = np.array(costs, float)
    results = ranks(4, balanced, counts, costs)
    for step, shares in enumerate(zip(*results, strict=True)):
        every = np.concatenate([examples for examples, _ in shares])
        want = [[step, rank, i] for rank in range(4) for i in range(counts[step, rank])]
        assert sorted(every.tolist()) == want
        mean = (counts[step] * costs).mean()
        for rank, (examples, targets) in enumerate(shares):
            assert np.array_equal(targets, examples @ [0.5, 7, 1])
            assert abs(costs[examples[:, 1]].sum() - mean) <= 2 * costs.max()
            assert (examples[:, 1] == rank).sum() >= min(counts[step, rank], mean // costs[rank])
