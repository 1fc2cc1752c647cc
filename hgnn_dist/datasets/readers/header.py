"""Find a column in a header, and name columns and their keys in a message."""

from collections.abc import Sequence
from pathlib import Path

from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError

Selection = tuple[dict[str, int], tuple[str, ...]]  # (role -> column position, notes)


def key_of(role: str, of_edges: bool) -> str:
    """Return the setting that names a role's column."""
    return f"data.columns.{'edge_' if of_edges and role in ('label', 'split') else ''}{role}"


def position(path: Path, header: Sequence[str], name: str) -> int | None:
    """Find a column in any letter case. For a user's name, the exact case breaks a tie."""
    name = name.strip()
    found = [i for i, column in enumerate(header) if column.strip().lower() == name.lower()]
    if len(found) > 1 and name not in ("src", "dst", "id", "label", "split", "graph", "features"):
        found = [i for i in found if header[i].strip() == name] or found
    if len(found) > 1:
        raise InputError(f"{path}: has two columns named {name!r}. Keep one of them.")
    return found[0] if found else None


def format_names(names: Sequence[str], limit: int = 8) -> str:
    stripped = (name.strip() or "(unnamed)" for name in names[:limit])
    shown = ", ".join(n if n.isprintable() and len(n) < 60 else quote(n) for n in stripped)
    return (shown or "none") + (f" and {len(names) - limit} more" if len(names) > limit else "")
