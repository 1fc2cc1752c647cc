"""The options of `hgnn-dist inspect`, and its report as text."""

import argparse
import json
from typing import Any

import hgnn_dist
from hgnn_dist.cli import understood
from hgnn_dist.cli.printing import print_table
from hgnn_dist.cli.words import paths_and_overrides
from hgnn_dist.config.arguments import overrides
from hgnn_dist.errors import InputError

CLASSES_SHOWN = 6
VALUES = "{min:g} to {max:g}, median {median:g}, on {labelled_nodes:,} nodes"


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Report how a graph is read, and its counts, degrees and hyperbolicity."
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a file, a folder, a data set's name or a generator")
    add("words", nargs="*", metavar="key=value", help="a data.* setting")
    add("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(command=_run)


def _run(arguments: argparse.Namespace) -> None:
    paths, given = paths_and_overrides([arguments.source, *arguments.words])
    if not paths:
        raise InputError("give a source, besides the settings.")
    report = hgnn_dist.inspect(paths[0], given | overrides(paths[1:]))
    if arguments.json:
        print(json.dumps(report))
    else:
        print_table(_describe(report))


def _describe(report: dict[str, Any]) -> dict[str, str]:
    nodes, components, degrees = report["nodes"], report["components"], report["degrees"]
    edges = f"{report['edges']:,}"
    if report["listed_edges"] != report["edges"]:
        edges += f" distinct pairs, from {report['listed_edges']:,} as listed"
    if report["edge_labels"]:
        edges += f", with {report['edge_labels']:,} label(s)"
    features = f"{report['features']:,}" if report["features"] else "none"
    tasks = [f"{task} ({reason})" for task, reason in report["tasks"].items()]
    return {
        "nodes": f"{nodes:,} ({report['isolated_nodes']:,} isolated)",
        "edges": edges,
        **understood.kinds(report),
        "features": "known once the text is encoded" if report["features"] is None else features,
        "text": _text(report["text"]),
        "graphs": f"{report['graphs']:,}" if report["graphs"] else "",
        "splits": understood.sizes(report["splits"]),
        **understood.rows(report),
        "components": f"{components['count']:,}; the largest has {components['largest']:,} nodes "
        f"({components['largest'] / nodes:.1%})",
        "degrees": "min {min:,}, median {median:g}, mean {mean:.2f}, 99th percentile {p99:,.0f}, "
        "max {max:,}".format(**degrees),
        "labels": _labels(report["labels"]) if report["labels"] or not report["values"] else "",
        "values": VALUES.format(**report["values"]) if report["values"] else "",
        **_hyperbolicity(report["hyperbolicity"]),
        "hyperbolic space": report["advice"],
        "suits": "\n".join(tasks) or "no training task; `match` can still search it",
        "start with": report.get("command") or "",
        "notes": "\n".join(report["notes"]),
    }


def _text(text: dict[str, Any] | None) -> str:
    if not text:
        return ""
    # Hashing may leave the text out of the features, and a note then says so.
    model = "" if text["encoder"] == "hashed" else f", encoded by {text['encoder']}"
    return f"on {text['nodes']:,} nodes{model}"


def _labels(labels: dict[str, Any] | None) -> str:
    if not labels or not labels["classes"]:
        return "none"
    classes, total = labels["classes"], labels["labelled_nodes"]
    shares = [
        f"{understood.shown(it['label'])}: {100 * it['nodes'] / total:.3g}%" for it in classes
    ]
    if len(shares) > CLASSES_SHOWN + 1:
        shares[CLASSES_SHOWN - 1 : -1] = ["..."]
    several = ", some of which have several" if labels["multi_label"] else ""
    return f"{len(classes):,} class(es) on {total:,} nodes{several}\n{', '.join(shares)}"


def _hyperbolicity(gromov: dict[str, Any] | None) -> dict[str, str]:
    if gromov is None:
        return {"delta": "undefined: no four nodes are connected"}
    bound = "" if gromov["exact"] else "at least "
    return {
        "distances": f"mean {gromov['mean_distance']:.1f}, diameter {bound}{gromov['diameter']:,}",
        "delta": f"{bound}{gromov['delta']:g}; relative to the diameter "
        f"{gromov['relative_delta']:.2f} (a tree has 0, a square grid 1)\n"
        f"mean {gromov['mean_delta']:.3f} over {gromov['sampled_nodes']:,} nodes; "
        f"{gromov['rewired_mean_delta']:.3f} with the edges rewired at random",
    }
