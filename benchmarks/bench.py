"""Time hgnn-dist beside its peers, and print the ratios as Markdown. Linux only.

Run it on an idle machine. Data sets are looked up under HGNN_DIST_DATA, and never downloaded.
"""

import argparse
import importlib
import logging
import os
import tempfile
import time
import warnings
from pathlib import Path

SECTIONS = (
    "standard",
    "grid",
    "gat",
    "aggregation",
    "typed",
    "workers",
    "start",
    "reading",
    "matching",
    "exact",
    "shards",
    "members",
    "index",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default a GPU, if present")
    parser.add_argument("--quick", action="store_true", help="try the script on tiny graphs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}. Choose from {', '.join(SECTIONS)}.")

    os.environ["OMP_NUM_THREADS"] = "1"  # libraries read it as they load
    import torch

    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda, but torch finds no GPU.")
    on_gpu = arguments.device != "cpu" and torch.cuda.is_available()
    cores = sorted(os.sched_getaffinity(0))
    if not on_gpu:
        os.sched_setaffinity(0, cores[-1:])

    from report import Skipped, say
    from speed.setting import Setting

    from hgnn_dist.training.allocator import keep_freed_memory

    keep_freed_memory()  # training does, so the peers get it too
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", ".*torch.jit.script.*")
    place = torch.cuda.get_device_name(0) if on_gpu else "one pinned core"
    say(f"On {place}, with torch {torch.__version__}.")
    if arguments.quick:
        say("The graphs are tiny, so figures and verdicts only show that the script works.")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        device = torch.device("cuda:0" if on_gpu else "cpu")
        setting = Setting(device, arguments.quick, tuple(cores), Path(scratch))
        for name in arguments.sections or SECTIONS:
            say(f"## {name}")
            start = time.perf_counter()
            try:
                importlib.import_module(f"speed.{name}").run(setting)
            except Skipped as reason:
                say(f"Skipped: {reason}")
            else:
                say(f"This section took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
