"""A task on one worker or two: an unbroken run, the killed runs, and their comparison."""

import random
import shutil
import time
from contextlib import suppress
from itertools import count, cycle, islice, takewhile
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from two_nodes import Cluster, hgnn_dist, process_of, two_nodes

from killing import stacks, tasks
from killing.run import Ended, Failure, Run

VICTIMS = LONE, DRIVER, WORKER, NODE, HEAD = "lone driver", "driver", "worker", "node", "head node"
ON_RAY = [WORKER, NODE, DRIVER, HEAD, WORKER, NODE]
MOMENTS = {"starting": 3, "running": 5, "writing": 2}  # with their weights


class Kill(NamedTuple):
    """Whom to kill, and when. `progress` is the share of the steps that must be saved by then."""

    victim: str
    moment: str
    progress: float


def plan(workers: int, kills: int, rng: random.Random) -> list[Kill]:
    """Draw the kills. The last is aimed at the final scoring, and a driver's first at the store."""
    victims = list(islice(cycle(ON_RAY if workers > 1 else [LONE]), kills))
    rng.shuffle(victims)
    moments = rng.choices(list(MOMENTS), list(MOMENTS.values()), k=kills)
    if kills > 2:
        victims.insert(0, victims.pop(victims.index(DRIVER if workers > 1 else LONE)))
        moments[0] = "partitioning"
    moments[-1] = "ending"
    return list(map(Kill, victims, moments, sorted(0.85 * rng.random() for _ in moments)))


class Scenario:
    """Kills runs of one task, by the times that its unbroken run took to reach each milestone."""

    def __init__(self, cluster: Cluster, words: list[str], log: Path, rng: random.Random) -> None:
        self.cluster, self.words, self.log, self.rng = cluster, words, log, rng
        self.done: list[dict] = []
        self._ray_is_up, self._seconds, self._numbers = False, {}, count(1)
        self._misses = 0  # runs in a row that have ended before the next kill

    def _new_run(self, kind: str) -> Run:
        return Run(self.cluster, f"{kind}-{next(self._numbers)}", self.words, self.log)

    def run_unbroken(self) -> None:
        self.whole = run = self._new_run("whole")
        began = time.monotonic()
        milestones = {
            "reading": (run.cache / "stores").exists,
            "claimed": (run.folder / "run.json").exists,
            "workers": lambda: run.fresh or run.workers(),
            "saved": lambda: run.fresh,
        }
        run.start()
        for name, reached in milestones.items():
            run.wait_for(reached, 0.05)
            self._seconds[name] = time.monotonic() - began
        saved_at = {}

        def is_scored() -> bool:
            saved_at.setdefault(run.saved, time.monotonic() - began)
            return (run.folder / "metrics.json").exists()

        run.wait_for(is_scored)
        self._seconds |= {"trained": saved_at[run.saved], "scored": time.monotonic() - began}
        run.finish()
        run.note(f"unbroken: { ({name: round(it, 1) for name, it in self._seconds.items()}) }")

    def run_broken(self, kills: list[Kill]) -> None:
        """Deal out `kills`, and remove each from the list. A run may end before the last."""
        self._start(run := self._new_run("broken"), kills)
        with suppress(Ended):
            while kills:
                self._wait_for_the_moment(run, kills[0])
                self._kill(run, kills)
                self._misses = 0
        self._misses += 1
        run.finish()
        (state, scores), (whole_state, whole_scores) = run.outcome(), self.whole.outcome()
        try:
            torch.testing.assert_close(state, whole_state, rtol=0, atol=0, equal_nan=True)
        except AssertionError as error:
            raise Failure(f"the weights differ: {' '.join(str(error).split())}") from None
        if names := [it for it in scores | whole_scores if scores.get(it) != whole_scores.get(it)]:
            raise Failure(f"these scores or curves differ: {', '.join(names)}")

    def _start(self, run: Run, kills: list[Kill]) -> None:
        """Use the two nodes only if one is to be killed in this driver's time."""
        meanwhile = len(list(takewhile(lambda it: it.victim != DRIVER, kills)))
        on_nodes = any(it.victim in (NODE, HEAD) for it in kills[:meanwhile])
        if on_nodes and not self._ray_is_up:
            self.cluster.start_head(**run.variables)
            self.cluster.start_second(**run.variables)
            self._ray_is_up = True
        run.start(on_nodes)

    def _wait_for_the_moment(self, run: Run, kill: Kill) -> None:
        """A wait is cut short once its stage is over, as on a machine that has become faster."""
        at, (epochs, steps) = self._seconds, self.whole.saved
        share = self.rng.random() / 2**self._misses
        if kill.moment == "partitioning":
            run.wait_for((run.cache / "stores").exists)
            run.sleep(share * (at["claimed"] - at["reading"]))
        elif kill.moment == "starting" and kill.victim == WORKER:
            run.wait_for(run.workers, 0.2)
            run.sleep(share * (at["saved"] - at["workers"]), lambda: run.fresh)
        elif kill.moment == "starting":
            run.sleep(share * at["saved"], lambda: run.fresh)
        elif kill.moment == "ending":
            run.wait_for(lambda: run.fresh and run.saved == self.whole.saved)
            run.sleep(share * (at["scored"] - at["trained"]))
        else:
            run.wait_for(lambda: run.fresh and run.saved[1] >= kill.progress * steps)
            epoch, reached = (at["trained"] - at["saved"]) / max(epochs, 1), run.saved[0]
            run.sleep(share * epoch, lambda: run.saved[0] > reached + 1)

    def _kill(self, run: Run, kills: list[Kill]) -> None:
        victim, workers, old = kills[0].victim, run.workers(), run.drafts()
        if victim == WORKER and not workers:
            run.wait_for(run.workers, 0.2)
            workers = run.workers()
        try:
            driver = process_of(run.driver)
        except psutil.NoSuchProcess:
            raise Ended from None
        host = {NODE: self.cluster.second, HEAD: self.cluster.head}.get(victim)
        aims = [self.rng.choice(workers)] if victim == WORKER else [driver]
        aims = sorted(host.processes(), key=lambda it: it not in workers) if host else aims
        if kills[0].moment == "writing":
            run.wait_for(lambda: run.drafts() - old, 0.0003)
            phase = "saving"
        else:
            phase = stacks.phase_of(run.stacks_of(workers[:1] or [driver]))
        for process in aims:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victim in (LONE, DRIVER, HEAD) and run.driver.wait() == 0:
            raise Ended
        time.sleep(0.2)
        phase = stacks.WRITING if run.drafts() - old else phase
        run.after_a_kill(workers + run.workers())
        self.done.append({"victim": kills.pop(0).victim, "phase": phase, "step": run.saved[1]})
        run.note(f"killed: {self.done[-1]}")
        if host:
            self.cluster.second.crash()
        if victim == NODE:
            self.cluster.start_second(**run.variables)
        if victim == HEAD:
            self.cluster.head.crash()
            self._ray_is_up = False
        if victim in (LONE, DRIVER, HEAD):
            self._start(run, kills)


def last_compiled() -> float:
    indexes = tasks.CONFIGS.with_name("hgnn_dist").rglob("*.nbi")
    return max((it.stat().st_mtime for it in indexes), default=0)


def try_scenario(task: str, workers: int, kills: int, seed: int, out: Path) -> dict:
    """Return the `kills` that were made, and any `failure`, whose runs are then copied to `out`."""
    name, began, failure = f"{task}-{workers}", time.monotonic(), None
    rng, log = random.Random(f"{name} {seed}"), out / f"{name}.log"
    log.write_text("")
    with two_nodes(start=False) as cluster:
        tasks.write_data(data := cluster.shared / "data")
        if "init_from" in tasks.TASKS[task]:
            earlier = [*tasks.words_of(tasks.EARLIER, data), f"output.dir={data}/earlier"]
            cluster.head.run(hgnn_dist("train", *earlier)).check_returncode()
        words = [*tasks.words_of(tasks.TASKS[task], data), f"cluster.workers={workers}"]
        scenario, left = Scenario(cluster, words, log, rng), plan(workers, kills, rng)
        try:
            compiled = last_compiled()
            scenario.run_unbroken()
            if last_compiled() != compiled:  # so its times are too long to go by
                scenario.run_unbroken()
            while left:
                scenario.run_broken(left)
        except Failure as error:
            failure = str(error)
            cluster.head.crash()
            cluster.second.crash()
            shutil.rmtree(out / name, ignore_errors=True)
            shutil.copytree(cluster.shared, out / name)
    return {"kills": scenario.done, "failure": failure, "seconds": time.monotonic() - began}
