"""Score is-a from coordinates, and print the tables as Markdown.

    python benchmarks/hierarchy_is_a.py [closure sampled] [--seed N]

`closure` is the benchmark of Ganea, Bécigneul and Hofmann on WordNet's nouns. `sampled` scores
is-a on pairs drawn from other hierarchies.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.datasets.source import locate
from hgnn_dist.hierarchy import is_a
from hgnn_dist.hierarchy.embedding import embed, spanning_forest
from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.hierarchy.scores import draw_probes
from hgnn_dist.hierarchy.structure import Hierarchy

DIMS = {
    "mammals": 10,
    "semeval_food": 10,
    "semeval_verb": 10,
    "gene_ontology": 16,
    "icd10cm": 10,
    "wordnet_closure": 10,
    "ncbi_taxonomy": 16,
}
SPACES = {"hyperbolic": True, "flat": False}
Labelled = tuple[np.ndarray, np.ndarray]
Scorer = Callable[[np.ndarray], np.ndarray]


@cache
def load(source: str | Path) -> Hierarchy:
    """Read a hierarchy without its implied edges, as the task does."""
    if source == "mammals":
        source = locate("wordnet_closure") / "mammal_closure.tsv"
    graph = read_graph(locate(str(source)))
    full = Hierarchy.of(graph.arcs.ends, graph.num_nodes)
    return Hierarchy(full.edges[~full.is_implied()], full.num_nodes)


@cache
def embedded(name: str, hyperbolic: bool, seed: int) -> tuple[Polar, float]:
    """Return the default points, rounded as a run stores them, and the CPU seconds they took."""
    hierarchy = load(name)
    probes, start = draw_probes(hierarchy.neighbours, 0)["val"], time.process_time()
    points = embed(hierarchy, DIMS[name], hyperbolic, probes, seed=seed)
    return Polar.of(points.tangents(), hyperbolic), time.process_time() - start


def scorers(name: str, seed: int, spaces: dict[str, bool]) -> dict[str, Scorer]:
    hierarchy, points, found = load(name), embedded(name, True, seed)[0], {}
    for space, hyperbolic in spaces.items():
        own = embedded(name, hyperbolic, seed)[0]
        found[space] = partial(is_a.probability, own, fitted=is_a.fit(own, hierarchy, seed))

    def gap(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return values[pairs[:, 0]] - values[pairs[:, 1]]

    return found | {
        "untrained: excess": lambda pairs: gap(points.radii, pairs) - points.distances(pairs),
        "untrained: radii": partial(gap, points.radii),
        "untrained: depths": partial(gap, hierarchy.depths),
        "spanning forest": spanning_forest(hierarchy).is_under,
        "reachability": hierarchy.is_under,
    }


def tuned_f1(scorer: Scorer, val: Labelled, test: Labelled) -> str:
    """Return F1 on `test`, in percent, at the threshold that is best on `val`."""
    precision, recall, thresholds = precision_recall_curve(val[1], scorer(val[0]))
    best = thresholds[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()]
    return f"{100 * f1_score(test[1], scorer(test[0]) >= best):.1f}"


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def closure(seed: int) -> None:
    stem = locate("wordnet_closure") / "noun_closure.tsv"

    def labelled(split: str) -> Labelled:
        true, false = (np.loadtxt(f"{stem}.{split}{it}.gz", np.int64) for it in ("", "_neg"))
        return np.r_[true, false][:, ::-1].copy(), np.arange(len(true) + len(false)) < len(true)

    for share in (0, 10, 25):
        edges = load(f"{stem}.train_{share}percent.gz").edges
        assert np.array_equal(edges, load("wordnet_closure").edges), f"{share}% differs"
    header("Score", "F1 with 0, 10 or 25% of the closure, which give one hierarchy")
    val, test = labelled("valid"), labelled("test")
    for name, scorer in scorers("wordnet_closure", seed, SPACES).items():
        row(name, tuned_f1(scorer, val, test))


def sampled(seed: int) -> None:
    """Cells are F1, but for the gap between probabilities and frequencies, over ten bins."""
    columns = [*SPACES, "untrained: excess", "untrained: radii", "untrained: depths"]
    header("Hierarchy", *columns, "Calibration error")
    for name in DIMS:
        val, test = (is_a.draw_pairs(load(name), seed, split) for split in ("val", "test"))
        each = scorers(name, seed, SPACES)
        said = each["hyperbolic"](test[0])
        error = np.abs(np.bincount((said * 10).astype(int).clip(max=9), said - test[1])).sum()
        row(name, *(tuned_f1(each[it], val, test) for it in columns), f"{error / len(said):.4f}")


def main() -> None:
    sections = {it.__name__: it for it in (closure, sampled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for name in arguments.sections or sections:
        sections[name](arguments.seed)


if __name__ == "__main__":
    main()
