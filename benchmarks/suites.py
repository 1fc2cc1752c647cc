"""The query suites of Sun and Luo (2020), with their published counts."""

import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query import inputs

NAMES = "yeast", "human", "wordnet"


class Suite(NamedTuple):
    name: str
    target: LabelledGraph
    queries: dict[str, LabelledGraph]
    counts: dict[str, int]  # of the queries that have a published one


def load(folder: Path, scratch: Path, every: int = 1) -> Suite:
    """Read a folder with NAME.graph[.gz], queries.tar.gz and perhaps a text file of counts.

    Args:
        scratch: Where the queries are unpacked.
        every: Keep one query in so many, in the order of their names.
    """
    with tarfile.open(folder / "queries.tar.gz") as archive:
        archive.extractall(scratch / folder.name, filter="data")
    files = sorted((scratch / folder.name).rglob("*.graph"))[::every]
    source = Source(DataConfig(path=str(next(folder.glob("*.graph*")))))
    target, queries = inputs.load(source, files, None)
    text = "".join(file.read_text() for file in folder.glob(f"{folder.name}*.txt"))
    counts = {name: int(n) for name, n in re.findall(r"(?m)^(\w+)\.graph.* (\d+)\s*$", text)}
    return Suite(folder.name, target, {query.name: query.graph for query in queries}, counts)
