"""Finding the moments at which `data.split_by=time` cuts, without holding all the times."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.partitioning.buckets.columns import Column, make_column
from hgnn_dist.partitioning.buckets.entries import Entries
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.marks import held_out_from

PROBES = 1024  # times that a round tries in each range, which it narrows about as many times


class Moments(NamedTuple):
    """Some [M] distinct times in order, and how many edges are `before` each and `up_to` it."""

    times: np.ndarray
    before: np.ndarray
    up_to: np.ndarray


def split_moments(scratch: Scratch, entries: Entries, data: DataConfig) -> np.ndarray:
    """Return what `held_out_from` would for all moments, by giving it those that it could choose.

    These are the first and the last, those at each share, and the two next to any of them.
    """
    count = entries.buckets.total
    times = make_column(scratch, _first_times, count, entries)
    wanted = np.r_[0, np.cumsum(data.edge_split)[:2] * len(times), len(times)].astype(np.int64)
    wanted = wanted.clip(max=len(times) - 1)
    known = Moments(np.empty(0), *np.empty((2, 0), np.int64))
    for widen in (True, True, False):
        while gaps := _gaps(known, wanted):
            found = scratch.run(_probe, count, times, gaps)
            probes = np.unique(np.concatenate([known.times, *found]))
            known = Moments(probes, *np.sum(scratch.run(_ranks, count, times, probes), 0))
        at = known.up_to.searchsorted(wanted, "right")
        if widen:
            wanted = np.r_[wanted, known.before[at] - 1, known.up_to[at]].clip(0, len(times) - 1)
    at = np.unique(at)
    times.files.remove()
    return held_out_from(known.times[at], known.before[at] / len(times), data)


def _gaps(known: Moments, wanted: np.ndarray) -> list[tuple[float, float]]:
    """Return the open ranges of time in which any `wanted` ranks lie that have no known time."""
    at = known.up_to.searchsorted(wanted, "right")
    unknown = np.append(known.before, wanted.max() + 1)[at] > wanted
    ends = np.r_[-np.inf, known.times, np.inf]
    return [(ends[it], ends[it + 1]) for it in np.unique(at[unknown])]


def _first_times(b: int, entries: Entries) -> np.ndarray:
    pairs = entries.pairs(b)
    return np.sort(pairs.least(pairs.rows["time"])[pairs.nodes < pairs.neighbours])


def _own(b: int, times: Column) -> np.ndarray:
    return times[times.bounds[b] : times.bounds[b + 1]]


def _probe(b: int, times: Column, gaps: list[tuple[float, float]]) -> np.ndarray:
    own = _own(b, times)
    inside = [own[own.searchsorted(low, "right") : own.searchsorted(high)] for low, high in gaps]
    probes = max(2, PROBES // times.files.senders)
    return np.concatenate([it[len(it) // probes // 2 :: 1 + len(it) // probes] for it in inside])


def _ranks(b: int, times: Column, probes: np.ndarray) -> np.ndarray:
    own = _own(b, times)
    return np.stack([own.searchsorted(probes), own.searchsorted(probes, "right")])
