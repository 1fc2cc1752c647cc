"""The commands that use a trained run: evaluate, embed and predict."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

import hgnn_dist
from hgnn_dist.cli.printing import is_rank_zero, print_table, score_lines
from hgnn_dist.cli.words import listed_names
from hgnn_dist.config.arguments import overrides


def add_to(commands: Any) -> None:
    def command(name: str, run: Callable[[argparse.Namespace], None], summary: str) -> Any:
        parser = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        parser.add_argument("run", metavar="RUN", help="a run folder")
        metavar, text = "key=value", "a data.* or cluster.* setting, such as data.path=OTHER_GRAPH"
        parser.add_argument("words", nargs="*", metavar=metavar, help=text)
        parser.set_defaults(command=run)
        return parser.add_argument

    add = command("evaluate", _evaluate, "score a run, on its own graph or another")
    add("--json", action="store_true", help="print one JSON object")

    add = command("embed", _embed, "write every node's embedding")
    add("--out", required=True, metavar="FILE.parquet", help="with the columns id and embedding")
    add("--space", choices=["hyperboloid", "poincare", "tangent"], help="default: hyperboloid")
    add("--place", metavar="FILE", help="also these new items of a hierarchy, under their parents")

    add = command("predict", _predict, "predict classes, links or parents")
    add("--id", action="append", metavar="ID", help="only these IDs or TYPE:IDs; may be repeated")
    add(
        "--top",
        type=int,
        metavar="K",
        help="answers a node (default: 1 label, 10 links, 5 parents)",
    )
    add("--pairs", metavar="FILE", help="score these pairs of nodes, given as an edge list")
    add("--relation", metavar="R", help="in a knowledge graph, the label of the edges")
    add("--reverse", action="store_true", help="take the ids as dst, and rank their src")
    add("--exact", action="store_true", help="scan all nodes for links, and never use an index")
    add("--place", metavar="FILE", help="rank parents for these items: id, and text or features")
    add("--misplaced", action="store_true", help="list the nodes that fit another parent better")
    add("--explain", action="store_true", help="list the neighbours that each answer rests on")
    add("--truth", action="store_true", help="add each node's split and true label")
    add(
        "--columns",
        action="append",
        metavar="NAME,...",
        help="give these columns of the nodes with their ids",
    )
    add("--out", metavar="FILE", help="a new .parquet or .csv file (default: CSV on stdout)")


def _evaluate(arguments: argparse.Namespace) -> None:
    given = overrides(arguments.words)
    scores = hgnn_dist.evaluate(arguments.run, given, baselines=not arguments.json)
    if not arguments.json:
        print_table(score_lines(scores))
    elif is_rank_zero():
        print(json.dumps(scores))


def _embed(arguments: argparse.Namespace) -> None:
    given = overrides(arguments.words)
    written = hgnn_dist.embed(
        arguments.run, arguments.out, given, space=arguments.space, place=arguments.place
    )
    curvature = written.pop("curvature")
    print_table(written | {"curvature": f"-1/K with K = {curvature:.6g}" if curvature else ""})


def _predict(arguments: argparse.Namespace) -> None:
    nodes, words = arguments.id, arguments.words
    if nodes:  # as in `--id 1 2 3`
        nodes += [word for word in words if "=" not in word]
        words = [word for word in words if "=" in word]
    given = overrides(words)
    options = {"nodes": nodes, "pairs": arguments.pairs, "top": arguments.top}
    options |= {
        "place": arguments.place,
        "misplaced": arguments.misplaced,
        "exact": arguments.exact,
        "explain": arguments.explain,
        "truth": arguments.truth,
        "columns": listed_names(arguments.columns),
    }
    options |= {"relation": arguments.relation, "reverse": arguments.reverse}
    if arguments.out:
        print_table(hgnn_dist.predict_to(arguments.run, arguments.out, given, **options))
        return
    import pyarrow.csv

    table = hgnn_dist.predict(arguments.run, given, **options)
    if is_rank_zero():
        pyarrow.csv.write_csv(table, sys.stdout.buffer)
