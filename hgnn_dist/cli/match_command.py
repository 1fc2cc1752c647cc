"""The options of `hgnn-dist match`, and its answers as text."""

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import hgnn_dist
from hgnn_dist.cli.words import listed_names, paths_and_overrides
from hgnn_dist.errors import InputError

GRAPHS_SHOWN = 20
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find whether, where and how each query occurs in the target."
    add = parser.add_argument
    add("target", metavar="TARGET", help="a file, a folder, a store or a data set's name")
    add(
        "words",
        nargs="*",
        metavar="QUERY",
        help="a file of queries of up to 256 nodes, or a data.* or cluster.* setting as key=value",
    )
    repeated = partial(add, action="append")
    repeated("--pattern", metavar="TEXT", help="a query such as '(a:C)--(b:N|O)--(c)'; repeatable")
    repeated("--at", metavar="NODE=ID", help="map this query node to this id, or to any of several")
    repeated("--graph", metavar="NAME", help="search only this member graph; repeatable")
    add("--induced", action="store_true", help="matched nodes may have no further edges")
    add(
        "--directed",
        action=argparse.BooleanOptionalAction,
        help="read edges as src -> dst (default: as the target's format has it)",
    )
    add("--unique", action="store_true", help="count each subgraph once, not each of its mappings")
    add("--once-per-graph", action="store_true", help="find one mapping in each member graph")
    add("--by-graph", action="store_true", help="give the count in each member graph")
    add(
        "--estimate",
        action="store_true",
        help="estimate the count, with a 95%% interval, within --timeout (default: 1)",
    )
    add("--missing", type=int, metavar="K", help="also list places that lack up to K query edges")
    add("--limit", type=int, metavar="N", help="stop a query after N matches; 1 only decides")
    add("--timeout", type=float, metavar="SECONDS", help="stop a query after this long")
    add("--out", metavar="FILE", help="write every mapping found, as .parquet, .csv or .tsv")
    repeated("--columns", metavar="NAME,...", help="give these columns of the nodes with their ids")
    add("--plot", metavar="FILE", help="draw the first mapping, as .png, .svg or .pdf")
    add("--json", action="store_true", help="print one JSON line per query")
    add("--workers", type=int, default=1, metavar="N", help="share queries and indexing, on Ray")
    add("--device", default="cpu", choices=["cpu", "cuda"], help="where workers build the index")
    add("--model", metavar="RUN", help="rank the likely places, and verify them")
    add("--index", metavar="DIR", help="where the model's index is kept (default: the cache)")
    add("--top", type=int, default=10, metavar="K", help="places to report (default: 10)")
    add(
        "--approximate",
        action="store_true",
        help="let the model answer what --timeout (default: 10) leaves unsettled",
    )
    add("--alignment", action="store_true", help="add the best place's alignment matrix to --json")
    parser.set_defaults(command=_run)


def _run(arguments: argparse.Namespace) -> None:
    options = vars(arguments).copy()
    paths, overrides = paths_and_overrides([options.pop("target"), *options.pop("words")])
    if len(paths) < (1 if arguments.pattern else 2):
        raise InputError("give a target and at least one query or --pattern, besides the settings.")
    options["columns"] = listed_names(arguments.columns)
    as_json = options.pop("json")
    del options["command"]  # what is left are the keyword arguments of `match`
    counted = "subgraph(s)" if arguments.unique else "mapping(s)"

    def show(answer: dict[str, Any]) -> None:
        print(json.dumps(answer) if as_json else _describe(answer, counted), flush=True)

    hgnn_dist.match(paths[0], paths[1:], overrides, on_answer=show, **options)


def _rounded(number: float) -> str:
    """Format an estimate. It may be an integer that is too large for a float."""
    return f"{round(number):,}" if number < 1e9 else f"{Decimal(number):.3g}"


def _summary(answer: dict[str, Any], counted: str) -> str:
    verdict = {True: "found", False: "not found", None: "unsettled"}[answer["found"]]
    if "estimate" in answer and not answer["complete"]:
        estimate, low, high = (_rounded(answer[key]) for key in ("estimate", "low", "high"))
        basis = " (predicted)" if answer["basis"] == "predicted" else ""
        if answer["estimate"] == answer["count"] and answer["high"] > 2 * answer["count"]:
            return f"{verdict}{basis}, {low} to {high} {counted}; for an estimate, raise --timeout"
        return f"{verdict}{basis}, about {estimate} {counted} (95% interval {low} to {high})"
    parts = [verdict if answer["found"] is None else f"{verdict} ({answer['basis']})"]
    if answer["count"]:
        parts.append(f"{'' if answer['complete'] else 'at least '}{answer['count']:,} {counted}")
    if not answer["complete"]:
        parts.append("search cut short")
    return ", ".join(parts)


def _beside(cells: Iterable[Any]) -> str:
    """Format a node's carried columns."""
    shown = ", ".join(str(it) for it in cells if it is not None)
    return shown and f" ({shown})"


def _mapping(record: dict[str, Any]) -> str:
    from hgnn_dist.matching.exact.node_types import names_in

    pairs = enumerate(zip(names_in(record, "query"), names_in(record, "target"), strict=True))
    columns = record.get("columns", {}).values()
    return ", ".join(f"{u}->{v}{_beside(it[at] for it in columns)}" for at, (u, v) in pairs)


def _escaped(line: str) -> str:
    """Escape what a terminal would obey instead of show, such as a carriage return in an id."""
    return CONTROLS.sub(lambda it: it[0].encode("unicode_escape").decode(), line)


def _near_lines(answer: dict[str, Any]) -> Iterator[str]:
    from hgnn_dist.matching.exact.node_types import NodeName

    for place in answer["near"]:
        types = place.get("missing_types", [[None, None]] * len(place["missing"]))
        edges = zip(place["missing"], types, strict=True)
        missing = ", ".join("({}, {})".format(*map(NodeName, *edge)) for edge in edges)
        where = f" in graph {place['graph']}" if "graph" in place else ""
        yield f"near{where}, missing {missing or 'nothing'}: {_mapping(place)}"
    if not answer["near_complete"]:
        yield "the search for near matches was cut short"
    elif not answer["near"]:
        yield "no near match (proven)"


def _describe(answer: dict[str, Any], counted: str) -> str:
    from hgnn_dist.matching.exact.node_types import NodeName

    lines = [f"{answer['query']}: {_summary(answer, counted)}, {answer['seconds']:.3g} s"]
    if "counts" in answer:
        pairs = zip(answer["graphs"], answer["counts"], strict=True)
        lines += [f"in graph {name}: {count:,}" for name, count in pairs]
    elif graphs := answer.get("graphs"):
        more = ", ..." if len(graphs) > GRAPHS_SHOWN else ""
        lines.append(
            f"in {len(graphs):,} graph(s): {', '.join(map(str, graphs[:GRAPHS_SHOWN]))}{more}"
        )
    if example := answer.get("example"):
        lines.append(f"first: {_mapping(example)}")
    if "near" in answer:
        lines += _near_lines(answer)
    for place in answer.get("places", ()):
        where = "" if place["graph"] is None else f" in graph {place['graph']}"
        anchor = NodeName(answer["query_anchor"], answer.get("query_anchor_type"))
        where = _beside(place.get("columns", {}).values()) + where
        image = NodeName(place["anchor"], place.get("anchor_type"))
        lines.append(
            f"predicted place: {anchor}->{image}{where}, score "
            f"{place['score']:.4g}, {_standing(place)}"
        )
    return "\n  ".join(map(_escaped, lines))


def _standing(place: dict[str, Any]) -> str:
    if place["verdict"] != "undecided":
        return str(place["verdict"]).replace("_", " ")
    return f"undecided, {'accepted' if place['accepted'] else 'rejected'} by the model"
