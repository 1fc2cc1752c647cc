"""Tells what a process was doing when it was killed. Drivers and Ray's workers import this."""

import faulthandler
import os
import re
import signal
from pathlib import Path

VARIABLE, SIGNAL = "KILLS_STACKS", signal.SIGURG  # a process that is not listening yet ignores it
START_UP, WRITING = "start-up", "half-written checkpoint"
PHASES = {  # by a frame of the stack; the first that is found counts
    "partitioning": r"hgnn_dist/(partitioning|datasets)/\S+ line \d+ in store_for",
    "final scoring": r"recorder.py\S+ line \d+ in finish",
    "saving": r"recorder.py\S+ line \d+ in save",
    "evaluation": r"recorder.py\S+ line \d+ in validate",
    "training": r"trainer.py\S+ line \d+ in (train|end)_epoch",
    "initial weights": r"line \d+ in (initialise|warm_start)\n",
}


def phase_of(stacks: str) -> str:
    return next((name for name, frame in PHASES.items() if re.search(frame, stacks)), START_UP)


if path := os.environ.get(VARIABLE):
    faulthandler.register(SIGNAL, Path(path).open("a"))  # noqa: SIM115
