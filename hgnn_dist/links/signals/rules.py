"""Rules of a typed graph: how often a path of up to three relations stands beside another relation.

This is the partial-completeness confidence of AMIE (Galárraga, Teflioudi, Hose and Suchanek 2013).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.graph.rows import Ragged, entry_positions
from hgnn_dist.links.questions import Queries, known_partners, query_hashes
from hgnn_dist.links.relations import Relations, typed_lists
from hgnn_dist.links.signals.sparse import Product, Sparse, distinct, grouped
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

MOST_RULES, LONGEST = 1 << 16, 3
MINED_QUERIES, FEWEST_EACH, QUERIES_PER_CHUNK = 12_000, 8, 256
PATHS_EACH = 4096  # a query's paths of one length. Those through the nodes of least degree are kept
BUCKETS = 16_777_213  # rules are too many to count apart. Sharing a count lowers a confidence
UNSEEN = 5  # imagined wrong answers of each rule, so that a rare one has a low confidence
NO_RULE, PRIME = np.iinfo(np.int64).max, 1_000_003


class Rules(NamedTuple):
    """The sorted codes of some rules, with the confidence of each. Unused places hold NO_RULE."""

    codes: np.ndarray
    confidences: np.ndarray

    def of(self, codes: np.ndarray) -> np.ndarray:
        """Return the confidence of each code, which is 0 for an unknown rule."""
        codes, places = distinct(codes)
        at = np.searchsorted(self.codes, codes).clip(max=len(self.codes) - 1)
        return np.asarray((self.confidences[at] * (self.codes[at] == codes))[places])


def capacity(relations: Relations) -> int:
    return min(MOST_RULES, sum(relations.size ** (1 + n) for n in range(1, LONGEST + 1)))


class Paths(NamedTuple):
    """Paths of one length. Those with the same query, end and relations are listed once.

    Attributes:
        links: The query's position times the number of nodes, plus the path's end. Sorted.
        forward, backward: The codes of the rule, and of the same rule read from the other end.
    """

    links: np.ndarray
    forward: np.ndarray
    backward: np.ndarray


class TypedPaths:
    def __init__(self, graph: GraphView, relations: Relations) -> None:
        self._graph, self._relations = graph, relations
        own = np.arange(graph.nodes.start, graph.nodes.stop)
        tails, numbers = typed_lists(graph, relations, own, graph.edge_set)
        shape = relations.size, len(own)
        # How many triples each of this worker's nodes is the head of, by relation.
        self._counts = csr_array((np.ones(len(numbers), "f4"), (numbers, tails.row_ids())), shape)

    def popularity(self, queries: Queries) -> np.ndarray:
        """Return [Q, own nodes] how often each node is an answer under the query's relation."""
        return np.asarray(self._counts[self._relations.inverse(queries.relations)].toarray())

    def mine(self) -> Rules:
        """Find the rules with the most right answers, on a sample of the graph's own queries."""
        graph, sample = self._graph, self._sample()
        found, tries = [np.empty((0, 2), np.int64)], np.zeros(BUCKETS, np.int32)
        for start in range(0, len(sample.nodes), QUERIES_PER_CHUNK):
            queries = sample.take(slice(start, start + QUERIES_PER_CHUNK))
            known = known_partners(graph, self._relations, queries, graph.edge_set)
            right = known.row_ids() * graph.num_nodes + known.values
            for paths in self.paths(queries):
                np.add.at(tries, paths.forward % BUCKETS, np.int32(1))
                hit = paths.forward[np.isin(paths.links, right)]
                found.append(np.stack(np.unique(hit, return_counts=True), axis=1))
        rows = np.concatenate(found)
        codes, places = np.unique(rows[:, 0], return_inverse=True)
        hits = np.bincount(places, rows[:, 1], len(codes))
        size = capacity(self._relations)
        kept = np.sort(np.argsort(-hits, kind="stable")[:size])
        rules = Rules(np.full(size, NO_RULE), np.zeros(size, np.float32))
        rules.codes[: len(kept)] = codes[kept]
        rules.confidences[: len(kept)] = hits[kept] / (tries[codes[kept] % BUCKETS] + UNSEEN)
        return rules

    def product(self, queries: Queries, rules: Rules) -> Product:
        """Return [Q, own nodes] the summed squared confidences of the rules that reach each."""
        parts = []
        for paths in self.paths(queries):
            lists = grouped(*np.divmod(paths.links, self._graph.num_nodes), len(queries.nodes))
            parts.append(Sparse.of(*lists, rules.of(paths.forward) ** 2))
        return Product.adding(parts, [1] * LONGEST, self._graph.nodes)

    def signals(
        self, pairs: np.ndarray, relations: np.ndarray, rules: Rules
    ) -> dict[str, np.ndarray]:
        """Describe [P, 2] pairs of a query and a candidate, under [P] relations."""
        count, size = self._graph.num_nodes, self._relations.size
        codes, rows = distinct(pairs[:, 0] * size + relations)
        links, places = np.unique(rows * count + pairs[:, 1], return_inverse=True)
        signals: dict[str, np.ndarray] = {}
        for length, paths in enumerate(self.paths(Queries(*np.divmod(codes, size)), links), 1):
            at = np.searchsorted(links, paths.links)
            for way, rule_codes in (("forward", paths.forward), ("backward", paths.backward)):
                confidences, best = rules.of(rule_codes), np.zeros(len(links), np.float32)
                np.maximum.at(best, at, confidences)
                signals[f"best_{way}_{length}"] = best[places]
                signals[f"all_{way}_{length}"] = np.bincount(at, confidences, len(links))[places]
        nodes, places = distinct(pairs.ravel())
        tails, numbers = self._lists(nodes)
        ones = np.ones(len(numbers), np.float32)
        counts = csr_array((ones, (tails.row_ids(), numbers)), (len(nodes), size))
        inverses = self._relations.inverse(relations)
        for name, asked in (("as_head", relations), ("as_tail", inverses)):
            found = counts[places, asked.repeat(2)] if len(pairs) else np.empty(0)
            signals[name] = found.reshape(-1, 2)
        # A triple that the graph has is described as if it were held out.
        triples = (tails.row_ids() * size + numbers) * count + tails.values
        known = np.isin((places[::2] * size + relations) * count + pairs[:, 1], triples)
        signals["as_head"][:, 0] -= known
        signals["as_tail"][:, 1] -= known
        return signals

    def paths(self, queries: Queries, links: np.ndarray | None = None) -> list[Paths]:
        """Return the paths of each length that visit no node twice, or those that join `links`."""
        graph, relations = self._graph, self._relations
        rows = np.arange(len(queries.nodes))
        visited, steps, found = [queries.nodes], list[np.ndarray](), []
        for _ in range(LONGEST):
            nodes, places = distinct(visited[-1])
            degrees = np.asarray(graph.take(fields.DEGREES[graph.edge_set], nodes), np.int64)
            going = np.flatnonzero(_affordable(rows, degrees[places]) | (not steps))
            needed, places = distinct(places[going])
            tails, numbers = self._lists(nodes[needed])
            entries = entry_positions(tails.indptr, places)
            parents, ends = going[entries.row_ids()], tails.values[entries.values]
            new = np.logical_and.reduce([ends != it[parents] for it in visited])
            parents, rows = parents[new], rows[parents[new]]
            visited = [*(it[parents] for it in visited), ends[new]]
            steps = [*(it[parents] for it in steps), numbers[entries.values[new]]]
            reached, asked = rows * graph.num_nodes + visited[-1], queries.relations[rows]
            kept = np.isin(reached, links) if links is not None else np.ones(len(rows), bool)
            if len(steps) == 1:  # or the answer would stand as its own evidence
                kept &= steps[0] != asked
            body = [it[kept] for it in steps]
            forward = _code([asked[kept], *body])
            backward = _code([relations.inverse(it) for it in (asked[kept], *body[::-1])])
            order = np.lexsort((forward, reached[kept]))
            reached, forward, backward = reached[kept][order], forward[order], backward[order]
            first = (np.diff(reached, prepend=-1) != 0) | (np.diff(forward, prepend=-1) != 0)
            found.append(Paths(reached[first], forward[first], backward[first]))
        return found

    def _lists(self, nodes: np.ndarray) -> tuple[Ragged, np.ndarray]:
        return typed_lists(self._graph, self._relations, nodes, self._graph.edge_set)

    def _sample(self) -> Queries:
        """Draw equally many queries of each relation that have an answer, whatever the workers."""
        graph, each = self._graph, max(FEWEST_EACH, MINED_QUERIES // self._relations.size)
        numbers, rows = (it.astype(np.int64) for it in self._counts.nonzero())
        draws = query_hashes(graph.local(fields.KEYS)[rows], numbers)

        def lowest(rows: np.ndarray) -> np.ndarray:
            rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
            return rows[np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0]) < each]

        drawn = lowest(
            graph.channel.all_gather(lowest(np.c_[numbers, draws, rows + graph.nodes.start]))
        )
        return Queries(drawn[:, 2].copy(), drawn[:, 0].copy())


def _code(numbers: list[np.ndarray]) -> np.ndarray:
    """Hash a rule: its relation, and those of its path."""
    code = np.zeros(len(numbers[0]), np.int64)
    for number in numbers:
        code = code * PRIME + number + 1
    return code & (NO_RULE >> 1)


def _affordable(rows: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Mask the paths to go on with, given the query and the last node's degree of each.

    Equal degrees are kept or dropped together, so that the nodes' numbers play no part.
    """
    codes, places, counts = np.unique(rows << 32 | degrees, False, True, True)
    spent = (counts * (codes & 0xFFFFFFFF)).cumsum()
    before = np.r_[0, spent][np.searchsorted(codes >> 32, codes >> 32)]
    return np.asarray((spent - before <= PATHS_EACH)[places])
