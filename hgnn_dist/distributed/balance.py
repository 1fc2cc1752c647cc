"""Evening out the workers' shares of a step, since a step takes as long as the largest one."""

from collections.abc import Sequence

import numpy as np

from hgnn_dist.distributed.channel import Channel


def balance(
    channel: Channel, shares: Sequence[Sequence[np.ndarray]], costs: np.ndarray
) -> list[Sequence[np.ndarray]]:
    """Hand the last examples of workers that have more than the mean load to those that have less.

    This is a collective call. It serves several steps at once, and no example changes its step.

    Args:
        shares: For each step, the [N, ...] arrays that describe this worker's N examples.
        costs: [W] the work that one example of each worker takes, in any unit.

    Returns:
        The same arrays for each step: the examples that were kept, and then those received.
    """
    if channel.size == 1:
        return list(shares)
    counts = channel.all_gather(np.array([[len(share[0]) for share in shares]]))
    takers = [_takers(step * costs, costs[channel.rank], channel.rank) for step in counts.T]
    kept = counts[channel.rank] - [len(it) for it in takers]
    every = np.concatenate(takers)
    order, sent = every.argsort(kind="stable"), np.bincount(every, minlength=channel.size)
    steps = np.arange(len(shares)).repeat(counts[channel.rank] - kept)
    steps, received = channel.start(steps[order], sent)()
    columns = []
    for arrays in zip(*shares, strict=True):
        spare = np.concatenate([rows[count:] for rows, count in zip(arrays, kept, strict=True)])
        taken = channel.all_to_all(spare[order], sent, received)
        columns.append(
            [np.concatenate([it[: kept[i]], taken[steps == i]]) for i, it in enumerate(arrays)]
        )
    return list(zip(*columns, strict=True))


def _takers(loads: np.ndarray, cost: float, rank: int) -> np.ndarray:
    """Return the worker that takes each of the examples that `rank` has too many of.

    All surpluses are laid end to end along one line, and so are all deficits. An example goes to
    the worker whose deficit lies under its middle.
    """
    excess = loads - loads.mean()
    middles = excess[:rank].clip(0).sum() + cost * (np.arange(int(excess[rank] / cost)) + 0.5)
    return np.asarray((-excess).clip(0).cumsum().searchsorted(middles, "right"))
