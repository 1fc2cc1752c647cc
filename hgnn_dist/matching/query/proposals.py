"""The two ways in which a model proposes places: by the paper's vote, or by aligning the query."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.filtering import Hints
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.near.answers import NearAnswer
from hgnn_dist.matching.query.aligning import Embedded, Sought, misfit
from hgnn_dist.matching.query.findings import Findings
from hgnn_dist.matching.query.places import Places
from hgnn_dist.matching.query.ranking import QUICK, THOROUGH, Effort, rank
from hgnn_dist.matching.query.verdicts import VERDICTS, Verdicts, obeys, offer
from hgnn_dist.matching.query.voting import vote

MAX_RANKED = 10_000  # target nodes that the search tries in the order of their votes
PATIENCE = 0.1  # CPU seconds of the query's own search without a match, before a second look
SURROUNDED = 3  # if no alignment is exact, a match is sought among the nodes of so many


class VotedPlaces(Places):
    """Places in the order of their votes, whatever exact search says of them."""

    def _propose(self) -> None:
        query, index, patterns = self._query, self._index, self._patterns
        arrays = query.arrays._replace(labels=patterns.labels_of(query))
        types = query.types_in(self._target), self._searcher.filter.target.types
        graphs = arrays, self._embedded, self._target.arrays, index.embeddings
        votes = vote(*graphs, types, patterns.choices_of(query), self._anchor)
        if self._open is not None:
            votes.mean[~self._open] = np.inf
        ranked = votes.best(max(MAX_RANKED, self._top))
        self._scores = {node: (0, float(votes.mean[node])) for node in ranked[: self._top].tolist()}
        self.hints = Hints(votes.anchor, ranked, votes.mean == 0 if index.model.monotone else None)


class AlignedPlaces(Places):
    """The anchor's images in the best alignments, with the confirmed ones first."""

    def _propose(self) -> None:
        # [P, n] the alignments, with -1 for no image.
        self._mappings = np.empty((0, self._query.num_nodes), np.int32)
        if self._pattern:
            self._sides = (
                Sought.of(self._pattern, self._embedded, len(self._target.classes)),
                Embedded.of(self._target.arrays, self._index.embeddings),
            )
            self._align(self._pattern, QUICK)

    def _align(self, pattern: Pattern, effort: Effort) -> None:
        found = rank(*self._sides, pattern, self._searcher.filter, self._top, effort)
        anchors = found.images[:, self._anchor]
        kept = np.sort(np.unique(anchors, return_index=True)[1])
        kept = kept[(anchors[kept] >= 0) & (self._open is None or self._open[anchors[kept]])]
        if (kind := pattern.types[self._anchor]) != MISSING:  # which an alignment ignores
            kept = kept[self._searcher.filter.target.types[anchors[kept]] == kind]
        found = found.take(kept[: 2 * self._top])
        self._mappings = np.r_[found.images, self._mappings]
        self._score(found.images, found.missing)
        exact, target = found.images[found.missing == 0], self._searcher.filter.target
        for mapping in exact[obeys(exact, pattern, target, pattern.compatible)]:
            assert self._verdicts
            self._verdicts.confirm(mapping)

    def _score(self, images: np.ndarray, missing: Iterable[int]) -> None:
        scores = zip(map(int, missing), misfit(*self._sides, images).tolist(), strict=True)
        self._scores.update(zip(images[:, self._anchor].tolist(), scores, strict=True))

    def _score_proofs(self, verdicts: Verdicts) -> None:
        """Score each confirmed place by its match, unless an exact alignment has scored it."""
        for node, mapping in verdicts.mappings.items():
            if node not in self._scores or self._scores[node][0]:
                self._score(mapping[None], [0])

    def _ranked(self) -> list[int]:
        if not (verdicts := self._verdicts):
            return []
        keys = {it: (VERDICTS.index(verdicts[it]), sum(self._scores[it])) for it in self._scores}
        return sorted(keys, key=keys.__getitem__)[: self._top]

    def _search(self, verdicts: Verdicts, is_late: Callable[[], bool]) -> None:
        if not verdicts.mappings:
            # An alignment that is nearly right may still have the anchor in the wrong place.
            nodes = np.setdiff1d(self._mappings[:SURROUNDED], [-1])
            nodes = nodes if self._open is None else nodes[self._open[nodes]]
            verdicts.search(nodes.tolist(), is_late, once=True)
        self._score_proofs(verdicts)
        super()._search(verdicts, is_late)
        if self._query.allowed:  # a pin starts only one alignment
            verdicts.fill(self._top, self._open, is_late)
        self._score_proofs(verdicts)

    def beside(self, exact: Iterable[Progress], one_is_enough: bool) -> Iterator[Progress]:
        """Pass on the query's own search, and look at more places if that is slow to find any."""
        if self._proof() or not self._pattern:
            yield from super().beside(exact, one_is_enough)
            return
        slices, until = iter(exact), time.thread_time() + PATIENCE
        for progress in slices:
            yield progress
            one_is_enough &= not progress.found
            if not (progress.found or progress.complete) and time.thread_time() > until:
                self._align(self._pattern, THOROUGH)
                self._verify()
                yield from super().beside(slices, one_is_enough)
                return

    def conclude(self, findings: Findings, near: NearAnswer | None) -> None:
        super().conclude(findings, near)
        if self._verdicts and self._pattern:
            self._score_proofs(self._verdicts)
            if near:
                offer(near, self._mappings, self._pattern, self._searcher.filter.target)
