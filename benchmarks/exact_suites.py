"""Exact search on the Yeast, Human and WordNet suites, beside the matcher of Sun and Luo's study.

    python benchmarks/exact_suites.py FOLDER --peer PATH/SubgraphMatching.out

Both list the first 100,000 mappings of each query on one thread, for at most a second. A query that
is cut short counts as unsolved, and as a second. Times are CPU time, without reading the target.
The peer's setting for a suite is its fastest on a sample of that suite's own queries.
With `--counts SECONDS`, the full counts are compared with the published ones instead.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import suites
from report import at_most, table
from suites import Suite
from suites_peer import SETTINGS, Peer, Timing

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.search import compile_for
from hgnn_dist.matching.query.matcher import Matcher, Options

LIMIT, CAP, SAMPLED = 100_000, 1.0, 12
PATIENCE = 5  # times the cap in wall time, so that a busy machine cuts no query short


def check(target: LabelledGraph, query: LabelledGraph, rows: np.ndarray) -> None:
    """Stop unless each row maps the query's edges and labels to the target's, on distinct nodes."""
    indptr, indices = query.arrays[:2]
    edges = np.c_[np.arange(query.num_nodes).repeat(np.diff(indptr)), indices]
    labels = np.array(target.classes)[target.arrays.labels[rows]]
    if not (
        Adjacency(*target.arrays[:2]).contains(rows[:, edges].reshape(-1, 2)).all()
        and (labels == np.array(query.classes)[query.arrays.labels]).all()
        and np.diff(np.sort(rows, axis=1)).all()
    ):
        raise SystemExit("a listed mapping is wrong")


def ours(matcher: Matcher, query: LabelledGraph, listing: bool) -> Timing:
    last_rows: list[list[int]] = []
    write = (lambda chunk: last_rows.append(chunk[-1].tolist())) if listing else None
    start = time.process_time()
    answer = matcher.answer("", query, write)
    seconds = time.process_time() - start
    if last_rows:
        check(matcher.target, query, np.array(last_rows))
    solved = seconds < CAP and (answer["complete"] or answer["count"] == LIMIT)
    return Timing(seconds, answer["count"]) if solved else Timing(CAP, None)


def beside_peer(suite: Suite, peer: Peer) -> tuple[list[list], float]:
    """Return a row for each way of searching, and our listing's share of the peer's time."""
    sample = list(suite.queries)[::SAMPLED]
    best = min(SETTINGS, key=lambda it: sum(peer.time(q, it, LIMIT, CAP).seconds for q in sample))
    matcher = Matcher(suite.target, Options(limit=LIMIT, timeout=PATIENCE * CAP))
    # Not in turns: after starting a program, this process pays a page fault for all that it writes.
    theirs = [peer.time(name, best, LIMIT, CAP) for name in suite.queries]
    results = []
    for (name, query), timing in zip(suite.queries.items(), theirs, strict=True):
        timings = [timing, *(ours(matcher, query, listing) for listing in (True, False))]
        if len({timing.count for timing in timings} - {None}) > 1:
            raise SystemExit(f"{suite.name}, {name}: the counts differ: {timings}")
        results.append(timings)
    rows, totals = [], []
    ways = f"Peer, {best}", "Ours, listing", "Ours, counting"
    for way, timings in zip(ways, zip(*results, strict=True), strict=True):
        seconds, counts = zip(*timings, strict=True)
        totals.append(sum(seconds))
        times = (
            f"{totals[-1]:.2f}",
            f"{1000 * statistics.median(seconds):.1f}",
            f"{1000 * max(seconds):.0f}",
        )
        share = f"{totals[-1] / totals[0]:.2f}"
        rows.append([suite.name, len(counts), way, *times, counts.count(None), share])
    return rows, totals[1] / totals[0]


def against_published(suite: Suite, seconds: float) -> list:
    matcher = Matcher(suite.target, Options(timeout=seconds))
    answers = {name: matcher.answer(name, query) for name, query in suite.queries.items()}
    finished = {name: it["count"] for name, it in answers.items() if it["complete"]}
    published = finished.keys() & suite.counts.keys()
    wrong = [name for name in published if finished[name] != suite.counts[name]]
    wrong += [name for name, it in answers.items() if it["count"] > suite.counts.get(name, np.inf)]
    largest = f"{max(finished.values()):.2g}"
    return [suite.name, len(answers), len(finished), len(published), sorted({*wrong}) or 0, largest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds a folder for each suite")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--peer", type=Path, help="the peer's program, built with failing sets")
    task.add_argument("--counts", type=float, metavar="SECONDS", help="the time for each count")
    parser.add_argument("--suites", nargs="+", default=suites.NAMES)
    parser.add_argument("--every", type=int, default=1, help="take one query in so many")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    compile_for(1)
    for name in arguments.suites:
        with tempfile.TemporaryDirectory() as scratch:
            suite = suites.load(arguments.folder / name, Path(scratch), arguments.every)
            if arguments.counts:
                columns = "Finished", "With a published count", "Wrong", "Largest"
                table(["Suite", "Queries", *columns], [against_published(suite, arguments.counts)])
                continue
            rows, share = beside_peer(suite, Peer(arguments.peer, suite, Path(scratch)))
        columns = "Total (s)", "Median (ms)", "Slowest (ms)", "Unsolved", "Share of the peer's time"
        table(["Suite", "Queries", "Search", *columns], rows)
        at_most(f"{name}, our listing's share of the peer's time", share, 0.5)


if __name__ == "__main__":
    main()
