"""A classifier's scores by class, and its confusion matrix, as text."""

from collections.abc import Mapping, Sequence

MOST_ROWS, MOST_IN_MATRIX, WIDEST_LABEL = 12, 8, 24


def class_lines(result: Mapping) -> dict[str, str]:
    """Format the report on the test split, or on validation if that has no nodes."""
    reports, lines = result.get("classes", {}), {}
    if not (split := next(filter(reports.__contains__, ("test", "val", "all")), None)):
        return {}
    rows = reports[split]["by_class"]
    if (positive := result.get("positive_class")) is not None:
        (threshold,) = (row["threshold"] for row in rows if row["label"] == positive)
        lines["positive"] = (
            f"f1 and ap are those of {_shown(positive)}, from probability {threshold:.3g}"
        )
    listed, more = [row for row in rows if row["nodes"] or row["predicted"]], ""
    if len(listed) > MOST_ROWS:
        more = f"\nThe weakest {MOST_ROWS} of {len(listed):,}. A run's metrics.json has them all."
        listed = sorted(listed, key=lambda row: (row["f1"], -row["nodes"]))[:MOST_ROWS]
    scores = "precision", "recall", "f1", "ap"
    table = [[f"on {split}", "nodes", *scores, "mistaken for"]]
    for row in listed:
        figures = (f"{row[name]:.3f}" for name in scores)
        other = _shown(row.get("mistaken_for", ""))
        table.append([_shown(row["label"]), f"{row['nodes']:,}", *figures, other])
    if not any(row[-1] for row in table[1:]):
        table = [row[:-1] for row in table]
    lines["by class"] = _aligned(table) + more
    if len(rows) <= MOST_IN_MATRIX and (matrix := reports[split].get("confusion")):
        names = [_shown(row["label"]) for row in rows]
        counts = ([name, *map("{:,}".format, row)] for name, row in zip(names, matrix, strict=True))
        lines["confusion"] = _aligned([["true \\ predicted", *names], *counts])
    return lines


def _shown(label: int | str) -> str:
    text = str(label) if str(label).isprintable() else repr(label)
    return text if len(text) <= WIDEST_LABEL else text[: WIDEST_LABEL - 3] + "..."


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
