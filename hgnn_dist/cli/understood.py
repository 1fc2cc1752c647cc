"""The lines of `hgnn-dist inspect` that say how the source was read. Each is "" if not needed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

Report = dict[str, Any]

ITEMS_SHOWN = 6
LONGEST = 60  # characters of a user's text


def shown(value: object) -> str:
    """Cut a user's text short, and escape what a terminal would act on."""
    text = str(value)
    text = text if len(text) <= LONGEST else f"{text[: LONGEST - 3]}..."
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text) or "(blank)"


def sizes(splits: dict[str, int] | None) -> str:
    return ", ".join(f"{name} {size:,}" for name, size in (splits or {}).items())


def kinds(report: Report) -> dict[str, str]:
    """Describe the types of node and edge, the direction and the edges' attributes."""
    node_types = _some([f"{shown(it['type'])}: {it['nodes']:,}" for it in report["node_types"]])
    if report["sides"]:
        node_types += "\ntwo sides, {} and {}".format(*map(shown, report["sides"]))
    if report["separate_ids"]:
        node_types += "; each type has its own ids"
    tree, weights = report["hierarchy"], report["weights"]
    shape = "{roots:,} root(s), depth {depth:,}, {several_parents:,} node(s) with several parents"
    return {
        "node types": node_types,
        "edge types": _some([f"{shown(e['label'])}: {e['edges']:,}" for e in report["edge_types"]]),
        "direction": _direction(report),
        "hierarchy": shape.format(**tree) if tree else "",
        "weights": "{min:g} to {max:g}".format(**weights) if weights else "",
        "times": _times(report["times"]),
        "edge splits": sizes(report["edge_splits"]),
    }


def rows(report: Report) -> dict[str, str]:
    """Describe each column's use, and the first edges and nodes."""
    files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column in report["columns"]:
        files[column["file"]][column["use"]].append(shown(column["name"]))
    columns = [
        f"{shown(file)}: "
        + ", ".join(
            use if it == [use] else f"{_some(it, ' + ')} ({use})" for use, it in uses.items()
        )
        for file, uses in files.items()
    ]
    edges = [_edge(edge, report) for edge in report["first_edges"]]
    plain = all(len(edge) == 2 for edge in report["first_edges"])
    nodes = [_with_fields(_node(it, "id", "type"), it) for it in report["first_nodes"]]
    fields = {field for node in report["first_nodes"] for field in node} - {"id", "type"}
    return {
        "columns": "\n".join(columns),
        "first edges": (", " if plain else "\n").join(edges),
        "first nodes": ("\n" if "text" in fields else ", ").join(nodes) if fields else "",
    }


def _some(items: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(items) - ITEMS_SHOWN:,} more" if items[ITEMS_SHOWN:] else ""
    return separator.join(items[:ITEMS_SHOWN]) + more


def _direction(report: Report) -> str:
    way = report["direction"] and "from {} to {}".format(*map(shown, report["direction"].values()))
    if report["directed"]:
        return f"directed{f', {way}' if way else ''}; the figures below ignore direction"
    if report["direction"] in (None, {"from": "src", "to": "dst"}):
        return ""
    return f"undirected; edges are listed {way}"


def _times(times: Report | None) -> str:
    if not times or times["min"] is None:
        return ""
    first, last = times["dates"] or (f"{times[end]:.15g}" for end in ("min", "max"))
    missing = f", {times['missing']:,} missing" if times["missing"] else ""
    return f"{first} to {last}{' (UTC)' if times['dates'] else ''}{missing}"


def _edge(edge: Report, report: Report) -> str:
    from hgnn_dist.analysis.reading import as_date

    if "time" in edge:
        time, ticks = edge["time"], report["times"]["per_second"]
        edge = edge | {"time": as_date(time, ticks) if ticks else f"{time:.15g}"}
    arrow = "->" if report["directed"] or report["hierarchy"] else "--"
    src, dst = (_node(edge, end, f"{end}_type") for end in ("src", "dst"))
    return _with_fields(f"{src} {arrow} {dst}", edge)


def _node(row: Report, id_key: str, type_key: str) -> str:
    return (f"{shown(row[type_key])}:" if row.get(type_key) else "") + shown(row[id_key])


def _with_fields(name: str, row: Report) -> str:
    keys = ("label", "weight", "time", "split", "text")
    fields = ", ".join(f"{key} {shown(row[key])}" for key in keys if key in row)
    return f"{name} ({fields})" if fields else name
