"""Reading and partitioning ten million edges with string ids, with and without attributes."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from report import at_most, say, table

from speed.commands import python
from speed.setting import Setting

EDGES, EDGES_PER_NODE, TYPES, CHUNKS, ROUNDS = 10_000_000, 10, 20, 20, 3
KINDS = {"Plain": ["src", "dst"], "Typed and weighted": ["src", "dst", "label", "weight"]}


def write_edges(path: Path, count: int, columns: list[str]) -> None:
    """Write the same random edges whatever the columns, in chunks to keep this process small."""
    rng = np.random.default_rng(0)

    def names(prefix: str, distinct: int) -> pa.Array:
        numbers = pa.array(rng.integers(distinct, size=count // CHUNKS)).cast(pa.string())
        return pc.binary_join_element_wise(prefix, numbers, "_")

    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        for _ in range(CHUNKS):
            rows = {end: names("node", count // EDGES_PER_NODE) for end in ("src", "dst")}
            rows |= {
                "label": names("relation", TYPES),
                "weight": rng.random(count // CHUNKS).round(4),
            }
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(rows).select(columns), file, options)


def partition(path: Path, setting: Setting) -> tuple[float, float]:
    """Return the seconds and the peak resident GB of `hgnn-dist partition` in a new process."""
    store, start = setting.folder(), time.perf_counter()
    words = ["-m", "hgnn_dist", "partition", str(path), "--parts", "4", "--out", str(store)]
    with python(words, setting.cores[-1:]) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"partitioning {path.name} failed:\n{printed[-2000:]}")
    shutil.rmtree(store)
    return seconds, usage.ru_maxrss * 1024 / 1e9


def run(setting: Setting) -> None:
    count, rounds = (2000, 1) if setting.quick else (EDGES, ROUNDS)
    files = {kind: setting.folder() / "edges.csv" for kind in KINDS}
    for kind, path in files.items():
        write_edges(path, count, KINDS[kind])
    measured = np.median(
        [[partition(it, setting) for it in files.values()] for _ in range(rounds)], 0
    )
    say(f"{count:,} edges into 4 parts. Medians of {rounds} alternating round(s).")
    rows = (
        [kind, f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.1f}", f"{peak:.2f}"]
        for (kind, path), (seconds, peak) in zip(files.items(), measured, strict=True)
    )
    table(["Edges", "CSV (MB)", "Seconds", "Peak memory (GB)"], rows)
    for what, ratio in zip(("time", "memory"), measured[1] / measured[0], strict=True):
        at_most(f"{what} over that of plain edges", ratio, 1.5)
