"""The `hgnn-dist cache` command."""

import argparse
import os

import hgnn_dist
from hgnn_dist.errors import InputError


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "List the cache, which is the folder HGNN_DIST_CACHE if that is set."
    parser.add_argument(
        "--prune", action="store_true", help="remove all that is not in use and can be made again"
    )
    parser.set_defaults(command=_cache, words=[])


def _cache(arguments: argparse.Namespace) -> None:
    if arguments.words:
        raise InputError(f"{arguments.words[0]}: `cache` takes no arguments but --prune.")
    result = hgnn_dist.cache(prune=arguments.prune)
    entries, folder = result["entries"], result["cache_dir"]
    for entry in entries:
        size = "" if entry["kind"] == "other" else _size(entry["bytes"])
        name = os.path.relpath(entry["path"], folder)
        source = f" from {entry['source']}" if entry["source"] else ""
        state = "removed" if arguments.prune else "can be pruned"
        state = f"kept: {entry['kept']}" if entry["kept"] else state
        line = f"{entry['kind']:<9}{size:>9}  {name}{source}\n{'':<20}{state}"
        print(line.encode(errors="backslashreplace").decode())  # a file's name may be no text
    total = sum(entry["bytes"] for entry in entries)
    spare = sum(entry["bytes"] for entry in entries if not entry["kept"])
    if arguments.prune:
        print(f"Freed {_size(result['freed'])}. {folder} now holds {_size(total - spare)}.")
    else:
        advice = f" `hgnn-dist cache --prune` would free {_size(spare)}." if spare else ""
        print(f"{folder} holds {_size(total)}.{advice}")


def _size(count: float) -> str:
    for unit in ("kB", "MB", "GB", "TB"):
        if (count := count / 1000) < 1000 or unit == "TB":
            break
    return f"{count:.1f} {unit}"
