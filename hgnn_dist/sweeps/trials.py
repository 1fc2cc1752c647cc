"""A trial: an ordinary run, in a folder that is named after its settings and its data."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from hgnn_dist.config import settings
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.config.schema import Config, DataConfig
from hgnn_dist.datasets.model_folder import folder_digest, model_folder
from hgnn_dist.datasets.source import Source, is_store
from hgnn_dist.errors import InputError
from hgnn_dist.io.formats import MANIFEST, METRICS, TRIAL
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sweeps.plan import Candidate

# These have no bearing on scores. The data counts by its content.
UNNAMED = (
    "output.",
    "data.path",
    "train.checkpoint_seconds",
    "cluster.halo_cache",
    "cluster.max_restarts",
    "cluster.wait_seconds",
)
# Left out, these are fitted to the graph, so giving the default is not the same as giving nothing.
FITTED = ("train.epochs", "train.batch_size")


class Data(NamedTuple):
    """A source, with a hash of its content or the name of its generator."""

    path: str  # which does not depend on the working directory
    content: str


class _Files(Source):
    @property
    def settings(self) -> dict[str, Any]:
        """Empty, since the `data.*` keys enter a trial's name with all the other keys."""
        return {}


def data_at(path: str) -> Data:
    files = _Files(DataConfig(path=path))
    if files.path is None and not files.remote:
        return Data(path, path)
    if files.path and is_store(files.path):
        content = hashlib.sha256((files.path / MANIFEST).read_bytes()).hexdigest()
        return Data(files.with_absolute_path.path, content)
    return Data(files.with_absolute_path.path, files.fingerprint)


@dataclass(frozen=True)
class Trial:
    """One run of a sweep.

    Attributes:
        run: Its run folder, whose name is a hash of its settings and its data.
        record: The file that holds its time and its last error. The run may never have begun.
        config: Its checked settings.
        given: The keys that were set, to pass to `train`.
    """

    run: RunFolder
    record: StoragePath
    config: Config
    given: dict[str, Any]
    data: Data

    @classmethod
    def of(
        cls,
        folder: StoragePath,
        candidate: Candidate,
        data: Data,
        seed: int,
        defaults: dict[str, Any] | None = None,
    ) -> "Trial":
        """Make the trial in `folder` whose seed is `seed` above the candidate's `train.seed`.

        `defaults` are those of the release that began the sweep. They do not enter the name.
        """
        given = candidate.given | {"data.path": data.path}
        if folder_of_model := model_folder(candidate.config.data.text_encoder):
            given["data.text_encoder"] = str(folder_of_model)  # trials run in other directories
        if earlier := candidate.config.train.init_from:
            given["train.init_from"] = StoragePath.of(earlier).with_password
        given["train.seed"] = candidate.config.train.seed + seed
        # NeuroMatch's own defaults count as changes, and the first release's had fewer.
        plain = PLAIN_MATCHING if defaults else {}
        config = settings.build(settings.read_overrides(plain | given))
        fitted = {key: given[key] for key in FITTED if key in given}
        changed = (settings.changed(config) | fitted).items()
        named_by = {key: value for key, value in changed if not key.startswith(UNNAMED)}
        if folder_of_model:
            named_by["data.text_encoder"] = folder_digest(str(folder_of_model))
        text = json.dumps([data.content, named_by], sort_keys=True)
        name = hashlib.sha256(text.encode()).hexdigest()[:16]
        if defaults:
            given = defaults | given
            config = settings.build(settings.read_overrides(given))
        return cls(RunFolder(folder / name), folder / f"{name}.json", config, given, data)

    def metrics(self) -> dict[str, Any] | None:
        return METRICS.read_json(self.run.metrics) if self.run.metrics.is_file() else None

    def outcome(self) -> dict[str, Any]:
        blank = {"seconds": 0.0, "error": None, "diverged": False}
        return blank | (TRIAL.read_json(self.record) if self.record.is_file() else {})

    def is_over(self) -> bool:
        """Tell whether it has finished or diverged. After any other failure it is run again."""
        return self.run.metrics.is_file() or self.outcome()["diverged"]

    def wait_for_files(self) -> None:
        """Wait until this host sees what an attempt wrote, which has just ended on another."""
        if not self.record.appears():
            raise InputError(f"{self.run} was written on another host. Give --out a shared folder.")
        if not self.outcome()["error"]:
            self.run.metrics.appears()

    def note(self, seconds: float, error: str | None = None, diverged: bool = False) -> None:
        """Record an attempt, adding its `seconds` to those of the earlier ones."""
        seconds += self.outcome()["seconds"]
        TRIAL.write_json(self.record, {"seconds": seconds, "error": error, "diverged": diverged})
