"""The options of `hgnn-dist motifs`, and its answers as text."""

import argparse
import json

import hgnn_dist
from hgnn_dist.cli.words import paths_and_overrides
from hgnn_dist.errors import InputError


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find the most frequent connected patterns, and write them as queries."
    add = parser.add_argument
    add("target", metavar="TARGET", help="a file, a folder, a store or a data set's name")
    add("words", nargs="*", metavar="key=value", help="a data.* setting")
    add("--size", type=int, required=True, metavar="N", help="nodes in a motif, from 2 to 20")
    add("--top", type=int, default=10, metavar="K", help="motifs to find (default: 10)")
    add("--out", required=True, metavar="DIR", help="the folder to create")
    add(
        "--directed",
        action=argparse.BooleanOptionalAction,
        help="whether motifs have direction (default: as the target's format has it)",
    )
    add(
        "--timeout",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="search this long after the first round, unless proven sooner (default: 60)",
    )
    add("--json", action="store_true", help="print one JSON line per motif")
    add("--workers", type=int, default=1, metavar="N", help="share the search, on Ray")
    add("--model", metavar="RUN", help="not used: exact counts find more frequent motifs")
    parser.set_defaults(command=_run)


def _run(arguments: argparse.Namespace) -> None:
    paths, overrides = paths_and_overrides([arguments.target, *arguments.words])
    if len(paths) != 1:
        raise InputError(f"give one target besides the settings, not {len(paths)}.")
    names = "size", "top", "out", "directed", "timeout", "workers", "model"
    found = hgnn_dist.motifs(paths[0], overrides, **{it: getattr(arguments, it) for it in names})
    for motif in found:
        line = f"{motif['file']}: frequency {motif['frequency']:,}"
        print(json.dumps(motif) if arguments.json else line)
    if found and not arguments.json:
        print(f"{'Proven' if found[0]['proven'] else 'Not proven'} to be the most frequent.")
