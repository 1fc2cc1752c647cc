"""Naming the workers' placement group, so that it can be released if its maker is killed.

Ray keeps a placement group until the whole job ends, and the next workers would wait for its room.
Ray Train's own cleaner needs the dashboard, which a local Ray and some clusters lack.
"""

import uuid
from contextlib import suppress
from contextvars import ContextVar

from ray.util import get_placement_group, remove_placement_group

# In a sweep's trial, which has one placement group at a time: the name that the sweep has given it.
trial_name: ContextVar[str | None] = ContextVar("trial_name", default=None)


def new_name() -> str:
    return trial_name.get() or f"hgnn-dist-{uuid.uuid4().hex}"


def of_trial(prefix: str, index: int) -> str:
    return f"{prefix}-{index}"


def release(name: str) -> None:
    with suppress(ValueError):  # there is none by that name, as is usual
        remove_placement_group(get_placement_group(name))
