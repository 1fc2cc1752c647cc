"""Decide which of a table's columns hold the edges' ends, the ids, labels, weights and so on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hgnn_dist.config.schema import NO_COLUMN, ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.ends import find_ends, says_directed
from hgnn_dist.datasets.readers.feature_roles import select_features
from hgnn_dist.datasets.readers.header import Selection, format_names, key_of, position
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.errors import InputError

DEFAULTS = DataConfig()
# The names, besides its own, under which a role is found. Those with : or ~ are Neo4j's, Neptune's.
EDGE_ALIASES = {
    "label": r"rel|relation(ship)?(_?type)?|predicate|interaction|e(dge)?[ _]?(type|label)"
    r"|:type|~label",
    "weight": r"(edge[ _])?weights?(:\w+)?|rating",
    "time": r"(time_?stamp|date_?time|date|time|ts|created_at)(:\w+)?",
    "src_type": r"(src|source|from|head)[ _]?type",
    "dst_type": r"(dst|target|to|tail)[ _]?type",
    "direction": r"type",
    "graph": r"graph_id",
}
NODE_ALIASES = {
    "id": r"node[ _]?id|node|~id|.*:id(\(.+\))?",
    "type": r"n(ode)?[ _]?type",
}


@dataclass(frozen=True)
class Roles:
    """The roles that a table's columns may have, such as "src" or "label", and their names.

    Attributes:
        given: Role -> the user's column name, or "" to find it by its usual names.
        required: The roles that the table must have.
        features: The settings that choose feature columns. None for a table of edges.
        text_names: The columns of nodes that are text by default.
        found: Role -> the column that a reader has already chosen for it.
        first_release: Whether a header says no more than it did to the first release.
    """

    given: dict[str, str]
    required: tuple[str, ...]
    features: ColumnsConfig | None = None
    text_names: tuple[str, ...] = ("text",)
    found: tuple[tuple[str, int], ...] = ()
    first_release: bool = False

    @classmethod
    def for_edges(cls, columns: ColumnsConfig) -> "Roles":
        keys = {"label": "edge_label", "split": "edge_split"}
        roles = (*ENDS, "label", "weight", "time", "split", "src_type", "dst_type")
        given = {role: getattr(columns, keys.get(role, role)) for role in roles}
        if columns.first_release:
            return cls(_without_none(given), ENDS, first_release=True)
        return cls(_without_none(given) | {"direction": "", "graph": ""}, ENDS)

    @classmethod
    def for_nodes(cls, columns: ColumnsConfig) -> "Roles":
        given = {role: getattr(columns, role) for role in ("id", "label", "split", "graph", "type")}
        return cls(_without_none(given), ("id",), columns)

    def for_attributes(self) -> "Roles":
        """Return the roles for a graph object's attributes, which need no src, dst or id."""
        kept = {role: name for role, name in self.given.items() if role not in self.required}
        if self.given.get("id"):  # an attribute may replace the object's own node ids
            kept = {"id": self.given["id"]} | kept
        return replace(self, given=kept, required=())

    def key(self, role: str) -> str:
        """Return the setting that names the role's column."""
        return key_of(role, self.features is None)

    def fits(self, header: Sequence[str]) -> bool:
        """Tell whether a line's cells name all the required columns."""
        return all(self._candidates(header, role) for role in self.required)

    def select(self, path: Path, header: Sequence[str]) -> Selection:
        """Assign the roles to the columns of a header.

        Returns:
            Role -> column position, and notes on the columns that were guessed or ignored. Each
            feature column has a role of its own, for which `is_feature` is true.

        Raises:
            InputError: If a column is missing, appears twice or would have two roles.
        """
        self._require(path, header)
        selected: dict[str, int] = {}
        # The user's names go first: with data.columns.id=label, the column "label" is only the id.
        for role in sorted(self.given, key=lambda role: not self.given[role]):
            if not (found := self._candidates(header, role)):
                continue
            needed = self.given[role] or role in self.required
            if needed or role in ("label", "graph") or (role == "split" and self.features):
                name = self.given[role] or header[found[0]].lower()
                found = [position(path, header, name) or 0] if name.strip() else found
            free = [i for i in found if i not in selected.values()]
            if free or (self.given[role] and role in ("graph", "type", "weight", "time")):
                selected[role] = (free or found)[0]
            elif needed:
                other = next(other for other in selected if selected[other] == found[0])
                raise InputError(
                    f"{path}: column {header[found[0]]!r} cannot be both {self.key(other)} and "
                    f"{self.key(role)}. Name a column for each."
                )
        notes: tuple[str, ...] = ()
        if self.required == ENDS and (guess := self._guessed_ends(header, selected)):
            notes = (f"Edges of {path.name} read {guess}. data.columns.src and dst choose others.",)
        if self.features is not None:
            # A column of types may be a feature as well.
            taken = {role: i for role, i in selected.items() if role != "type"}
            features, notes = select_features(path, header, taken, self.features, self.text_names)
            selected |= features
        return selected, (*notes, *self._ignored_notes(path, header, selected))

    def describe(self, header: Sequence[str], selected: dict[str, int]) -> dict[str, Any]:
        """Return the fields of a `Table` that record a selection."""
        roles = {i: role for role, i in reversed(selected.items())}
        return {
            "header": tuple((name.strip(), roles.get(i, "")) for i, name in enumerate(header)),
            "chosen": frozenset(role for role, name in self.given.items() if name),
            "directed": says_directed(header) and not self.first_release,
        }

    def _guessed_ends(self, header: Sequence[str], selected: dict[str, int]) -> str:
        """Name the ends if they were picked from the right of other columns, by unusual names."""
        src, dst = (header[selected[end]].strip() for end in ENDS)
        usual = self.given["src"] or src.lower() in ("src", "source")
        return "" if usual or min(selected[end] for end in ENDS) < 2 else f"from {src} to {dst}"

    def _candidates(self, header: Sequence[str], role: str) -> list[int]:
        """Return the positions of the columns that may have a role, best first."""
        names = [name.strip().lower() for name in header]
        if role in (found := dict(self.found)):
            return [found[role]]
        if given := self.given[role].strip().lower():
            return [i for i, name in enumerate(names) if name == given]
        if role in ENDS and role not in names and (ends := find_ends(header)):
            return [ends[ENDS.index(role)]]
        aliases = (EDGE_ALIASES if self.features is None else NODE_ALIASES).get(role, role)
        aliases = role if self.first_release else aliases
        own = [i for i, name in enumerate(names) if name == role != "direction"]
        return own or [i for i, name in enumerate(names) if re.fullmatch(aliases, name)]

    def _require(self, origin: Path | str, header: Sequence[str]) -> None:
        """Raise if the header lacks a required column, or one that the user named."""
        needed = (role for role, name in self.given.items() if name or role in self.required)
        if absent := [role for role in needed if not self._candidates(header, role)]:
            lacks = " or ".join(repr(self.given[role] or role) for role in absent)
            keys = " ".join(f"{self.key(role)}=NAME" for role in absent)
            raise InputError(
                f"{origin}: has no column {lacks}; its columns are {format_names(header, 30)}. "
                f"Say which is meant with {keys}, or rename it."
            )

    def _ignored_notes(self, path: Path, header: Sequence[str], taken: dict[str, int]) -> list[str]:
        used = set(taken.values())
        if not (others := [name for i, name in enumerate(header) if i not in used]):
            return []
        useful = ("label", "weight", "time") if self.features is None else ("label",)
        keys = [f"{self.key(role)}=NAME" for role in useful if role not in taken]
        if self.features is not None and not any(it.startswith("feature") for it in taken):
            keys.append("data.columns.features=[NAME,...]")
        advice = f" To use any, set {' or '.join(keys)}." if keys else ""
        return [f"Columns of {path.name} ignored: {format_names(others)}.{advice}"]


def named_columns(columns: ColumnsConfig) -> list[str]:
    """Return the `data.columns` keys that name a column, and so need a format that has columns."""
    given = columns.model_dump(exclude_defaults=True, exclude={"numeric_label"})
    return [key for key, value in given.items() if value not in (NO_COLUMN, (NO_COLUMN,))]


def _without_none(given: dict[str, str]) -> dict[str, str]:
    """Drop the roles that are turned off. The first release's keys take "none" as a name."""
    always = (*ENDS, "id", "label", "graph")
    return {role: name for role, name in given.items() if name != NO_COLUMN or role in always}
