"""The sweeps behind one table, what they cost, and their results as cells."""

import json
from pathlib import Path
from typing import Any

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES

Settings = dict[str, Any]
Row = dict[str, Any]  # of a sweep's summary


class Sweeps:
    def __init__(self, root: Path, parallel: int | None) -> None:
        self.root, self._parallel = root, parallel
        self._runs: set[str] = set()

    def __call__(
        self,
        folder: str,
        base: Settings,
        rows: dict[str, Settings],
        seeds: int,
        grid: list[Settings] | None = None,
        config: str | None = None,
    ) -> dict[str, Row]:
        """Sweeps into one `folder` share the trials that they have in common.

        Classes follow the paper's protocol, so that the tables compare the models alone.
        Splits are shuffled, as they were for the figures in the manual.
        """
        if config is None and base.get("task", "node_classification") == "node_classification":
            base = PLAIN_CLASSES | base
        if config is None:  # the others are matching's, which has a split of its own
            base = {"data.stable_split": False} | base
        out, parallel = self.root / folder, self._parallel
        result = hgnn_dist.sweep(
            config, base, out=out, grid=grid, compare=rows, seeds=seeds, parallel=parallel
        )
        for row in result["rows"]:
            self._runs.update(run["run_dir"] for run in row["runs"])
            self._runs.update(run for point in row["grid"] for run in point["run_dirs"])
        return {row["name"]: row for row in result["rows"]}

    def budget(self) -> str:
        seconds = sum(json.loads(Path(f"{run}.json").read_text())["seconds"] for run in self._runs)
        return (
            f"This rests on {len(self._runs)} runs, which took {seconds / 60:.0f} minutes in all."
        )


def mean(row: Row, score: str, split: str = "test") -> float:
    return row[split][score]["mean"]


def cell(row: Row, score: str, scale: float = 100, digits: int = 1) -> str:
    """The test mean and standard deviation, and the count of seeds if any failed."""
    if not row["n"]:
        return "failed"
    spread = row["test"][score]
    text = f"{scale * spread['mean']:.{digits}f} ± {scale * (spread['std'] or 0):.{digits}f}"
    return text if row["n"] == len(row["runs"]) else f"{text}, n = {row['n']}"


def beside(ours: str, published: float | None) -> str:
    return ours if published is None else f"{ours} ({published:.1f})"


def settings_of(row: Row) -> Settings:
    return row["chosen"] | row["overrides"]
