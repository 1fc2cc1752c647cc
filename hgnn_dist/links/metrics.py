"""The scores of a ranking, from the filtered rank of each right answer."""

import numpy as np

from hgnn_dist.graph.rows import Ragged

HITS, CUTOFFS = (1, 3, 10, 100), (10, 20)


def ranking_scores(targets: Ragged, ahead: np.ndarray) -> dict[str, float]:
    """Return MRR and Hits@K as means over edges, and Recall@K and NDCG@K as means over queries.

    For the first two, each target is ranked with the query's other targets left out. For the last
    two they stay in the list, as they do in a list of recommendations.

    Args:
        targets: The right answers of Q queries, T in all.
        ahead: [T] how many wrong answers rank ahead of each, in any order within a query.
    """
    query, counts = targets.row_ids(), np.diff(targets.indptr)
    ahead = ahead[np.lexsort((ahead, query))]
    right_ahead = np.arange(len(query)) - targets.indptr[query]
    ranks, places = 1 + ahead, 1 + ahead + right_ahead
    scores = {"mrr": (1 / ranks).mean(), **{f"hits@{k}": (ranks <= k).mean() for k in HITS}}
    for k in CUTOFFS:
        gains, ideal = ((it <= k) / np.log2(1 + it) for it in (places, 1 + right_ahead))
        scores[f"recall@{k}"] = (np.bincount(query, places <= k) / counts).mean()
        scores[f"ndcg@{k}"] = (np.bincount(query, gains) / np.bincount(query, ideal)).mean()
    return {name: float(score) for name, score in scores.items()}
