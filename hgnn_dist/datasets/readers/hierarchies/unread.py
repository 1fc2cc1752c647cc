"""Formats of hierarchies that are recognised only so that the refusal can name them."""

import re
from pathlib import Path
from typing import NoReturn

from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Format
from hgnn_dist.errors import InputError

TO_NEWICK = "Convert it with Biopython: Bio.Phylo.convert(FILE, '{}', 'tree.nwk', 'newick')"
# The start of a line -> the format's name, and advice.
KNOWN = {
    r"#nexus$": ("a Nexus file", TO_NEWICK.format("nexus")),
    r"<(\w+:)?phyloxml\b": ("phyloXML", TO_NEWICK.format("phyloxml")),
    r"<(\w+:)?nexml\b": ("NeXML", TO_NEWICK.format("nexml")),
    r"<ICD10CM\.": ("ICD-10-CM's XML", "Give a table with the columns code, parent and name"),
}


def refuse(path: Path) -> NoReturn:
    name, advice = _matching(first_lines(path))[0]
    raise InputError(f"{path}: is {name}, which is not read. {advice}.")


def _matching(head: list[str]) -> list[tuple[str, str]]:
    lines = [re.sub(r"^<\?xml[^>]*>\s*", "", line) for line in head[:5]]
    return [it for start, it in KNOWN.items() if any(re.match(start, ln, re.I) for ln in lines)]


FORMAT = Format(
    name="a hierarchy in Nexus or XML",
    expected="",
    read=lambda files: refuse(files["file"]),
    required={"file": ""},  # `opens` alone decides
    opens=lambda head: bool(_matching(head)),
)
