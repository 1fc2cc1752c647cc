"""One training run on the two hosts, which can be watched, killed and started again."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from two_nodes import Cluster, process_of

from hgnn_dist.runs import checkpoint
from hgnn_dist.runs.folder import RunFolder
from killing import stacks

DEADLINE = 300  # seconds without a new checkpoint, after which a run counts as hung
MAIN = "import benchmarks.killing.stacks, hgnn_dist.__main__"
SCORES = ("val", "test", "baselines", "train_loss", "val_history", "curvatures", "workers")


class Failure(Exception):
    """A run hung, failed or differs."""


class Ended(Exception):
    """A run has ended well, before the moment that was waited for."""


class Run:
    """A run with a cache of its own, so that it has to partition.

    Attributes:
        saved: The epochs and the steps in its newest checkpoint.
        fresh: Whether it has saved one since the last kill.
    """

    def __init__(self, cluster: Cluster, name: str, words: list[str], log: Path) -> None:
        self.cluster, self.folder, self.log = cluster, cluster.shared / name, log
        self.cache, self._stacks = cluster.shared / f"{name}-cache", cluster.shared / "stacks"
        self.variables = {
            stacks.VARIABLE: str(self._stacks),
            "RAY_preload_python_modules": "benchmarks.killing.stacks",
        }
        self._words = [sys.executable, "-c", MAIN, "train", *words, f"output.dir={self.folder}"]
        self._files = RunFolder.at(self.folder).checkpoints
        self._newest, self._stale, self._alive_at = [], set(), time.monotonic()
        self.saved, self.fresh = (0, 0), False

    def start(self, on_nodes: bool = False) -> None:
        """Start a driver on the head. Unless `on_nodes`, several workers get a Ray of their own."""
        variables = self.variables | {"HGNN_DIST_CACHE": str(self.cache)}
        variables |= {} if on_nodes else {"RAY_ADDRESS": "local"}
        with self.log.open("a") as log:
            self.driver = self.cluster.head.start(self._words, variables, stdout=log, stderr=log)

    def note(self, text: str) -> None:
        with self.log.open("a") as log:
            print(f"--- {text}", file=log)

    def workers(self, stale: bool = False) -> list[psutil.Process]:
        """List the Ray workers that have started since the last kill, or all."""
        found = []
        for process in self.cluster.head.processes() + self.cluster.second.processes():
            with suppress(psutil.Error):
                found += [process] * ("RayTrainWorker" in "".join(process.cmdline()[:1]))
        return [it for it in found if stale or it not in self._stale]

    def drafts(self) -> set[Path]:
        return set(self.folder.glob("checkpoints/.*.partial"))

    def wait_for(self, condition: Callable[[], object], pause: float = 0.02) -> None:
        """Raise Ended or Failure if the driver ends first, or the deadline passes."""
        while not condition():
            if (status := self.driver.poll()) is not None:
                raise Failure(f"the run ended with status {status}") if status else Ended
            self._look()
            if time.monotonic() - self._alive_at > DEADLINE:
                self.note(self.stacks_of([process_of(self.driver), *self.workers(stale=True)]))
                raise Failure(f"HUNG for {DEADLINE} s")
            time.sleep(pause)

    def sleep(self, seconds: float, unless: Callable[[], bool] = lambda: False) -> None:
        until = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > until or unless(), 0.005)
        if self.driver.poll() is not None:
            self.wait_for(lambda: False)

    def _look(self) -> None:
        if (newest := self._files.numbers()[:1]) != self._newest:
            history = self._files.newest(self.note)[1]["history"]
            self.saved, self.fresh = (len(history["train_loss"]), history["steps"]), True
            self._newest, self._alive_at = newest, time.monotonic()

    def stacks_of(self, processes: list[psutil.Process]) -> str:
        self._stacks.write_text("")
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(stacks.SIGNAL)
        for _ in range(10):
            time.sleep(0.003)
            if "Current thread" in (text := self._stacks.read_text(errors="replace")):
                break
        return text

    def after_a_kill(self, workers: list[psutil.Process]) -> None:
        self._look()
        self._stale, self.fresh, self._alive_at = (
            self._stale | set(workers),
            False,
            time.monotonic(),
        )

    def finish(self) -> None:
        """Wait for the end, after which no worker of any start may be left."""
        with suppress(Ended):
            self.wait_for(lambda: False)
        if psutil.wait_procs(self.workers(stale=True), timeout=60)[1]:
            raise Failure("a worker outlived the run")

    def outcome(self) -> tuple[dict, dict]:
        """Return all that was trained, and the scores with the steps of every curve on disk."""
        number, content = self._files.newest(self.note)
        state = {name: content.get(name, {}) for name in ("model", "best_model", "moments")}
        shards = [self._files.shard(number, rank) for rank in range(content["table_shards"])]
        state["table"] = list(map(checkpoint.load, shards))
        metrics = json.loads((self.folder / "metrics.json").read_text())
        scores = {name: json.dumps(metrics.get(name)) for name in SCORES}  # so NaN equals NaN
        logs = str(self.folder / "tensorboard")
        events = EventAccumulator(logs, {"scalars": 0}, purge_orphaned_data=False)
        tags = events.Reload().Tags()["scalars"]
        return state, scores | {tag: [it.step for it in events.Scalars(tag)] for tag in tags}
