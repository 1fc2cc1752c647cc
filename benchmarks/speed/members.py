"""Time queries on collections beside RDKit's SubstructLibrary and igraph's VF2, on one core.

Loading and indexing are not timed for anyone. Each query is run once by each, in turn, and timed
by the process's CPU time. igraph is looped over the members that have enough nodes. It is stopped
after CAP seconds and counted as that, which favours it.
"""

import csv
import gzip
import signal
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from planted import plant
from report import at_least, table

from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.readers.molecules.graphs import as_one_molecule, from_rdkit
from hgnn_dist.datasets.source import locate
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.synthetic import generate_synthetic
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.search import compile_for
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.matcher import Matcher, Options
from speed.exact import as_igraph
from speed.setting import Setting, has_data, has_package

CAP, EACH_SIZE, WHOLE_MOLECULES = 3.0, 4, 20
SIZES = dict.fromkeys(["AIDS", "COX2", "DD", "ENZYMES", "MSRC_21"], (4, 8, 12, 16))
SIZES["IMDB-BINARY"] = (3, 4, 5, 6)  # unlabelled and dense: 6 nodes have 10^10 mappings
SMILES = {
    "Functional groups": """C N Cl CC CO C=O C=C C#N C(=O)O C(=O)N C(=O)OC NC(=O)N COC N=N SS CS
        S(=O)(=O)N [N+](=O)[O-] C(F)(F)F P(=O)(O)O C=NN C(C)(C)C CCCC CCCCCCCC CCCCCCCCCCCCCCCC""",
    "Rings": """c1ccccc1 c1ccncc1 c1cncnc1 c1ccoc1 c1ccsc1 c1cnc[nH]1 C1CC1 C1CCCC1 C1CCCCC1
        C1CCNCC1 C1COCCN1 Oc1ccccc1 Nc1ccccc1 Cc1ccccc1 c1ccc2ccccc2c1 c1ccc2ncccc2c1
        c1ccc2[nH]ccc2c1 c1ccccc1-c1ccccc1 c1ccccc1Cc1ccccc1 c1ccccc1C=Cc1ccccc1""",
    "Rare scaffolds": """C1CCC2C(C1)CCC1C2CCC2CCCC12 C1C2CC3CC1CC(C2)C3 O=C1CCN1 C1CC2CCC1C2
        c1ccc2cc3ccccc3cc2c1 c1ncc2nc[nH]c2n1 O=c1ccc2ccccc2o1 c1ccc2Sc3ccccc3Nc2c1
        C1COCCOCCOCCOCCOCCO1 C12C3C4C1C5C2C3C45 OCC1OC(O)C(O)C(O)C1O C1CCCCCCCCCCC1 [Pt] [Se]
        O=C1c2ccccc2C(=O)c2ccccc12 Cc1cn(C2CC(N=[N+]=[N-])C(CO)O2)c(=O)[nH]c1=O""",
    "Disconnected": "Cl.Cl C(=O)O.N c1ccccc1.Br S(=O)(=O)O.N=N c1ccncc1.c1ccccc1",
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def capped(work: Callable[[], Any]) -> tuple[float, Any]:
    """Like `timed`, or CAP and None. igraph looks for signals as it searches."""
    end = time.process_time() + CAP

    def check(*_: Any) -> None:
        if time.process_time() > end:
            raise TimeoutError

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, CAP, 0.1)  # a timer of CPU time would coarsen that clock
    try:
        return timed(work)
    except (TimeoutError, KeyboardInterrupt):
        if time.process_time() < end:
            raise
        return CAP, None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def matchers(target: LabelledGraph) -> list[Matcher]:
    """One that counts all mappings, and one that stops at the first in each graph."""
    compile_for(64), compile_for(256)
    return [Matcher(target, Options(once_per_graph=once)) for once in (False, True)]


def cells(ours: list[float], peer: list[float]) -> list[str]:
    ratios = np.divide(peer, ours)
    speed = f"{sum(peer) / sum(ours):.1f} / {statistics.median(ratios):.1f} / {ratios.min():.1f}"
    return [f"{1000 * statistics.mean(ours):.2f}", speed]


def beside_rdkit(smiles: list[str]) -> None:
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdSubstructLibrary as holders

    with rdBase.BlockLogs():
        molecules = [it for it in map(Chem.MolFromSmiles, smiles) if it]
    library = holders.SubstructLibrary(holders.MolHolder(), holders.PatternHolder())
    for molecule in molecules:
        library.AddMol(molecule)
    target = LabelledGraph.of(from_rdkit(molecules, DataConfig()))
    fit, both, rows, lowest = Fitter(target, False), matchers(target), [], np.inf
    groups = {name: [*map(Chem.MolFromSmiles, it.split())] for name, it in SMILES.items()}
    single = [it for it in molecules if len(Chem.GetMolFrags(it)) == 1]
    groups["Whole molecules"] = single[:: max(len(single) // WHOLE_MOLECULES, 1)][:WHOLE_MOLECULES]
    for name, queries in groups.items():
        seconds = []
        for molecule in queries:
            query, _ = fit(as_one_molecule(from_rdkit(molecule, DataConfig())))
            options = {"useChirality": False, "numThreads": 1, "maxResults": -1}
            peer, hits = timed(partial(library.GetMatches, molecule, **options))
            ours, answers = zip(*(timed(partial(it.answer, "", query)) for it in both), strict=True)
            if any(answer["graphs"] != sorted(hits) for answer in answers):
                raise SystemExit(f"RDKit has other hits for {Chem.MolToSmiles(molecule)}")
            seconds.append((peer, *ours))
            lowest = min(lowest, peer / ours[1])
        peer, counting, once = map(list, zip(*seconds, strict=True))
        mean = f"{1000 * statistics.mean(peer):.2f}"
        rows.append([name, len(queries), mean, *cells(once, peer), *cells(counting, peer)])
    times = "RDKit (ms)", "Once per graph (ms)", "Speed-up", "Counting all (ms)", "Speed-up"
    table([f"On {len(molecules):,} molecules", "Queries", *times], rows)
    at_least("the lowest speed-up over RDKit, once per graph", lowest, 1)


def beside_igraph(name: str, target: LabelledGraph, sizes: tuple[int, ...]) -> list[list[Any]]:
    codes = {label: code for code, label in enumerate(target.classes)}
    whole, member = as_igraph(target, codes), target.graphs.dictionary_encode().indices.to_numpy()
    graphs = [whole.induced_subgraph(np.flatnonzero(member == it)) for it in np.unique(member)]
    names, colours = target.graphs.unique().to_pylist(), [it.vs["colour"] for it in graphs]

    def with_igraph(method: str, small: Any) -> list[int]:
        wanted = small.vs["colour"]
        return [
            len(own) >= len(wanted)
            and getattr(graph, method)(small, color1=own if codes else None, color2=codes and wanted or None)
            for graph, own in zip(graphs, colours, strict=True)
        ]

    everyone, rng, rows = np.arange(target.num_nodes), np.random.default_rng(0), []
    planted = [plant(target, everyone, size, rng).graph for size in sizes * EACH_SIZE]
    queries = [LabelledGraph.of(from_object(it)) for it in planted]
    methods = {"counting all": "count_subisomorphisms_vf2", "once per graph": "subisomorphic_vf2"}
    for matcher, (mode, method) in zip(matchers(target), methods.items(), strict=True):
        ours, answers = zip(*(timed(partial(matcher.answer, "", it)) for it in queries), strict=True)
        calls = (partial(with_igraph, method, as_igraph(it, codes)) for it in queries)
        peer, results = zip(*map(capped, calls), strict=True)
        for answer, counts in zip(answers, results, strict=True):
            hits = [it for it, count in zip(names, counts or (), strict=False) if count]
            if counts and (sum(counts), hits) != (answer["count"], answer["graphs"]):
                raise SystemExit(f"igraph has another answer on {name}, {mode}")
        mean = f"{1000 * statistics.mean(peer):.1f} ({peer.count(CAP)} stopped)"
        rows.append([f"{name}, {mode}", len(queries), mean, *cells(ours, peer)])
    return rows


def run(setting: Setting) -> None:
    if has_package("rdkit", "molecules") and (setting.quick or has_data("HIV.csv.gz")):
        if setting.quick:
            beside_rdkit(" ".join(SMILES.values()).split())
        else:
            with gzip.open(locate("HIV.csv.gz"), "rt") as file:
                beside_rdkit([row["smiles"] for row in csv.DictReader(file)])
    if not has_package("igraph", "collections"):
        return
    if setting.quick:
        graph = generate_synthetic(graphs=20, nodes=20, family="mixed", labels=5, seed=0)
        rows = beside_igraph("synthetic", LabelledGraph.of(graph), (4,))
    else:
        targets = ((it, read_graph(locate(it))) for it in SIZES if has_data(it))
        rows = [r for name, it in targets for r in beside_igraph(name, LabelledGraph.of(it), SIZES[name])]
    if rows:
        table(["Target", "Queries", "igraph (ms)", "Ours (ms)", "Speed-up"], rows)
        at_least("the lowest total speed-up over igraph", min(float(it[-1].split()[0]) for it in rows), 30)
