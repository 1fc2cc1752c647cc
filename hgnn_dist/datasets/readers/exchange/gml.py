"""GML, as networkx, igraph, Gephi and yEd write it."""

import re

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.fallback import Fallback, after_comments
from hgnn_dist.datasets.readers.exchange.parsed import from_captioned
from hgnn_dist.datasets.readers.files import numbered_lines
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

OPENING = re.compile(r'(\w+\s+("[^"]*"|[\d.]+)\s+)*graph\s*\[\s*[a-zA-Z]\w*\s')
# Strings and comments come first, so that nothing is changed inside them.
TOKEN = re.compile(
    r'(?P<string>"[^"]*")|#.*|(?P<graph>\bgraph\s*\[)|(?P<multi>\bmultigraph\s+\d+)'
    r"|(?<=\s)(?P<whole>[-+]?\d+)(?=[eE][-+]?\d)|(?P<special>\b(NaN|Inf)\b)"
)


def read_gml(files: Files, data: DataConfig) -> Graph:
    """Read the file with networkx. An edge's `value` is its weight, unless it has a `weight`."""
    import networkx  # a slow import that most formats do not need

    path = files["graph"]
    text = TOKEN.sub(_for_networkx, "\n".join(line for _, line in numbered_lines(path)))
    try:
        graph = networkx.parse_gml(text.split("\n"), label=None)
    except networkx.NetworkXError as error:
        fault, *place = re.split(r" at \((\d+), \d+\)", str(error).split("\n")[0])
        line = f", line {place[0]}" if place else ""
        raise InputError(f"{path}{line}: cannot be read as GML ({fault[:200]}).") from None
    return from_captioned(graph, data, path, {"weight": ("value",)}, as_ids=True)


def _for_networkx(token: re.Match[str]) -> str:
    """Allow parallel edges, and respell igraph's 1e-05 (which networkx reads as 1) and NaN."""
    if token["string"]:
        return token[0].replace("\n", " ") + "\n" * token[0].count("\n")
    if token["graph"]:
        return f"{token[0]} multigraph 1 "
    if token["whole"]:
        return f"{token[0]}.0"
    return token[0].upper() if token["special"] else ""


FORMAT = Fallback(
    name="GML",
    expected="one NAME.gml",
    read=read_gml,
    required={"graph": r".+\.gml(\.gz)?"},
    opens=after_comments(OPENING.match, "#"),
)
