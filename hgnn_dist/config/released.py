"""The defaults that have changed since the first release, and the files that keep the old ones.

Those files do not list the keys that came later, and must still give what they gave.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgnn_dist.io.storage_path import StoragePath

# Classes as the HGCN paper has them: the model's own answers, trained and read plainly.
PLAIN_CLASSES: dict[str, Any] = {
    "train.known_labels": False,
    "train.class_weights": False,
    "train.thresholds": False,
    "train.positive_class": "last",
}
# NeuroMatch as its paper has it: no mined negatives, and places ranked by their votes.
PLAIN_MATCHING: dict[str, Any] = {"train.hard_negatives": 0.0, "train.rerank": False}
FIRST_DEFAULTS: dict[str, Any] = {"data.stable_split": False, **PLAIN_CLASSES, **PLAIN_MATCHING}


def lists_every_key(keys: Collection[str]) -> bool:
    """Tell a run's config.yaml, which has the keys of both generators, from a user's config."""
    return "data.sir.seed" in keys and "data.synthetic.seed" in keys


def defaults_of_config(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Return `FIRST_DEFAULTS` for the config.yaml of a run, or the best config of an old sweep.

    A later run's file lists all these keys itself.
    """
    if lists_every_key(keys):
        return FIRST_DEFAULTS
    folder = path.resolve().parent
    is_best = folder.name == "best"
    return defaults_of_trials(StoragePath.of(folder.parent / "trials")) if is_best else {}


def defaults_of_trials(trials: StoragePath) -> dict[str, Any]:
    """Return `FIRST_DEFAULTS` if the first release ran any of a sweep's trials, and else none."""
    for name in trials.entries():
        with suppress(OSError, ValueError, KeyError, TypeError):  # not a run, or not yet
            if json.loads((trials / name / "run.json").read_bytes())["version"] == 1:
                return FIRST_DEFAULTS
    return {}
