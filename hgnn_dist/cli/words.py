"""Telling a command's files from its key=value settings, which may stand anywhere among them."""

import os
import re
from collections.abc import Sequence

from hgnn_dist.config.arguments import overrides
from hgnn_dist.datasets.smiles import SMILES


def paths_and_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Split the words. An existing path is no setting, even with a `=`, and nor is a SMILES."""
    maybe = [word for word in words if re.match(r"[\w.]+=", word) and not SMILES.fullmatch(word)]
    # os.path's test is false for a name that is too long, where Path's raises.
    keys = [word for word in maybe if not os.path.exists(word)]  # noqa: PTH110
    return [word for word in words if word not in keys], overrides(keys)


def listed_names(options: list[str] | None) -> list[str]:
    """Return the names in an option that takes `NAME,...` and may be repeated."""
    return [name.strip() for option in options or () for name in option.split(",")]
