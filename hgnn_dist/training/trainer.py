"""The training loop. Every worker runs it, and it is the same for every task."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

import torch

from hgnn_dist.distributed.progress import REPORT_EVERY_SECONDS, Progress
from hgnn_dist.errors import Diverged, Stopped
from hgnn_dist.tasks.task import Batch, Objective
from hgnn_dist.training.history import Epoch
from hgnn_dist.training.meter import Meter
from hgnn_dist.training.recorder import Recorder, to_host
from hgnn_dist.training.replica import PendingResult, Replica

MAX_SKIPS_IN_A_ROW = 10
LOG_EVERY_STEPS = 10


class Trainer:
    """Takes gradient steps on an objective, from where the recorder's checkpoint left off.

    Attributes:
        lag: How many steps late the host reads a step's result. It is 1 on a GPU, so that the host
            never waits for the device within a step.
    """

    def __init__(self, objective: Objective, recorder: Recorder) -> None:
        self.objective, self.recorder, self.history = objective, recorder, recorder.history
        self.model, self.group = objective.model, objective.group
        self.config = objective.config.train
        self._generator, device = torch.default_generator, self.group.device
        if device.type == "cuda":
            self._generator = torch.cuda.default_generators[device.index]
        self.lag = int(device.type == "cuda")
        self._pending: deque[tuple[int, int, PendingResult]] = deque()  # with step and examples
        self.replica, self.epoch = Replica(self.model, objective.config, self.group), Epoch()
        if saved := recorder.restored:
            self.replica.optimizer.restore(saved["moments"])
            self.epoch = Epoch(**saved["epoch"])
            objective.load_state_dict(saved["task"])
            recorder.restored = None  # or a second copy of the weights would stay in memory
        self.replica.broadcast_state()
        self._reported_at, self._saved_at = 0.0, time.monotonic()

    def fit(self) -> None:
        """Train until the last epoch, or until the validation score stops improving."""
        with closing(self.replica):
            self.warm_up()
            while not self.history.finished(self.config):
                self.train_epoch()
                self.end_epoch()

    def warm_up(self) -> None:
        """Take a step that is skipped as not finite, so that no epoch's time includes compiling."""
        buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        with closing(self.objective.batches(0)) as batches:
            self.replica.backward(self.objective.loss(next(batches)) * math.nan)
            self.replica.start_all_reduce(save=False, stop=False)
            self.replica.wait_all_reduce()
            self.replica.step(0.0).result()
        for buffer, before in buffers:  # such as the statistics of batch normalisation
            buffer.copy_(before)
        self.group.barrier()

    def train_epoch(self) -> None:
        """Take the rest of the epoch's steps, saving or stopping when any worker asks for it."""
        objective, meter = self.objective, Meter(self.objective.graph, self.replica.tables)
        self.model.train()
        with closing(objective.batches(self.history.epochs, self.epoch.steps)) as batches:
            upcoming = None
            while (batch := upcoming or next(batches, None)) is not None:
                meter.lap("sampling")
                upcoming = self.step(batch, meter, None if objective.adaptive else batches)
                is_last = self.epoch.steps == objective.steps_per_epoch
                save, stop = self.collect_results(0 if is_last else self.lag)
                if (save or stop) and (is_last or self.epoch.steps % objective.resume_every == 0):
                    self._synchronise(meter)
                    self._save()
                    if stop:
                        self.group.barrier()  # no worker leaves before rank 0 has saved
                        raise Stopped(f"Saved at step {self.history.steps}.")
                    meter.resume()
                meter.lap("compute")
        self._synchronise(meter)

    def step(
        self, batch: Batch, meter: Meter, batches: Iterator[Batch] | None = None
    ) -> Batch | None:
        """Take one step. Returns the next of `batches`, which is made during the all-reduce."""
        self._generator.manual_seed(batch.seed)  # torch.manual_seed takes milliseconds
        self.replica.backward(self.objective.loss(batch))
        meter.lap("compute")
        due = time.monotonic() - self._saved_at >= self.config.checkpoint_seconds
        self.replica.start_all_reduce(self.recorder.is_rank_zero and due, self.group.stop.is_set())
        meter.lap("waiting")
        upcoming = next(batches, None) if batches else None
        meter.lap("sampling")
        self.replica.wait_all_reduce()
        meter.lap("waiting")
        pending = self.replica.step(self._lr_factor())
        self.history.steps += 1
        self.epoch.steps += 1
        self._pending.append((self.history.steps, batch.total, pending))
        return upcoming

    def collect_results(self, lag: int) -> tuple[bool, bool]:
        """Record the results of all steps but the last `lag`. Returns whether to save, and stop."""
        save = stop = False
        while len(self._pending) > lag:
            step, examples, pending = self._pending.popleft()
            loss, save, stop = pending.result()
            if loss is None:
                self._record_skip(step)
            else:
                self._record_loss(step, loss, examples)
        return save, stop

    def end_epoch(self) -> None:
        """Log the epoch, compare the workers' replicas, validate and save."""
        history, recorder = self.history, self.recorder
        scalars = history.add(self.epoch, self.objective.store.manifest.edge_cut)
        self.epoch = Epoch()
        difference = self.replica.max_difference()
        if difference > 0:  # unlike processors can round differently
            recorder.report(f"Replicas differed by {difference:.3g}, and were reset to rank 0's.")
            history.replica_max_diff = max(history.replica_max_diff, difference)
            self.replica.broadcast_state()
        for buffer in self.model.buffers():  # as DistributedDataParallel does
            self.group.broadcast(buffer)
        recorder.tensorboard.add(history.steps, scalars | {"replicas": {"max_diff": difference}})
        val = recorder.validate()
        recorder.tensorboard.add(history.steps, self.objective.end_epoch(val, recorder.report))
        self._save()
        self._report_progress(history.epochs, history.train_loss[-1], done=True)

    def _synchronise(self, meter: Meter) -> None:
        self.collect_results(0)
        meter.lap("compute")
        meter.read(self.epoch.costs)

    def _lr_factor(self) -> float:
        if self.config.schedule == "constant":
            return 1.0
        done = self.history.steps / (self.config.epochs * self.objective.steps_per_epoch)
        return (1 + math.cos(math.pi * done)) / 2

    def _record_loss(self, step: int, loss: float, examples: int) -> None:
        self.epoch.loss_sum += loss * examples
        self.epoch.examples += examples
        self.epoch.skips_in_a_row = 0
        self.objective.observe(step, loss)
        if step % LOG_EVERY_STEPS == 0:
            self.recorder.tensorboard.add(step, {"train": {"step_loss": loss}})
        if time.monotonic() - self._reported_at >= REPORT_EVERY_SECONDS:
            self._report_progress(self.history.epochs + 1, self.epoch.loss)

    def _record_skip(self, step: int) -> None:
        self.history.skipped_steps += 1
        self.epoch.skips_in_a_row = in_a_row = self.epoch.skips_in_a_row + 1
        if in_a_row >= min(MAX_SKIPS_IN_A_ROW, self.objective.steps_per_epoch):
            raise Diverged(
                f"the loss or its gradient was not finite for {in_a_row} step(s) in a row, up to "
                f"step {step}. Try a lower train.lr."
            )
        if self.history.skipped_steps == 1:
            self.recorder.report(f"Step {step} was not finite, so all workers skipped it.")

    def _report_progress(self, epoch: int, loss: float, done: bool = False) -> None:
        self._reported_at = time.monotonic()
        history, figures = self.history, {"loss": loss}
        if history.val_history:
            figures[f"val {self.recorder.metric}"] = history.val_history[-1]
        steps = self.config.epochs * self.objective.steps_per_epoch
        self.recorder.report(Progress(history.steps, steps, f"epoch {epoch}", figures, done))
        self.recorder.tensorboard.flush_if_cheap()

    def _save(self) -> None:
        moments = {name: to_host(each) for name, each in self.replica.optimizer.moments.items()}
        state = {
            "moments": moments,
            "task": self.objective.state_dict(),
            "epoch": asdict(self.epoch),
        }
        self.recorder.save(state)
        self._saved_at = time.monotonic()
