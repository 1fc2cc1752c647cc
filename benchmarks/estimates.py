"""The error of `match --estimate`, and how often its interval holds the published count.

    python benchmarks/estimates.py FOLDER

Each query gets one second of CPU time on one thread. A query is "sampled" if the exact search did
not finish in its share of that. With `--sampling-only` all are sampled, for the same time as those,
and a count that is not published is taken from the exact search if that finishes in a second.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import suites
from report import at_least, at_most, table

from hgnn_dist.matching.estimate.estimator import EXACT_SHARE, Estimator, compile_sampling
from hgnn_dist.matching.estimate.interval import Interval
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.search import Searcher, compile_for

SECONDS = 1.0
COLUMNS = "Median error", "95th percentile", "Worst", "Within 2", "Interval holds", "Median width"


class Outcome(NamedTuple):
    name: str
    truth: int
    interval: Interval
    sampled: bool
    seconds: float


def exact_count(searcher: Searcher, pattern: Pattern) -> int | None:
    deadline = time.process_time() + SECONDS
    for progress in searcher.count(pattern):
        if progress.complete:
            return progress.found
        if time.process_time() > deadline:
            break
    return None


def outcomes(suite: suites.Suite, names: list[str], sampling_only: bool) -> Iterator[Outcome]:
    searcher, patterns = Searcher(suite.target), Patterns(suite.target, induced=False)
    for name in names:
        pattern, truth = patterns.of(suite.queries[name]), suite.counts.get(name)
        if truth is None and sampling_only:
            truth = exact_count(searcher, pattern)
        if truth:
            start, seconds = time.process_time(), SECONDS * (1 - sampling_only * EXACT_SHARE)
            estimator = Estimator(searcher.filter, seconds, clock=time.process_time)
            *_, last = estimator.follow(None if sampling_only else searcher.count(pattern), pattern)
            interval = estimator.interval(last.found, last.complete)
            yield Outcome(name, truth, interval, not last.complete, time.process_time() - start)


def figures(results: list[Outcome]) -> list[float]:
    """Return the COLUMNS. Errors and widths are factors."""
    logs = np.array([[math.log(max(n, 1) / it.truth) for n in it.interval] for it in results])
    errors, widths = np.exp(abs(logs[:, 0])), np.exp(logs[:, 2] - logs[:, 1])
    holds = np.mean([it.interval.low <= it.truth <= it.interval.high for it in results])
    return [*np.percentile(errors, [50, 95, 100]), np.mean(errors <= 2), holds, np.median(widths)]


def report(name: str, results: list[Outcome]) -> None:
    groups = {"all": results, "sampled": [it for it in results if it.sampled]}
    found = {kind: figures(group) for kind, group in groups.items() if group}
    rows = [[name, kind, len(groups[kind]), *(f"{x:.3f}" for x in found[kind])] for kind in found]
    table(["Suite", "Queries", "Number", *COLUMNS], rows)
    median, _, _, within, holds, _ = list(found.values())[-1]
    what = f"{name}, {list(found)[-1]} queries"
    at_most(f"{what}, median error", median, 1.1)
    at_least(f"{what}, share within a factor of 2", within, 0.95)
    at_least(f"{what}, share of intervals that hold the count", holds, 0.9)
    at_most(f"{name}, longest time in seconds", max(it.seconds for it in results), SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds a folder for each suite")
    parser.add_argument("--suites", nargs="+", default=["yeast", "wordnet"])
    parser.add_argument("--sampling-only", action="store_true", help="skip the exact search")
    parser.add_argument("--every", type=int, default=1, help="take one query in so many")
    parser.add_argument("--first", type=int, default=0, help="the position of the first to take")
    arguments = parser.parse_args()
    compile_for(1)
    compile_sampling(1)
    for name in arguments.suites:
        with tempfile.TemporaryDirectory() as scratch:
            suite = suites.load(arguments.folder / name, Path(scratch))
        names = list(suite.queries)[arguments.first :: arguments.every]
        report(name, list(outcomes(suite, names, arguments.sampling_only)))


if __name__ == "__main__":
    main()
