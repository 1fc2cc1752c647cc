"""What a worker has found of one query, and the answer that the workers' findings add up to."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hgnn_dist.matching.query.matcher import Answer, Options
from hgnn_dist.matching.query.places import is_predicted, merged

INTERVAL = ("estimate", "low", "high")


@dataclass
class Tally:
    """One worker's findings, over the pieces that it has searched.

    Attributes:
        count: The number of mappings found.
        covered: Whether every piece has been searched, if only in part.
        exact: Whether each of those searches was complete.
        example: The first mapping, as in an answer.
        graphs: By its number, each member graph that holds a mapping: its name, and how many
            mappings came before its first. That is only recorded under a limit, and otherwise 0.
        counts: With `--by-graph`, the number of mappings in each member graph, by its name.
        intervals: With `--estimate`, each piece's estimate, low and high.
        places: With a model, its fields of each piece's answer.
        largest: The largest share of the target that a piece was.
    """

    count: int = 0
    covered: bool = False
    exact: bool = True
    example: dict[str, list] | None = None
    graphs: dict[int, tuple[Any, int]] = field(default_factory=dict)
    counts: Counter = field(default_factory=Counter)
    intervals: list[list[float]] = field(default_factory=list)
    places: list[Answer] = field(default_factory=list)
    largest: float = 0.0


def merge(
    tallies: Sequence[Tally], options: Options, symmetries: int
) -> tuple[Answer, list[Any], dict[int, int]]:
    """Add up the tallies of all ranks.

    Args:
        symmetries: How many of the counted mappings make one subgraph, or 1 to count them all.

    Returns:
        The answer's fields on the count and the example, the names of the member graphs in the
        source's order, and by rank, how many of its mappings are within the limit.
    """
    kept, graphs, left = dict[int, int](), dict[int, Any](), options.limit
    for rank in sorted(range(len(tallies)), key=lambda it: min(tallies[it].graphs, default=0)):
        if rows := min(tallies[rank].count, left):
            kept[rank] = int(rows)
            graphs |= {at: name for at, (name, row) in tallies[rank].graphs.items() if row < rows}
            if left < math.inf:  # a count may be too large to subtract from a float
                left -= rows
    total, covered = sum(it.count for it in tallies), all(it.covered for it in tallies)
    complete = covered and all(it.exact for it in tallies) and total <= options.limit
    count = -(-sum(kept.values()) // symmetries)
    found, basis = (count > 0, "proven") if count or complete else (None, "undecided")
    parts = [part for it in tallies for part in it.places]
    places = merged(parts, options.top) if parts else {}
    if found is None and options.approximate:
        found, basis = is_predicted(places), "predicted"
    answer: Answer = {"found": found, "basis": basis, "count": count, "complete": complete}
    if options.estimate and complete:
        answer |= dict.fromkeys(INTERVAL, count)
    elif options.estimate and covered:
        answer |= _interval([it for each in tallies for it in each.intervals], symmetries, count)
    if kept:
        answer["example"] = tallies[next(iter(kept))].example
    return answer | places, [graphs[at] for at in sorted(graphs)], kept


def _interval(intervals: Sequence[Sequence[float]], symmetries: int, count: int) -> Answer:
    """Add independent estimates, whose errors add in quadrature. `count` is a certain minimum."""
    # As decimals, since the squares would overflow floats.
    rows = [[Decimal(it) / symmetries for it in row] for row in intervals]
    total = sum(row[0] for row in rows)
    below, above = (Decimal(sum((it[end] - it[0]) ** 2 for it in rows)).sqrt() for end in (1, 2))
    numbers = [max(round(it), count) for it in (total, total - below, total + above)]
    return dict(zip(INTERVAL, numbers, strict=True))
