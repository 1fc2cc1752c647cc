"""Telling a command's files from its key=value settings, which may stand anywhere among them."""

import os
import re
from collections.abc import Sequence

from hgnn_dist.config.arguments import overrides


def paths_and_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Split the words. One that names an existing file or folder is a path, even with a `=`."""
    # os.path's test is false for a name that is too long, where Path's raises.
    keys = [w for w in words if re.match(r"[\w.]+=", w) and not os.path.exists(w)]  # noqa: PTH110
    return [word for word in words if word not in keys], overrides(keys)
