"""Running the matcher of Sun and Luo's study (RapidsAtHKUST/SubgraphMatching), built elsewhere."""

import os
import re
import signal
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from suites import Suite

from hgnn_dist.matching.exact.labelled import LabelledGraph

# Filter, order and engine. The study recommends the first two. All use failing sets if built so.
SETTINGS = (
    "GQL GQL LFTJ",
    "GQL RI LFTJ",
    "CFL GQL LFTJ",
    "DPiso GQL LFTJ",
    "DPiso RI LFTJ",
    "DPiso DPiso DPiso",
)


class Timing(NamedTuple):
    seconds: float  # of CPU time, at most the cap
    count: int | None  # None if the search was cut short


class Peer:
    """Times the program on one suite. Its start and its reading of the target are not counted."""

    def __init__(self, program: Path, suite: Suite, scratch: Path) -> None:
        self._program, self._suite = program, suite
        self._target, self._query = scratch / "target.graph", scratch / "query.graph"
        self._codes = {name: code for code, name in enumerate(suite.target.classes)}
        self._write(suite.target, self._target)
        self._query.write_text("t 1 0\nv 0 0 0\n")  # the program quits at an unknown filter
        self._loading = statistics.median(self._run("- - -", 1, 60).seconds for _ in range(9))

    def time(self, name: str, setting: str, limit: int, cap: float) -> Timing:
        self._write(self._suite.queries[name], self._query)
        seconds, count = self._run(setting, limit, cap + self._loading)
        return Timing(cap if count is None else min(max(seconds - self._loading, 0), cap), count)

    def _run(self, setting: str, limit: int, cap: float) -> Timing:
        methods = zip(("-filter", "-order", "-engine"), setting.split(), strict=True)
        words = [self._program, "-d", self._target, "-q", self._query, "-num", str(limit)]
        with subprocess.Popen(
            [*words, *(word for pair in methods for word in pair)],
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.setitimer(signal.ITIMER_PROF, cap),
        ) as process:
            found = re.search(r"#Embeddings: (\d+)", process.stdout.read())
            usage = os.wait4(process.pid, 0)[2]
        return Timing(usage.ru_utime + usage.ru_stime, int(found[1]) if found else None)

    def _write(self, graph: LabelledGraph, path: Path) -> None:
        indptr, indices = graph.arrays[:2]
        nodes, degrees = np.arange(graph.num_nodes), np.diff(indptr)
        edges = np.c_[nodes.repeat(degrees), indices]
        with path.open("w") as file:
            file.write(f"t {len(nodes)} {len(edges) // 2}\n")
            labels = graph.encode_labels(self._codes, 0, 0)
            np.savetxt(file, np.c_[nodes, labels, degrees], "v %d %d %d")
            np.savetxt(file, edges[edges[:, 0] < edges[:, 1]], "e %d %d")
