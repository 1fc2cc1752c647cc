"""Timing training commands that take turns at the same cores, a second at a time.

A shared machine's speed drifts by a tenth within a minute, so commands that run one after another
cannot be compared to a few per cent. Here all but one are suspended, with all their processes.
"""

import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from hgnn_dist.runs.folder import RunFolder
from speed.commands import finish, python, train_words
from speed.internals import epoch_times
from speed.setting import Keys

TURN_SECONDS = 1.0
LOG_DELAY = 0.05  # at most this long after its end, an epoch is logged

Command = tuple[Keys, Sequence[int]]  # the settings of a run, and its cores


class Runs:
    """Runs that work side by side. They are suspended except during `turn`."""

    def __init__(self, runs: dict[str, subprocess.Popen]) -> None:
        self._folders, self._turns = list(runs), []
        for folder, process in runs.items():
            while not RunFolder.at(folder).checkpoints.numbers():  # the first epoch is not timed
                if process.poll() is not None:
                    finish(process)
                time.sleep(0.2)
        commands = [psutil.Process(it.pid) for it in runs.values()]
        self._processes = [it for each in commands for it in (each, *each.children(True))]
        self.send(signal.SIGSTOP)

    def send(self, number: int) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def turn(self) -> None:
        self.send(signal.SIGCONT)
        start = time.time()
        time.sleep(TURN_SECONDS)
        self._turns.append((start, time.time()))
        self.send(signal.SIGSTOP)

    def rates(self, parts: int) -> np.ndarray:
        """Return the [parts] epochs a second of all runs together, in equal parts of the turns.

        Only training counts, and not the validation and the checkpoint between two epochs.
        """
        starts, stops = np.array(self._turns).T
        total = np.zeros(parts)
        for folder in self._folders:
            ends, lengths = (it[:, None] for it in epoch_times(folder))
            # [epochs, turns] the seconds that each epoch had of each turn
            had = (np.minimum(ends, stops) - np.maximum(ends - lengths, starts)).clip(0)
            whole = (ends - lengths > starts[0]) & (ends < stops[-1])
            # An epoch that was logged at the start of a turn may have ended in the one before.
            sure = ~((ends > starts - LOG_DELAY) & (ends < starts + LOG_DELAY)).any(1)
            had = had[whole[:, 0] & sure]
            done = had / had.sum(axis=1, keepdims=True)
            for part, turns in enumerate(np.array_split(np.arange(len(starts)), parts)):
                total[part] += done[:, turns].sum() / had[:, turns].sum()
        return total


@contextmanager
def started(config: Path, commands: Sequence[Command]) -> Iterator[Runs]:
    """Yield runs that have finished an epoch. They are ended as by Ctrl-C."""
    with ExitStack() as stack:
        processes = {}
        for keys, cores in commands:
            processes[keys["output.dir"]] = process = python(train_words(config, keys), cores)
            stack.callback(_end, process)
        runs = Runs(processes)
        stack.callback(runs.send, signal.SIGCONT)
        yield runs


def _end(process: subprocess.Popen) -> None:
    if process.poll() is None:
        process.terminate()
        process.communicate()
