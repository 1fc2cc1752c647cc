"""Compare the memory of two sharded matching workers with that of one worker.

Each worker is a new process, which first searches a tiny target so that all code is loaded. Its
peak resident memory is then reset, and the growth is measured. The processes are joined by gloo.
"""

import multiprocessing
import re
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import networkx as nx
import numpy as np
import torch
import torch.distributed as dist
from planted import plant
from report import at_most, table

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.distributed.group import Group, Work
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.batch import QueryBatch, Result
from hgnn_dist.matching.query.matcher import Matcher, Options
from hgnn_dist.matching.query.target_store import target_store
from hgnn_dist.matching.shards.batch import ShardedBatch
from hgnn_dist.matching.shards.driver import StoredTarget
from hgnn_dist.matching.shards.plan import plan
from speed.setting import Setting, has_data

WORKERS, BOUND = 2, 0.6
SHAPES = [nx.cycle_graph(3), nx.path_graph(4)]  # of radius 1 and 2
TINY = nx.grid_graph([30, 30])


class Usage(NamedTuple):
    counts: list[int]
    arrays: int  # bytes of the largest target that was searched
    growth: int  # bytes
    seconds: float  # of CPU time


def status(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(warm_up: Work, work: Work, rendezvous: Path, size: int, rank: int) -> Usage:
    if size > 1:
        dist.init_process_group("gloo", f"file://{rendezvous}", world_size=size, rank=rank)
    group, messages = Group(rank, size, torch.device("cpu")), list[Any]()
    warm_up(group, lambda _: None)
    sizes, construct = [0], Matcher.__init__

    def recording(matcher: Matcher, target: LabelledGraph, *others: Any) -> None:
        arrays = *target.arrays, target.ids, target.graphs
        sizes.append(sum(it.nbytes for it in arrays if it is not None))
        construct(matcher, target, *others)

    Path("/proc/self/clear_refs").write_text("5")
    before, start = status("VmRSS"), time.process_time()
    with patch.object(Matcher, "__init__", recording):
        work(group, messages.append)
    counts = [it.answer["count"] for it in messages if isinstance(it, Result)]
    return Usage(counts, max(sizes), status("VmHWM") - before, time.process_time() - start)


def works(target: Any, queries: Sequence[nx.Graph] | None, scratch: Path) -> tuple[Work, Work]:
    """Return the work of one worker and of sharded ones. By default the queries are planted."""
    store = target_store(source_of(target, DataConfig()), WORKERS)[0]
    if not queries:
        whole, rng = LabelledGraph.stored(store, None), np.random.default_rng(0)
        queries = [plant(whole, np.arange(whole.num_nodes), n, rng).graph for n in (4, 5, 6, 8)]
    stored = StoredTarget(source_of(store.path, DataConfig()), None, None, WORKERS)
    reader, options, loaded = stored.reader, Options(), stored.queries(queries)
    alone = QueryBatch(loaded, options, None, None, scratch)
    sharded = ShardedBatch(loaded, options, plan(reader, loaded, options, WORKERS), None, scratch)
    return partial(alone.work, store.path, reader.directed), sharded.work


def compare(setting: Setting, target: Any, queries: Sequence[nx.Graph] | None) -> list[Usage]:
    """Return the usage of one worker, and the larger usage of the sharded ones."""
    scratch, usages = setting.folder(), []
    both = zip(works(TINY, SHAPES, scratch), works(target, queries, scratch), strict=True)
    for size, (warm_up, work) in zip((1, WORKERS), both, strict=True):
        with ProcessPoolExecutor(size, multiprocessing.get_context("spawn")) as pool:
            on_rank = partial(measure, warm_up, work, scratch / "rendezvous", size)
            usages.append(Usage(*map(max, zip(*pool.map(on_rank, range(size)), strict=True))))
    if usages[0].counts != usages[1].counts:
        raise SystemExit(f"one worker counts {usages[0].counts}, and shards {usages[1].counts}")
    return usages


def run(setting: Setting) -> None:
    real = {"DD": None, "ncbi_taxonomy": None, "com-dblp/com-dblp.ungraph.txt.gz": SHAPES}
    cases = {} if setting.quick else {name: it for name, it in real.items() if has_data(name)}
    rows, worst = [], 0.0
    for name, queries in (cases or {"sir": [nx.path_graph(3)]}).items():
        one, two = compare(setting, name, queries)
        pairs = (one.arrays, two.arrays), (one.growth, two.growth)
        cells = [f"{a / 1e6:.1f}, {b / 1e6:.1f} ({b / max(a, 1):.0%})" for a, b in pairs]
        rows.append([name, *cells, f"{one.seconds:.1f}, {two.seconds:.1f}"])
        worst = max(worst, *(b / max(a, 1) for a, b in pairs))
    columns = "Target's arrays (MB)", "Growth of peak memory (MB)", "CPU seconds"
    table(["Target", *(f"{it}: one worker, a shard" for it in columns)], rows)
    if cases:
        at_most("a shard's memory over one worker's", worst, BOUND)
