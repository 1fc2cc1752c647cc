"""The candidates that are worth a closer look, and the signals that describe a pair of nodes."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.links.cosines import Cosines, Way
from hgnn_dist.links.network import FIRST, FOLDS, Pairs
from hgnn_dist.links.questions import Queries, query_hashes
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.selection import Selector
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.links.signals.rules import QUERIES_PER_CHUNK, Rules
from hgnn_dist.links.signals.spaces import KINDS
from hgnn_dist.links.signals.sparse import grouped
from hgnn_dist.links.signals.walks import Walk
from hgnn_dist.store import fields

BY_MODEL, BY_WALKS, BY_RULES, BY_COSINE = 40, 48, 32, 24
WALK, TWO_SIDED_WALK = Walk(1, 0.5, 0.75), Walk(0, 1, 0.5, 0.4)
COSINES: tuple[Way, ...] = ((KINDS, "own"), (("own",), "around"), (KINDS, "around"))
WIDEST = 4096  # wider features are sparse in practice, and a row then holds fewer numbers
PAIRS_PER_CHUNK = 16_384


class Shortlister:
    """Every worker must make the same calls.

    Args:
        rules: Those of a model with relations.
    """

    def __init__(self, evidence: Evidence, scorer: Scorer, rules: Rules | None) -> None:
        self._evidence, self._scorer, self._rules = evidence, scorer, rules
        self._graph, self._selector = evidence.graph, Selector(evidence.graph)

    def lists(self, queries: Queries, excluded: Ragged, top: int = 0) -> Ragged:
        """Return the union of each source's best nodes, in the order of their keys.

        The model names at least `top`. Left out are those that `Scorer.nearest` leaves out.
        """
        graph = self._graph
        nodes = [self._scorer.nearest(queries, excluded, max(top, BY_MODEL))]
        joined = np.concatenate([*nodes, *self._by_evidence(queries, excluded)], axis=1)
        rows, found = (joined >= 0).nonzero()[0], joined[joined >= 0]
        keys = np.asarray(graph.take(fields.KEYS, found))
        _, firsts = np.unique(rows * graph.num_nodes + keys, return_index=True)
        return grouped(rows[firsts], found[firsts], len(joined))

    def describe(self, queries: Queries, candidates: np.ndarray) -> Pairs:
        """Return the signals of P queries with one candidate each. The workers share the work."""
        group, pairs = self._graph.group, np.c_[queries.nodes, candidates]
        width = min(self._graph.store.manifest.num_features, WIDEST)
        size, chunks = min(PAIRS_PER_CHUNK, 4 * chunk_rows(1 + width)) * group.size, []
        cuts = np.arange(size, len(pairs), size)
        if self._rules:  # all paths of each query are listed
            runs = np.flatnonzero(np.diff(queries.nodes, prepend=-1))
            cuts = np.union1d(cuts, runs[:: QUERIES_PER_CHUNK * group.size][1:])
        for rows in np.split(np.arange(len(pairs)), cuts):
            own = np.array_split(rows, group.size)[group.rank]
            chunks += group.all_gather_object(self._signals(pairs[own], queries.relations[own]))
        signals = {name: np.concatenate([it[name] for it in chunks]) for name in chunks[0]}
        keys = np.asarray(self._graph.take(fields.KEYS, pairs.ravel())).reshape(-1, 2)
        return Pairs(signals, queries.relations, query_hashes(keys.min(1), keys.max(1)) % FOLDS)

    def _by_evidence(self, queries: Queries, excluded: Ragged) -> Iterator[np.ndarray]:
        evidence, choose = self._evidence, self._selector.by_product
        walk = TWO_SIDED_WALK if self._graph.store.manifest.sides else WALK
        yield choose(lambda it: evidence.walks.product(it.nodes, walk), queries, excluded, BY_WALKS)
        if evidence.typed and self._rules:
            by_rules = partial(evidence.typed.product, rules=self._rules)
            yield choose(by_rules, queries, excluded, BY_RULES)
        # The first space is searched in every way, and any other only in the first.
        for cosines, ways in zip(self._cosines, (COSINES, COSINES[:1]), strict=False):
            yield from (cosines.best(way, queries, excluded, BY_COSINE) for way in ways)

    @cached_property
    def _cosines(self) -> list[Cosines]:
        spaces, shared = self._evidence.spaces, (self._graph, self._selector, self._scorer)
        return [Cosines(spaces[it], *shared) for it in ("words", "features") if it in spaces]

    def _signals(self, pairs: np.ndarray, relations: np.ndarray) -> dict[str, np.ndarray]:
        evidence = self._evidence
        squares = self._scorer.squares(Queries(pairs[:, 0], relations), pairs[:, 1:])[:, 0]
        found = {FIRST: squares.sqrt().cpu().numpy(), **evidence.walks.signals(pairs)}
        found["radius"] = self._scorer.radii(pairs)
        for prefix, space in evidence.spaces.items():
            found |= {f"{prefix}_{name}": it for name, it in space.signals(pairs).items()}
        if evidence.typed and self._rules:
            found |= evidence.typed.signals(pairs, relations, self._rules)
        signals, firsts = {}, 2 * np.arange(len(pairs)) + self._turned(pairs, found)
        for name, values in found.items():
            if values.ndim == 1:
                signals[name] = values.astype(np.float32)
            else:
                ends = values.astype(np.float32, "C").ravel()
                signals[f"{name}_0"], signals[f"{name}_1"] = ends[firsts], ends[firsts ^ 1]
        return signals

    def _turned(self, pairs: np.ndarray, signals: dict[str, np.ndarray]) -> np.ndarray:
        """Mask the pairs whose ends are swapped, so that a link scores the same from either end.

        The first end is then the source side, or else the one of lower degree. A hash decides a
        tie, since the order of the source may itself tell of links.
        """
        graph, flat = self._graph, pairs.ravel()
        if self._evidence.relations:
            return np.zeros(len(pairs), bool)
        if sides := graph.store.manifest.sides:
            ends = np.asarray(graph.take(fields.NODE_TYPE, flat)).reshape(-1, 2) != sides[0]
        else:
            draws = query_hashes(np.asarray(graph.take(fields.KEYS, flat)), np.zeros_like(flat))
            ends = signals["degree"] + draws.reshape(-1, 2) / 2**64
        return np.asarray(ends[:, 0] > ends[:, 1])
