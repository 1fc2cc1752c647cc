"""Time queries on collections beside RDKit's SubstructLibrary and igraph's VF2, on one core.

Loading and indexing are not timed for anyone. Each query is run once by each, and timed by the
process's CPU time. A speed-up is given in total / at the median / at the least. igraph is looped
over the members that have enough nodes. It is stopped after CAP seconds and counted as that, which
favours it.
"""

import signal
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from planted import plant
from report import at_least, table

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.readers.molecules.graphs import as_one_molecule, from_rdkit
from hgnn_dist.datasets.source import locate
from hgnn_dist.datasets.synthetic import generate_synthetic
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.search import compile_for
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.matcher import Matcher, Options
from speed.exact import as_igraph
from speed.setting import Setting, has_data, has_package

CAP, EACH_SIZE, WHOLE_MOLECULES = 3.0, 4, 20
COLLECTIONS = "AIDS", "COX2", "DD", "ENZYMES", "MSRC_21", "IMDB-BINARY"
SIZES = 4, 8, 12, 16
UNLABELLED_SIZES = 3, 4  # for counting: in IMDB-BINARY, 5 nodes have a billion mappings
METHODS = {"counting all": "count_subisomorphisms_vf2", "once per graph": "subisomorphic_vf2"}
SMILES = {
    "Functional groups": """C N Cl CC CO C=O C=C C#N C(=O)O C(=O)N C(=O)OC NC(=O)N COC N=N SS CS
        S(=O)(=O)N C[N+](=O)[O-] C(F)(F)F P(=O)(O)O C=NN C(C)(C)C CCCC CCCCCCCC CCCCCCCCCCCCCCCC""",
    "Rings": """c1ccccc1 c1ccncc1 c1cncnc1 c1ccoc1 c1ccsc1 c1cnc[nH]1 C1CC1 C1CCCC1 C1CCCCC1
        C1CCNCC1 C1COCCN1 Oc1ccccc1 Nc1ccccc1 Cc1ccccc1 c1ccc2ccccc2c1 c1ccc2ncccc2c1
        c1ccc2[nH]ccc2c1 c1ccccc1-c1ccccc1 c1ccccc1Cc1ccccc1 c1ccccc1C=Cc1ccccc1""",
    "Rare scaffolds": """C1CCC2C(C1)CCC1C2CCC2CCCC12 C1C2CC3CC1CC(C2)C3 O=C1CCN1 C1CC2CCC1C2
        c1ccc2cc3ccccc3cc2c1 c1ncc2nc[nH]c2n1 O=c1ccc2ccccc2o1 c1ccc2Sc3ccccc3Nc2c1
        C1COCCOCCOCCOCCOCCO1 C12C3C4C1C5C2C3C45 OCC1OC(O)C(O)C(O)C1O C1CCCCCCCCCCC1 [Pt] C[Se]C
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
    compile_for(1)
    return [Matcher(target, Options(once_per_graph=once)) for once in (False, True)]


def cells(ours: Sequence[float], peer: Sequence[float]) -> list[str]:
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
    compile_for(max(it.GetNumAtoms() for it in groups["Whole molecules"]))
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
        peer, counting, once = zip(*seconds, strict=True)
        mean = f"{1000 * statistics.mean(peer):.2f}"
        rows.append([name, len(queries), mean, *cells(once, peer), *cells(counting, peer)])
    times = "RDKit (ms)", "Once per graph (ms)", "Speed-up", "Counting all (ms)", "Speed-up"
    table([f"On {len(molecules):,} molecules", "Queries", *times], rows)
    at_least("the lowest speed-up over RDKit, once per graph", lowest, 1)


def members_for_igraph(target: LabelledGraph, codes: dict[str, int]) -> list[tuple[Any, list[int]]]:
    """Return each member with its nodes' colours."""
    whole, member = as_igraph(target, codes), target.graphs.dictionary_encode().indices.to_numpy()
    graphs = [whole.induced_subgraph(np.flatnonzero(member == it)) for it in np.unique(member)]
    return [(it, it.vs["colour"]) for it in graphs]


def beside_igraph(name: str, target: LabelledGraph) -> Iterator[list[Any]]:
    codes = {label: code for code, label in enumerate(target.classes)}
    members, names = members_for_igraph(target, codes), target.graphs.unique().to_pylist()

    def with_igraph(method: str, small: Any) -> list[int]:
        wanted, search = small.vs["colour"], getattr(small.__class__, method)
        if not codes:
            return [len(own) >= len(wanted) and search(it, small) for it, own in members]
        return [len(own) >= len(wanted) and search(it, small, own, wanted) for it, own in members]

    for matcher, (mode, method) in zip(matchers(target), METHODS.items(), strict=True):
        everyone, rng = np.arange(target.num_nodes), np.random.default_rng(0)
        sizes = SIZES if codes or matcher.options.once_per_graph else UNLABELLED_SIZES
        planted = [plant(target, everyone, size, rng).graph for size in sizes * EACH_SIZE]
        queries = [LabelledGraph.of(from_object(it)) for it in planted]
        calls = (partial(matcher.answer, "", it) for it in queries)
        ours, answers = zip(*map(timed, calls), strict=True)
        calls = (partial(with_igraph, method, as_igraph(it, codes)) for it in queries)
        peer, results = zip(*map(capped, calls), strict=True)
        for answer, counts in zip(answers, results, strict=True):
            hits = [it for it, count in zip(names, counts or (), strict=False) if count]
            if counts and (sum(counts), hits) != (answer["count"], answer["graphs"]):
                raise SystemExit(f"igraph has another answer on {name}, {mode}")
        mean = f"{1000 * statistics.mean(peer):.1f} ({results.count(None)} stopped)"
        yield [f"{name}, {mode}", len(queries), mean, *cells(ours, peer)]


def run(setting: Setting) -> None:
    if not all(has_package(package, "collections") for package in ("rdkit", "igraph")):
        return
    if setting.quick:
        beside_rdkit(" ".join(SMILES.values()).split())
        graphs = {"synthetic": generate_synthetic(20, 20, "mixed", labels=5, seed=0)}
    else:
        if has_data("HIV.csv.gz"):
            beside_rdkit(pd.read_csv(locate("HIV.csv.gz"))["smiles"].tolist())
        graphs = {name: read_graph(locate(name)) for name in filter(has_data, COLLECTIONS)}
    rows = [row for name, it in graphs.items() for row in beside_igraph(name, LabelledGraph.of(it))]
    if rows:
        table(["Target", "Queries", "igraph (ms)", "Ours (ms)", "Speed-up"], rows)
        lowest = min(float(row[-1].split()[0]) for row in rows)
        at_least("the lowest total speed-up over igraph", lowest, 30)
