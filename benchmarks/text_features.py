"""Compare ways of turning text into features, and print the scores as Markdown.

    python benchmarks/text_features.py [baselines words hashed pretrained hashers] [--seeds N]

The first four are rows of one table: WordNet's classes, with the config `wordnet_nc` and one
split. `hashers` compares widths and n-grams by a linear classifier's validation accuracy.
"""

import argparse
import gzip
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import coo_array, csr_matrix
from sklearn.svm import LinearSVC

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import LoadedSource, Source, locate
from hgnn_dist.encoding.hashing import hash_texts
from hgnn_dist.graph.graph import Graph, member_codes
from hgnn_dist.partitioning.cache import store_at
from hgnn_dist.partitioning.splits import split_nodes

SECTIONS = ("baselines", "words", "hashed", "pretrained", "hashers")
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORDNET = DataConfig(path="wordnet")
HASHERS = [(2048, grams) for grams in ((), (3,), (4,), (5,), (3, 4))]
HASHERS += [(width, (4,)) for width in (256, 1024, 4096)]


def baselines(graph: Graph) -> None:
    """Score the commonest class in training, and the commonest among training neighbours."""
    (train, *held_out), _ = split_nodes(graph, member_codes(None, graph.num_nodes), WORDNET)
    known = np.zeros((graph.num_nodes, len(graph.classes)), np.float32)
    known[train, graph.labels[train]] = 1
    edges = coo_array((np.ones(len(graph.edges)), graph.edges.T), (graph.num_nodes,) * 2)
    prior = np.broadcast_to(known.sum(0) / len(train), known.shape)  # it also breaks ties
    for name, votes in (("majority class", prior), ("neighbour vote", (edges + edges.T) @ known)):
        right = (votes + prior).argmax(1) == graph.labels
        print(f"| {name} | {' | '.join(f'{right[nodes].mean():.3f}' for nodes in held_out)} |")


def trained(name: str, graph: Graph, seeds: int, model: str) -> None:
    """Train on the reader's hashed `words`, on the `hashed` glosses, or on `pretrained` vectors."""
    with tempfile.TemporaryDirectory() as folder:
        keys = {"data.text_encoder": MODEL} if name == "pretrained" else {}
        if name == "hashed":
            only_text = LoadedSource(replace(graph, features=None), WORDNET)
            keys = {"data.path": store_at(only_text, 1, Path(folder, "store")).path}
        keys |= {"output.pictures": False, "model.name": model, **PLAIN_CLASSES}
        keys["data.stable_split"] = False  # the split of the manual's figures
        each = ({"train.seed": seed, "output.dir": f"{folder}/{seed}"} for seed in range(seeds))
        runs = [hgnn_dist.train("wordnet_nc", keys | it, progress=False) for it in each]
    cells = (", ".join(f"{run[it]['accuracy']:.3f}" for run in runs) for it in ("val", "test"))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def hashers(graph: Graph) -> None:
    """Fit on 7,000 texts of each set, and score 3,000 others."""
    codes = pd.read_csv(locate("icd10cm") / "icd10cm.csv.gz")
    codes = codes[codes["code"].str.fullmatch(r"[A-Z]\d\w(\.\w)?")]  # longer ones repeat the names
    with gzip.open(locate("gene_ontology") / "go.obo.gz", "rt") as file:
        terms = np.array(re.findall(r"\nname: (.*)\nnamespace: (.*)", file.read()), object)
    sets = (graph.text, graph.labels), (codes["name"], codes["code"].str[0]), terms.T
    print("\n| Width | n-grams | WordNet | ICD-10 | Gene Ontology |\n" + "| --- " * 5 + "|")
    for width, grams in HASHERS:
        scores = []
        for texts, labels in sets:
            rows = np.random.default_rng(0).permutation(len(labels))[:10_000]
            x = csr_matrix(hash_texts(pa.array(texts).take(rows), width, grams)(slice(None)))
            y, model = (
                np.asarray(labels)[rows],
                LinearSVC(C=0.5, tol=0.1, dual=True, random_state=0),
            )
            scores.append(f"{model.fit(x[:7000], y[:7000]).score(x[7000:], y[7000:]):.3f}")
        print(f"| {width} | {', '.join(map(str, grams)) or 'none'} | {' | '.join(scores)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--model", default="hgcn", help="`mlp` sees the text and not the graph")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}.")
    graph = Source(WORDNET).read()
    print("| Method | Validation | Test |\n| --- | --- | --- |")
    for name in arguments.sections or SECTIONS:
        if name in ("baselines", "hashers"):
            (baselines if name == "baselines" else hashers)(graph)
        else:
            trained(name, graph, arguments.seeds, arguments.model)


if __name__ == "__main__":
    main()
