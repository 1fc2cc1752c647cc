"""What a run has done so far. It is saved with the checkpoint and is the same on every worker."""

from dataclasses import dataclass, field

from hgnn_dist.config.schema import TrainConfig
from hgnn_dist.training.meter import PHASES, WORKER_PHASES


@dataclass
class Epoch:
    """Running totals of the epoch under way."""

    steps: int = 0
    loss_sum: float = 0.0
    examples: int = 0
    skips_in_a_row: int = 0
    costs: dict[str, float] = field(default_factory=dict)  # as `Meter.read` names them

    @property
    def loss(self) -> float:
        return self.loss_sum / self.examples


@dataclass
class History:
    """Lists have an entry for each epoch. The fields are also those of metrics.json."""

    train_loss: list[float] = field(default_factory=list)
    epoch_seconds: list[float] = field(default_factory=list)
    val_history: list[float] = field(default_factory=list)  # the task's metric after each epoch
    remote_share: list[float] = field(default_factory=list)
    bytes_moved: list[int] = field(default_factory=list)
    curvature_history: list[list[float]] = field(default_factory=list)
    steps: int = 0
    skipped_steps: int = 0
    replica_max_diff: float = 0.0

    @property
    def epochs(self) -> int:
        return len(self.train_loss)

    @property
    def best_epoch(self) -> int:
        """The first epoch, counted from 1, with the highest validation score."""
        return self.val_history.index(max(self.val_history)) + 1

    def add(self, epoch: Epoch, edge_cut: float) -> dict[str, dict[str, float]]:
        """Record an epoch that has ended. Returns its scalars for TensorBoard."""
        costs = dict.fromkeys(("rows", "remote", "cached", "bytes"), 0.0) | epoch.costs
        self.train_loss.append(epoch.loss)
        self.epoch_seconds.append(costs["seconds"])
        self.remote_share.append(costs["remote"] / max(costs["rows"], 1))
        self.bytes_moved.append(int(costs["bytes"]))
        return {
            "train": {"loss": epoch.loss, "examples_per_second": epoch.examples / costs["seconds"]},
            "seconds": {phase: costs[phase] for phase in PHASES},
            **{
                f"workers/{phase}": {
                    name.removeprefix(f"{phase}/"): seconds
                    for name, seconds in costs.items()
                    if name.startswith(f"{phase}/")
                }
                for phase in WORKER_PHASES
            },
            "graph": {
                "edge_cut": edge_cut,
                "remote_share": self.remote_share[-1],
                "halo_hit_share": costs["cached"] / max(costs["remote"], 1),
                "bytes_moved": costs["bytes"],
            },
        }

    def finished(self, train: TrainConfig) -> bool:
        """Tell whether all epochs are done, or patience has run out."""
        stale = self.epochs > 0 and 0 < train.patience <= self.epochs - self.best_epoch
        return stale or self.epochs >= train.epochs
