"""Partitioning by buckets: each process's peak memory, the time, and the cut beside `stream`'s.

    python benchmarks/partitioning.py memory FOLDER [--edges 10000000 100000000] [--workers 2]
    python benchmarks/partitioning.py cuts FOLDER [--graphs tree wordnet ...] [--parts 2 8]

FOLDER takes the Parquet files and the stores, which are removed again. All ids are shuffled.
"""

import argparse
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import hgnn_dist
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.graph import simple_edges
from hgnn_dist.graph.keyed import shuffle
from hgnn_dist.partitioning.buckets import build
from hgnn_dist.partitioning.streaming import stream
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store

ROWS = 1 << 20  # that are generated at a time
DEGREES = {"communities": 10, "power-law": 10, "tree": 1, "deep-tree": 1, "mesh": 2}  # edges a node
REAL = ("wordnet", "com-dblp", "ncbi_taxonomy", "DD", "amazon_cd")
COMMUNITY = 500  # nodes


def edges_of(family, nodes, rows, rng):
    """Return the ends of some rows of a family's table of edges, before ids are shuffled."""
    if family == "tree":  # a random recursive tree
        return rows, (rng.random(len(rows)) * rows).astype(np.int64)
    if family == "deep-tree":
        return rows, (rows - rng.integers(1, 50, len(rows))).clip(min=0)
    if family == "mesh":
        return rows // 2, (rows // 2 + np.where(rows % 2, 1, int(nodes**0.5))) % nodes
    src, hubs = (
        rng.integers(nodes, size=len(rows)),
        (nodes * rng.random(len(rows)) ** 3).astype(int),
    )
    if family == "power-law":
        return src, hubs
    near = (src // COMMUNITY * COMMUNITY + rng.integers(COMMUNITY, size=len(rows))) % nodes
    return src, np.where(rng.random(len(rows)) < 0.8, near, hubs)


def generated(family, count):
    """Yield [R, 2] edges a chunk at a time, as rows of the table of nodes."""
    nodes = count // DEGREES[family]
    for start in range(0, count, ROWS):
        rows, rng = np.arange(start, min(start + ROWS, count)), np.random.default_rng(start)
        yield np.stack([shuffle(it, nodes, 1) for it in edges_of(family, nodes, rows, rng)], 1)


def write_parquet(folder, chunks, nodes, width):
    """Write each table as a folder of files. An id says nothing of its node's row."""
    for name in ("edges", "nodes"):
        (folder / f"{name}.parquet").mkdir(parents=True)
    for i, ends in enumerate(chunks):
        src, dst = ends.T * 0x9E3779B1 % 2**40
        pq.write_table(pa.table({"src": src, "dst": dst}), folder / f"edges.parquet/{i}.parquet")
    for start in range(0, nodes, ROWS):
        rows, rng = np.arange(start, min(start + ROWS, nodes)), np.random.default_rng(start)
        table = {"id": rows * 0x9E3779B1 % 2**40, "label": rng.integers(10, size=len(rows))}
        if width:
            values = rng.standard_normal(len(rows) * width, np.float32)
            table["features"] = pa.FixedSizeListArray.from_arrays(values, width)
        pq.write_table(pa.table(table), folder / f"nodes.parquet/{start}.parquet")


def beside_stream(path, chunks):
    """Describe a store's cut and balance, and run `stream` on the same lists and training nodes."""
    store = Store(path)
    made, rows = store.manifest, store.source_rows()
    training, part = np.zeros(len(rows), bool), np.empty(len(rows), np.int32)
    training[rows[store.array(fields.NODES["train"])[:, 0]]] = True
    part[rows] = np.arange(made.parts).repeat(np.diff(made.bounds))
    edges, _ = simple_edges(*np.concatenate(list(chunks)).T, len(rows))
    theirs = stream(Adjacency.of(edges, len(rows)), made.parts, training)
    cuts = [np.count_nonzero(it[edges[:, 0]] != it[edges[:, 1]]) for it in (part, theirs)]
    assert (len(edges), cuts[0]) == (made.num_edges, made.cut_edges)
    sizes = [np.bincount(part[it], minlength=made.parts) for it in (training, ~training)]
    uneven = max(abs(it / it.mean() - 1).max() for it in sizes)
    return (
        f"{len(rows):,} nodes, {len(edges):,} edges, {made.parts} parts within {uneven:.1%}: cut "
        f"{cuts[0]:,}, stream {cuts[1]:,}, ratio {cuts[0] / max(cuts[1], 1):.2f}"
    )


def watch(command, folder):
    """Run a command. Returns each process's name, peak bytes and CPU time, and the peak disk."""
    peaks, disk = {}, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    with suppress(psutil.Error, OSError, IndexError):
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        peak = 1024 * int(status.split("VmHWM:")[1].split()[0])
                        name = "driver" if process is driver else process.name().partition(":")[0]
                        peaks[process.pid] = name, peak, sum(process.cpu_times()[:2])
            with suppress(OSError):
                disk = max(disk, sum(it.stat().st_size for it in folder.rglob("*")))
            time.sleep(2)
    if driver.returncode:
        raise SystemExit("partitioning failed")
    return sorted(peaks.values(), key=lambda it: -it[1]), disk


def compile_first(folder):
    """Partition a small graph, or the compiler's memory would count in the first size's."""
    write_parquet(folder / "graph", generated("communities", 20_000), 2_000, 0)
    hgnn_dist.partition(folder / "graph", 2, folder / "store", {"data.partitioner": "buckets"})
    shutil.rmtree(folder)


def memory(arguments):
    compile_first(arguments.folder / "small")
    for count in arguments.edges:
        source, out = arguments.folder / "graph", arguments.folder / "out"
        nodes = count // DEGREES[arguments.family]
        write_parquet(source, generated(arguments.family, count), nodes, arguments.features)
        words = [source, "--parts", arguments.parts, "--out", out / "store"]
        words += [f"cluster.workers={arguments.workers}", "data.partitioner=buckets"]
        began = time.monotonic()
        peaks, disk = watch([sys.executable, "-m", "hgnn_dist", "partition", *map(str, words)], out)
        seconds, size = time.monotonic() - began, sum(it.stat().st_size for it in out.rglob("*"))
        print(
            f"{count:,} rows: {seconds:.0f} s, store {size / 1e9:.1f} GB, disk {disk / 1e9:.1f} GB"
        )
        print(
            "  peak MB:", ", ".join(f"{name} {it / 1e6:.0f}" for name, it, _ in peaks), flush=True
        )
        print(f"  CPU time: {sum(it[2] for it in peaks):.0f} s")
        print(" ", beside_stream(out / "store", generated(arguments.family, count)), flush=True)
        shutil.rmtree(source)
        shutil.rmtree(out)


def cuts(arguments):
    for name in arguments.graphs:
        if name in DEGREES:
            ends = np.concatenate(list(generated(name, arguments.edges)))
            nodes = arguments.edges // DEGREES[name]
        else:
            graph = Source(DataConfig(path=name)).read()
            nodes = graph.num_nodes
            ends = np.random.default_rng(0).permutation(nodes)[graph.edges]
        source, out = arguments.folder / "graph", arguments.folder / "store"
        write_parquet(source, [ends], nodes, 0)
        build.BUCKET = 2 * len(ends) // arguments.buckets  # as many as a far larger graph fills
        for parts in arguments.parts:
            hgnn_dist.partition(source, parts, out, {"data.partitioner": "buckets"})
            print(f"{name}: {beside_stream(out, [ends])}", flush=True)
            shutil.rmtree(out)
        shutil.rmtree(source)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    large, small = commands.add_parser("memory"), commands.add_parser("cuts")
    for command, function in ((large, memory), (small, cuts)):
        command.add_argument("folder", type=Path)
        command.set_defaults(run=function)
    large.add_argument("--edges", type=int, nargs="+", default=[10**7, 10**8])
    large.add_argument("--family", choices=DEGREES, default="communities")
    large.add_argument("--features", type=int, default=16)
    large.add_argument("--parts", type=int, default=8)
    large.add_argument("--workers", type=int, default=2)
    small.add_argument("--graphs", nargs="+", default=[*DEGREES, *REAL])
    small.add_argument("--edges", type=int, default=10**6)
    small.add_argument("--parts", type=int, nargs="+", default=[2, 8])
    small.add_argument("--buckets", type=int, default=8)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
