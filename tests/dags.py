"""Random hierarchies in which some nodes have two parents."""

import numpy as np

from hgnn_dist.hierarchy.embedding import embed
from hgnn_dist.hierarchy.scores import draw_probes
from hgnn_dist.hierarchy.structure import Hierarchy


def random_dag(count, second_parents, roots=1):
    """Nodes after the first `roots` get an earlier one as parent, and a share of them get two."""
    rng, children = np.random.default_rng(0), np.arange(roots, count)
    children = np.r_[children, children[rng.random(len(children)) < second_parents]]
    return Hierarchy.of(np.c_[children, rng.integers(children)], count)


def embedded(hierarchy, dim=8, hyperbolic=True, **options):
    probes = draw_probes(hierarchy.neighbours, 0)["val"]
    return embed(hierarchy, dim, hyperbolic, probes, **options)
