"""Decide which columns of a table of nodes become features."""

import re
from ast import literal_eval
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hgnn_dist.config.schema import NO_COLUMN, ColumnsConfig
from hgnn_dist.datasets.readers.header import Selection, format_names, position
from hgnn_dist.datasets.readers.table import natural_sort_key
from hgnn_dist.errors import InputError

# Features are recognised by name, not by value, since a parent's id or a class code is numeric too.
NUMBERED = r"(f|x|v|feat|features?|attr|emb|embedding|dim|pc)?[ _.-]?\d+"
NEVER_BY_PATTERN = r"|(.*[ _.-])?id|index|unnamed: \d+|__index_level_\d+__|labels?|split|graph"
ASKED_TEXT = "text feature"  # starts the role of a text column that a key has named


def is_feature(role: str) -> bool:
    """Tell whether a role is one that `split_off_features` reads, the nodes' text included."""
    return role.startswith(("feature", "category ", "text "))


def column_name(role: str) -> str:
    """Return the name of the column that has a feature's role."""
    return role if role == "features" else str(literal_eval(re.sub(r"^[a-z ]+|:$", "", role)))


def select_features(
    path: Path,
    header: Sequence[str],
    taken: dict[str, int],
    columns: ColumnsConfig,
    text_names: Sequence[str],
) -> Selection:
    """Take the columns that the user named, else "features", else the numbered columns.

    To these are added the categories and the text. `text_names` are the columns that are text
    unless the user says otherwise.
    """
    free = {i: name.strip() for i, name in enumerate(header) if i not in taken.values()}

    def named(key: str, among: dict[int, str] = free) -> list[int]:
        if (names := getattr(columns, key)) == (NO_COLUMN,) and key != "features":
            return []
        return list(dict.fromkeys(i for it in names for i in _match(path, header, key, it, among)))

    explicit = False
    if columns.features:
        chosen, explicit = named("features"), not any("*" in name for name in columns.features)
    elif (i := position(path, header, "features")) is not None and i in free:
        chosen, explicit = [i], True
    else:
        chosen = [i for i, name in free.items() if re.fullmatch(NUMBERED, name, re.I)]
        chosen.sort(key=lambda i: natural_sort_key(free[i].lower()))
    note = (
        f"Columns of {path.name} read as features: {format_names([free[i] for i in chosen])}. "
        "data.columns.features chooses others."
    )
    notes = (note,) if chosen and not explicit else ()

    # A node's id may well be its name.
    with_id = free | {i: header[i].strip() for role, i in taken.items() if role == "id"}
    categories, text, text_role = named("categories"), named("text", with_id), ASKED_TEXT
    if both := set(categories) & set(text):
        raise InputError(
            f"{path}: column {free[min(both)]!r} is in both data.columns.categories and "
            "data.columns.text. Keep one of the two."
        )
    if not columns.text:
        usual = [i for it in text_names for i, name in free.items() if name.lower() == it.lower()]
        usual = [i for i in dict.fromkeys(usual) if i not in categories]
        if not (text := [i for i in usual if i in chosen]):
            text, text_role = usual, "text"
    # The text goes last, so that its columns are joined in the order in which they were named.
    uses = {i: "feature" for i in chosen if i not in text}
    uses |= dict.fromkeys(categories, "category") | dict.fromkeys(text, text_role)
    names = [with_id[i] for i in uses]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: has two columns named {repeated[0]!r}. Keep one of them.")
    return {_role(use, with_id[i]): i for i, use in uses.items()}, notes


def _role(use: str, name: str) -> str:
    return "features" if (use, name.lower()) == ("feature", "features") else f"{use} {name!r}:"


def _match(
    path: Path, header: Sequence[str], key: str, name: str, free: dict[int, str]
) -> list[int]:
    """Return the positions of the `free` columns that match a name or a pattern with `*`."""
    if (i := position(path, header, name)) is not None:
        if i not in free:
            raise InputError(
                f"{path}: data.columns.{key} names {name!r}, which holds the id, label, "
                "split or graph. Leave it out."
            )
        return [i]
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.I)
    allowed = (i for i in free if not re.fullmatch(NEVER_BY_PATTERN, free[i], re.I))
    found = [i for i in allowed if pattern.fullmatch(free[i])]
    if not found:
        raise InputError(
            f"{path}: has no column of {key} like {name!r}; its columns are "
            f"{format_names(header, 30)}. Correct data.columns.{key}, as in [a,b]."
        )
    # Sorted by name, so that a file with its columns in another order gives the same features.
    return sorted(found, key=lambda i: natural_sort_key(free[i].lower()))
