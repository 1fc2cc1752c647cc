"""One search for motifs, in this process or on every worker."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import networkx

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.motifs.arms import Target
from hgnn_dist.matching.motifs.miner import Miner

if TYPE_CHECKING:
    from hgnn_dist.distributed.group import Group


class Findings(NamedTuple):
    """The motifs after a round, as queries, with the fields of `Round` and `Target`."""

    queries: list[networkx.MultiGraph]
    frequencies: list[int]
    proven: bool
    width: int
    seconds: float
    collection: bool


Report = Callable[[Findings | str], None]  # text is a note for the user


class MotifJob(NamedTuple):
    """The options of `hgnn-dist motifs` that the search needs."""

    size: int
    top: int
    timeout: float

    def run(self, graph: LabelledGraph, report: Report, group: "Group | None" = None) -> None:
        """Search the target. Rank 0 reports after each round."""
        target, reports = Target(graph, self.size), not (group and group.rank)
        if reports and (target.blank_nodes or target.blank_edges):
            report(
                f"{target.blank_nodes:,} node(s) and {target.blank_edges:,} edge(s) lack the label "
                "or type that others have, and are in no motif: a query's blank matches anything."
            )
        for motifs, *state in Miner(target, self.size, self.top, group).rounds(self.timeout):
            if reports:
                queries = [it.shape.as_query(target) for it in motifs]
                frequencies = [int(it.low) for it in motifs]
                report(Findings._make((queries, frequencies, *state, target.collection)))

    def work(self, store: Path, directed: bool, group: "Group", report: Report) -> None:
        """Load the target from its store, and take this worker's part in the search."""
        from hgnn_dist.store.store import Store

        self.run(LabelledGraph.stored(Store(store), directed), report, group)
