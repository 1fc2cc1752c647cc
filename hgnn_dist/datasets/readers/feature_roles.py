"""Decide which columns of a table of nodes become features."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.header import Selection, format_names, position
from hgnn_dist.datasets.readers.table import natural_sort_key
from hgnn_dist.errors import InputError

# Features are recognised by name, not by value, since a parent's id or a class code is numeric too.
NUMBERED = r"(f|x|v|feat|features?|attr|emb|embedding|dim|pc)?[ _.-]?\d+"
NEVER_BY_PATTERN = r"|(.*[ _.-])?id|index|unnamed: \d+|__index_level_\d+__|labels?|split|graph"


def is_feature(role: str) -> bool:
    return role.startswith("feature")


def select_features(
    path: Path,
    header: Sequence[str],
    taken: dict[str, int],
    columns: ColumnsConfig,
    text_names: Sequence[str],
) -> Selection:
    """Take the columns that the user named, else "features", else the numbered columns.

    `text_names` are the columns that are text unless the user says otherwise.
    """
    free = {i: name.strip() for i, name in enumerate(header) if i not in taken.values()}
    if columns.features:
        found = [_match_features(path, header, name, free) for name in columns.features]
        chosen = list(dict.fromkeys(i for some in found for i in some))
        explicit = not any("*" in name for name in columns.features)
    elif (i := position(path, header, "features")) is not None and i in free:
        chosen, explicit = [i], True
    else:
        explicit = False
        chosen = [i for i, name in free.items() if re.fullmatch(NUMBERED, name, re.I)]
        chosen.sort(key=lambda i: natural_sort_key(free[i].lower()))
    names = [free[i] for i in chosen]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: has two columns named {repeated[0]!r}. Keep one of them.")
    note = (
        f"Columns of {path.name} read as features: {format_names(names)}. "
        "data.columns.features chooses others."
    )
    keys = ["features" if n.lower() == "features" else f"feature {n!r}:" for n in names]
    return dict(zip(keys, chosen, strict=True)), (note,) if chosen and not explicit else ()


def _match_features(
    path: Path, header: Sequence[str], name: str, free: dict[int, str]
) -> list[int]:
    """Return the positions of the `free` columns that match a name or a pattern with `*`."""
    if (i := position(path, header, name)) is not None:
        if i not in free:
            raise InputError(
                f"{path}: data.columns.features names {name!r}, which holds the id, label, "
                "split or graph. Leave it out."
            )
        return [i]
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.I)
    allowed = (i for i in free if not re.fullmatch(NEVER_BY_PATTERN, free[i], re.I))
    found = [i for i in allowed if pattern.fullmatch(free[i])]
    if not found:
        raise InputError(
            f"{path}: has no column of features like {name!r}; its columns are "
            f"{format_names(header, 30)}. Correct data.columns.features, as in [a,b]."
        )
    # Sorted by name, so that a file with its columns in another order gives the same features.
    return sorted(found, key=lambda i: natural_sort_key(free[i].lower()))
