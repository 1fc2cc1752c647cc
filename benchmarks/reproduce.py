"""Rebuild the published comparisons by sweeps, and print them as Markdown.

It can be stopped at any time. The same command goes on from there, and costs nothing for tables
that are finished. Data sets are looked up under HGNN_DIST_DATA.
"""

import argparse
import logging
import sys
from pathlib import Path

from report import say
from tables import hgcn, matching, scale, studies
from tables.sweeps import Sweeps

import hgnn_dist
from hgnn_dist.launch.pool import shared_pool

TABLES = {
    "hgcn": hgcn.comparison,
    "headless": hgcn.headless,
    "inductive": hgcn.inductive,
    "curvature": studies.curvature,
    "dimensions": studies.dimensions,
    "distortion": studies.distortion,
    "edge_labels": studies.edge_labels,
    "delta": studies.gain_against_delta,
    "neuromatch": matching.alone,
    "neuromatch_baselines": matching.with_baselines,
    "reranked": matching.reranked,
    "transfer": matching.transfer,
    "wordnet_classes": scale.wordnet_classes,
    "wordnet_links": scale.wordnet_links,
    "ncbi": scale.ncbi,
    "ncbi_longer": scale.ncbi_longer,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce"))
    parser.add_argument("--parallel", type=int, help="trials at once; by default as many as fit")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.tables if name not in TABLES]:
        parser.error(f"there is no table {unknown[0]!r}. Choose from {', '.join(TABLES)}.")

    logging.disable(logging.WARNING)
    with shared_pool():
        for name in arguments.tables or TABLES:
            say(f"## {name}")
            sweeps = Sweeps(arguments.out.resolve(), arguments.parallel)
            try:
                TABLES[name](sweeps)
            except hgnn_dist.InputError as error:
                parser.exit(2, f"{error}\n")
            say(sweeps.budget())


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command continues.")
