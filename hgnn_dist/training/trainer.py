"""The loop that every worker runs, for every task."""

import dataclasses
import math
import time
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import torch
from torch import Tensor

from hgnn_dist import checkpoint
from hgnn_dist.config import Config
from hgnn_dist.errors import InputError, TrainingError
from hgnn_dist.formats import METRICS
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.run_folder import RunFolder
from hgnn_dist.tasks import TASKS
from hgnn_dist.tasks.task import Task
from hgnn_dist.training.allocator import keep_freed_memory
from hgnn_dist.training.history import History
from hgnn_dist.training.monitor import Curves, Stopwatch, peak_memory_mb
from hgnn_dist.training.optimizer import optimizer_for
from hgnn_dist.training.progress import Progress, Report
from hgnn_dist.training.replicas import Replica

MAX_SKIPS_IN_A_ROW = 10
LOG_EVERY_STEPS = 10
REPORT_EVERY_SECONDS = 0.5


class Job(NamedTuple):
    """All that a worker is told: plain values and absolute paths."""

    config: Config
    store: Path
    run: RunFolder


def run_job(job: Job, group: Group, report: Report) -> None:
    """Train to the end and write metrics.json. Every worker of the group calls this."""
    if not all(group.gather(job.store.is_dir() and job.run.record.is_file())):
        raise InputError(
            f"not every worker can see {job.store} and {job.run.path}. Put HGNN_DIST_CACHE and "
            "output.dir on storage that all hosts mount at the same path."
        )
    keep_freed_memory()
    task = TASKS[job.config.task](job.config, Store(job.store), group)
    # The caller's random state is left as it was found.
    with torch.random.fork_rng([group.device] if group.device.type == "cuda" else []):
        Trainer(task, job.run, report).fit()


class Trainer:
    def __init__(self, task: Task, run: RunFolder, report: Report) -> None:
        self.task, self.run, self.group, self.settings = task, run, task.group, task.config.train
        self.leads = self.group.rank == 0
        self.report = report if self.leads else lambda news: None
        torch.manual_seed(self.settings.seed)
        self.model = task.build_model().to(self.group.device)
        self.optimizer = optimizer_for(self.model, self.settings)
        self.replica = Replica(self.model, self.optimizer, self.group)
        self.history = History()
        self.best: dict[str, Tensor] = {}
        if run.checkpoint("last").exists():
            self._restore()
        self.replica.copy_from_first()
        self.curves = Curves(run.tensorboard if self.leads else None, self.history.steps + 1)
        self._reported = 0.0

    def fit(self) -> None:
        with closing(self.curves):
            # A batch that is not learned from, so that no epoch's time includes compilation.
            self.replica.backward(self.task.loss(self.model, next(self.task.batches(0))))
            self.group.barrier()
            while not self.history.finished(self.settings):
                self._train_epoch()
                self._check_replicas()
                self._validate()
                self._save()
            self._finish()

    def _train_epoch(self) -> None:
        history, watch = self.history, Stopwatch(self.group.device)
        loss_sum, examples, skips = 0.0, 0, 0
        self.model.train()
        for batch in self.task.batches(history.epochs):
            watch.lap("sampling")
            torch.manual_seed(batch.seed)
            self.replica.backward(self.task.loss(self.model, batch))
            watch.lap("compute")
            self.replica.reduce()
            watch.lap("waiting")
            loss = self.replica.step(self._learning_rate(), self.settings.max_grad_norm)
            history.steps += 1
            if loss is None:
                skips += 1
                self._note_skip(skips)
            else:
                loss_sum, examples, skips = loss_sum + loss * batch.total, examples + batch.total, 0
                self.task.observe(loss)
                if history.steps % LOG_EVERY_STEPS == 0:
                    self.curves.add(history.steps, {"train": {"step_loss": loss}})
                self._show(history.epochs + 1, loss_sum / examples)
            watch.lap("compute")

        times = self.group.gather(watch.seconds)
        seconds = max(sum(phases.values()) for phases in times)
        history.train_loss.append(loss_sum / examples)
        history.epoch_seconds.append(seconds)
        curves = {
            "train": {"loss": loss_sum / examples, "examples_per_second": examples / seconds},
            "seconds": {phase: mean(phases[phase] for phases in times) for phase in watch.seconds},
        }
        self.curves.add(history.steps, curves)

    def _learning_rate(self) -> float:
        if self.settings.schedule == "constant":
            return self.settings.lr
        done = self.history.steps / (self.settings.epochs * self.task.steps_per_epoch)
        return self.settings.lr * (1 + math.cos(math.pi * done)) / 2

    def _note_skip(self, in_a_row: int) -> None:
        self.history.skipped_steps += 1
        if in_a_row >= min(MAX_SKIPS_IN_A_ROW, self.task.steps_per_epoch):
            raise TrainingError(
                f"the loss or its gradient was not finite for {in_a_row} step(s) in a row, up to "
                f"step {self.history.steps}. Try a lower train.lr."
            )
        if self.history.skipped_steps == 1:
            self.report(f"Step {self.history.steps} was not finite, so all workers skipped it.")

    def _check_replicas(self) -> None:
        difference = self.replica.max_difference()
        self.curves.add(self.history.steps, {"replicas": {"max_diff": difference}})
        if difference > 0:  # unlike processors can round differently
            self.report(f"Replicas differed by {difference:.3g}, and were reset to the first's.")
            self.history.replica_max_diff = max(self.history.replica_max_diff, difference)
            self.replica.copy_from_first()

    def _validate(self) -> None:
        history = self.history
        scores, curves, warning = self.task.evaluate(self.model, ["val"], self.run.scratch)
        if warning:
            self.report(warning)
        history.val_history.append(scores["val"][self.task.metric])
        if history.best_epoch == history.epochs:
            self.best = {
                name: value.cpu().clone() for name, value in self.model.state_dict().items()
            }
        curvatures = {f"layer_{i}": k for i, k in enumerate(self.task.curvatures(self.model), 1)}
        self.curves.add(history.steps, {**scores, **curves, "curvature": curvatures})
        self.curves.flush()

    def _show(self, epoch: int, loss: float, always: bool = False) -> None:
        if always or time.monotonic() - self._reported >= REPORT_EVERY_SECONDS:
            self._reported = time.monotonic()
            history, figures = self.history, {"loss": loss}
            if history.val_history:
                figures[f"val {self.task.metric}"] = history.val_history[-1]
            steps = self.settings.epochs * self.task.steps_per_epoch
            self.report(Progress(history.steps, steps, epoch, figures))

    def _save(self) -> None:
        if not self.leads:
            return
        # `last` holds the best weights too, so a kill between the two writes loses nothing.
        content = {
            "model": self.model.state_dict(),
            "moments": self.optimizer.state_dict()["state"],
            "task": self.task.state(),
            "best_model": self.best,
            "history": dataclasses.asdict(self.history),
        }
        checkpoint.save(self.run.checkpoint("last"), content)
        if self.history.best_epoch == self.history.epochs:
            self._save_best()

    def _save_best(self) -> None:
        content = {"model": self.best, "epoch": self.history.best_epoch}
        checkpoint.save(self.run.checkpoint("best"), content)

    def _restore(self) -> None:
        content = checkpoint.load(self.run.checkpoint("last"))
        self.model.load_state_dict(content["model"])
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": content["moments"]})
        self.best, self.history = content["best_model"], History(**content["history"])
        self.task.restore(content["task"])
        self.history.restarts += not self.history.finished(self.settings)

    def _finish(self) -> None:
        """Score the best epoch's weights. The test split is seen only here."""
        history, curvatures = self.history, self.task.curvatures(self.model)
        self._show(history.epochs, history.train_loss[-1], always=True)
        self.model.load_state_dict(self.best)
        scores = self.task.evaluate(self.model, ["val", "test"], self.run.scratch).splits
        self.curves.add(history.steps, {"test": scores["test"]})
        metrics = {
            "task": self.task.config.task,
            **scores,
            "epochs": history.epochs,
            "best_epoch": history.best_epoch,
            "curvatures": curvatures,
            "workers": self.group.size,
            "device": self.group.device.type,
            "peak_memory_mb": self.group.gather(peak_memory_mb()),
            **dataclasses.asdict(history),
        }
        if self.leads:
            self._save_best()
            METRICS.write_json(self.run.metrics, metrics)
