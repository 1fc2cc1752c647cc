"""The folder of a run: where things are in it, and who may write there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from hgnn_dist.config import settings
from hgnn_dist.config.released import FIRST_DEFAULTS
from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError, TrainingError
from hgnn_dist.io.formats import RUN
from hgnn_dist.io.lock import LOCK, exclusive
from hgnn_dist.io.paths import PathLike
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.checkpoint import Checkpoints
from hgnn_dist.runs.data_info import DataInfo

# The keys that a resumed run may change. Data and text encoder are compared by fingerprint.
FREE_KEYS = (
    "train.epochs",
    "train.patience",
    "train.lr",
    "train.table_lr",
    "train.max_grad_norm",
    "train.resume",
    "train.checkpoint_seconds",
    "model.kernels",
    "cluster.",
    "data.path",
    "data.partitioner",
    "data.text_encoder",
    "output.",
)


@dataclass(frozen=True)
class RunFolder:
    """A run's settings, checkpoints and logs, on disk or in object storage."""

    path: StoragePath
    # The start that `claim` has counted, until `begin` hands it out.
    _counted: list[int] = field(default_factory=list, init=False, repr=False, compare=False)

    @classmethod
    def at(cls, given: PathLike) -> "RunFolder":
        return cls(StoragePath.of(given))

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def record(self) -> StoragePath:
        return self.path / "run.json"

    @property
    def metrics(self) -> StoragePath:
        return self.path / "metrics.json"

    @property
    def tensorboard(self) -> StoragePath:
        return self.path / "tensorboard"

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / "checkpoints")

    @property
    def pretraining(self) -> "RunFolder":
        """The run that this one starts from, if its task has pre-training."""
        return RunFolder(self.path / "pretraining")

    def saves(self) -> list[list[int]]:
        """List the checkpoints of pre-training and of the run itself, leaving out empty lists."""
        return [found for run in (self.pretraining, self) if (found := run.checkpoints.numbers())]

    def exists(self) -> bool:
        with self.path.reachable():
            return self.record.is_file()

    def saved_settings(self) -> dict[str, settings.Setting]:
        """Return the settings that the run was last started with. Empty if there is no run."""
        if not self.exists():
            return {}
        return settings.read_overrides(FIRST_DEFAULTS | settings.flatten(self.recorded("config")))

    def saved_config(self) -> Config:
        return settings.build(self.saved_settings())

    def data_info(self) -> DataInfo:
        try:
            return DataInfo(**self.recorded("data"))
        except TypeError:
            raise InputError(f"{self.record} is damaged: its `data` cannot be read.") from None

    def check_trained(self) -> None:
        """Refuse a folder that is not a run with a checkpoint."""
        if not self.exists():
            raise InputError(f"{self} is not a run folder: it has no run.json.")
        if not self.checkpoints.numbers():
            early = f" Its link phase is the run {self.pretraining}." if self.saves() else ""
            raise InputError(f"{self} has no checkpoint yet.{early}")

    def check(self, config: Config) -> None:
        """Refuse, before any work is done, a folder that this run must not write to."""
        if not self.exists():
            with self.path.reachable():
                if self.path.holds_more_than(LOCK, ".run.json."):  # left by an early kill
                    raise InputError(
                        f"{self} exists and is neither empty nor a run. Choose another output.dir."
                    )
            self.path.check_writable(folder=True)
            return
        if not config.train.resume:
            raise InputError(
                f"{self} holds a run already. Set train.resume=true to continue it, or choose "
                "another output.dir."
            )
        before = settings.as_dict(self.saved_config())
        for key, value in settings.as_dict(config).items():
            if not key.startswith(FREE_KEYS) and value != before[key]:
                raise InputError(
                    f"{key}={value}, but the run in {self} has {before[key]}. A resumed run cannot "
                    "change that key."
                )

    @contextmanager
    def claim(self, config: Config, info: DataInfo, metric: str) -> Iterator[None]:
        """Create or reopen the folder, and keep other runs out of it meanwhile.

        Args:
            config, info, metric: What to record in run.json. `metric` names the validation score
                that picks the best epoch.
        """
        with ExitStack() as stack:
            with self.path.reachable():
                stack.enter_context(exclusive(self.path))
                self.check(config)  # again, as another run may have come and gone since
                starts = self.recorded("starts") if self.exists() else 0
                # The first start is counted in the same write: a bucket may limit writes to a name.
                self.write_record(config, info, metric, starts + 1)
            self._counted.append(starts + 1)
            stack.callback(self._counted.clear)
            yield

    def begin(self) -> int:
        """Count a start of the workers, and return its number. Only they may save from now on."""
        if self._counted:
            return self._counted.pop()
        record = RUN.read_json(self.record)
        RUN.write_json(self.record, record | {"starts": record["starts"] + 1})
        return int(record["starts"] + 1)

    def check_current(self, start: int) -> None:
        """Raise if workers were started after `start`, so that these stale ones write nothing."""
        if self.recorded("starts") != start:
            raise TrainingError(f"{self} was taken over by another run.")

    def recorded(self, name: str) -> Any:
        """Return a field of run.json."""
        record = RUN.read_json(self.record)
        if name not in record:
            raise InputError(f"{self.record} is damaged: it has no `{name}`.")
        return record[name]

    def write_record(self, config: Config, info: DataInfo, metric: str, starts: int) -> None:
        """Write run.json and config.yaml. The caller holds the lock of this or the outer run."""
        if self.exists() and self.data_info().fingerprint != info.fingerprint:
            raise InputError(
                f"{config.data.path} is not the data that the run in {self} was trained on."
            )
        plain = config.model_dump(mode="json", exclude={"train": {"resume"}, "output": {"dir"}})
        record = {"starts": starts, "metric": metric, "data": asdict(info), "config": plain}
        RUN.write_json(self.record, record)
        plain["model"] = config.model.model_dump(mode="json", exclude_none=True)
        text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
        (self.path / "config.yaml").write_bytes(text.encode())
