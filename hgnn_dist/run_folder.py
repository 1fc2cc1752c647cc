"""The folder of a run: where things are in it, and who may write there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import yaml

from hgnn_dist import atomic, settings
from hgnn_dist.config import Config
from hgnn_dist.errors import InputError
from hgnn_dist.formats import RUN

# The keys that a resumed run may change. The data is compared by content, not by its path.
FREE_KEYS = (
    "train.epochs",
    "train.patience",
    "train.lr",
    "train.max_grad_norm",
    "train.resume",
    "model.kernels",
    "cluster.workers",
    "cluster.device",
    "data.path",
    "output.dir",
)
LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    def checkpoint(self, name: str) -> Path:
        return self.path / "checkpoints" / f"{name}.pt"

    def saved_settings(self) -> dict[str, settings.Setting]:
        """The settings that the run here was last started with, if there is one."""
        if not self.record.exists():
            return {}
        return settings.read_overrides(self.recorded("config"))

    def check(self, config: Config) -> None:
        """Refuse, before any work is done, a folder that this run must not write to."""
        if self.record.exists():
            if not config.train.resume:
                raise InputError(
                    f"{self.path} holds a run already. Set train.resume=true to continue it, or "
                    "choose another output.dir."
                )
            before = settings.flatten(settings.build(self.saved_settings()).model_dump())
            for key, value in settings.flatten(config.model_dump()).items():
                if key not in FREE_KEYS and value != before[key]:
                    raise InputError(
                        f"{key}={value}, but the run in {self.path} has {before[key]}. A resumed "
                        "run cannot change that key."
                    )
        elif self.path.exists() and (
            not self.path.is_dir() or any(entry.name != LOCK for entry in self.path.iterdir())
        ):
            raise InputError(
                f"{self.path} exists and is neither empty nor a run. Choose another output.dir."
            )

    @contextmanager
    def claim(self, config: Config, data: dict[str, Any]) -> Iterator[None]:
        """Create or reopen the folder, and keep other runs out of it meanwhile."""
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by a run that is still going.") from None
        except OSError as error:
            raise InputError(f"output.dir={self.path} is not writable: {error.strerror}.") from None
        try:
            self.check(config)  # again, as another run may have come and gone since
            self._write_record(config, data)
            self.checkpoint("last").parent.mkdir(exist_ok=True)
            self.scratch.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)
        finally:
            lock.release()

    def recorded(self, field: str) -> Any:
        record = RUN.read_json(self.record)
        if field not in record:
            raise InputError(f"{self.record} is damaged: it has no `{field}`.")
        return record[field]

    def _write_record(self, config: Config, data: dict[str, Any]) -> None:
        if self.record.exists() and self.recorded("data")["fingerprint"] != data["fingerprint"]:
            raise InputError(
                f"{config.data.path} is not the data that the run in {self.path} was trained on."
            )
        plain = config.model_dump(mode="json", exclude={"train": {"resume"}, "output": True})
        RUN.write_json(self.record, {"data": data, "config": plain})
        text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
        atomic.write_file(self.path / "config.yaml", text.encode())
