"""The argument parser and exit statuses of all commands, and `train` and `partition`."""

import argparse
import errno
import logging
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import hgnn_dist
from hgnn_dist.cli import (
    cache_command,
    doctor_command,
    inspect_command,
    match_command,
    motifs_command,
    plot_command,
    run_commands,
    submit_command,
    sweep_command,
)
from hgnn_dist.cli.printing import print_table, score_lines
from hgnn_dist.config.arguments import config_and_overrides, overrides
from hgnn_dist.errors import HgnnError, InputError, is_out_of_memory


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse a command line. The result's `command` is the function that carries it out."""
    parser = _parser()
    # argparse cannot take key=value words on both sides of an option, and leaves some in `rest`.
    arguments, rest = parser.parse_known_args(argv)
    if options := [word for word in rest if word.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(options)}")
    arguments.words += rest
    return arguments


def run(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input and 1 for any other failure."""
    arguments = parse(argv)
    log, handler = logging.getLogger("hgnn_dist"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        arguments.command(arguments)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (HgnnError, OSError, MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not is_out_of_memory(error):
            raise
        print(f"hgnn-dist: error: {_message(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("hgnn-dist: interrupted.", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
    return 0


def _message(error: Exception) -> str:
    if is_out_of_memory(error):
        if "CUDA" in str(error):
            return "the GPU ran out of memory. Free some, or set cluster.device=cpu."
        return "out of memory. docs/limits.md says what each command holds."
    if not isinstance(error, OSError):
        return str(error)
    if error.filename:
        return f"{error.filename}: {error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):  # every other write has a name
        return f"{error.strerror}, in standard output or in {tempfile.gettempdir()} (TMPDIR)."
    return str(error)


def _parser() -> argparse.ArgumentParser:
    # Abbreviated options are refused, since a new option could make them ambiguous.
    strict: Any = partial(argparse.ArgumentParser, allow_abbrev=False)
    summary = "Hyperbolic graph networks and subgraph matching, across workers."
    parser = strict(prog="hgnn-dist", description=summary)
    commands = parser.add_subparsers(
        title="commands", required=True, metavar="COMMAND", parser_class=strict
    )

    train = commands.add_parser(
        "train",
        help="train a model",
        usage="%(prog)s [CONFIG.yaml] [key=value ...]",
        description="Train a model. Every key has a default; docs/configuration.md lists them.",
        epilog="example: hgnn-dist train data.path=my_graph task=link_prediction cluster.workers=2",
    )
    train.add_argument("words", nargs="*", metavar="key=value", help="a setting; the last one wins")
    train.set_defaults(command=_train)
    sweep_command.add_to(commands.add_parser("sweep", help="tune, and repeat over seeds"))

    partition = commands.add_parser(
        "partition",
        help="write a partitioned store (train does this by itself)",
        description="Split and partition a graph into a store that can be given as data.path.",
    )
    partition.add_argument("source", metavar="SOURCE", help="a file, a folder, a URI or `sir`")
    partition.add_argument("--parts", type=int, required=True, metavar="N", help="partitions")
    partition.add_argument("--out", required=True, metavar="DIR", help="the folder to create")
    partition.add_argument(
        "words", nargs="*", metavar="key=value", help="a data.* setting, or cluster.workers"
    )
    partition.set_defaults(command=_partition)
    inspect_command.add_to(commands.add_parser("inspect", help="describe a graph"))
    run_commands.add_to(commands)
    plot_command.add_to(
        commands.add_parser("plot", help="draw a run's embeddings, curves or matches")
    )
    match_command.add_to(commands.add_parser("match", help="find subgraphs in a target"))
    motifs_command.add_to(commands.add_parser("motifs", help="find the most frequent subgraphs"))
    submit = commands.add_parser("submit", help="run a command on a Ray cluster")
    submit_command.add_to(submit, parse)
    doctor_command.add_to(commands.add_parser("doctor", help="check a machine or a cluster"))
    cache_command.add_to(commands.add_parser("cache", help="list the cache, or free room in it"))
    return parser


def _train(arguments: argparse.Namespace) -> None:
    result = hgnn_dist.train(*config_and_overrides(arguments.words))
    epochs = ""
    if seconds := result["epoch_seconds"]:  # empty for a task that takes no gradient steps
        median = statistics.median(seconds)
        epochs = f"{result['epochs']} (best: {result['best_epoch']}), {median:.2f} s each"
    lines = {
        "run": result["run_dir"],
        "epochs": epochs,
        "workers": f"{result['workers']} on {result['device']}, "
        f"largest replica difference {result['replica_max_diff']:g}",
        "curvatures": ", ".join(f"{curvature:.4f}" for curvature in result["curvatures"]),
    }
    lines |= score_lines(result)
    if result["restarts"]:
        lines["restarts"] = str(result["restarts"])
    if result["skipped_steps"]:
        lines["skipped"] = f"{result['skipped_steps']} step(s) that were not finite"
    print_table(lines)


def _partition(arguments: argparse.Namespace) -> None:
    given = overrides(arguments.words)
    print_table(hgnn_dist.partition(arguments.source, arguments.parts, arguments.out, given))
