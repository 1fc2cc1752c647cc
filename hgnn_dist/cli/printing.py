"""Printing results as two aligned columns."""

import os
from collections.abc import Mapping

from hgnn_dist.cli.class_table import class_lines

COMPARED = ("mrr", "hits@10", "recall@20", "rmse", "mae", "r2", "auroc")
FOR_CLASSES = ("f1", "macro_f1", "accuracy", "ap")


def score_lines(result: Mapping) -> dict[str, str]:
    """Format the scores of each split in `result`, four per line."""
    lines = {}
    for split in filter(result.__contains__, ("val", "test", "all")):
        scores = [f"{name} {_figure(score)}" for name, score in result[split].items()]
        rows = [", ".join(scores[start : start + 4]) for start in range(0, len(scores), 4)]
        lines[split] = "\n".join(rows) or "no examples"
    if baselines := result.get("baselines", {}).get("test"):
        lines["baselines"] = _comparison({"this run": result["test"], **baselines})
    if by_class := class_lines(result):  # a script may look for the test scores on the last line
        return by_class | {"baselines": lines.pop("baselines", "")} | lines
    return lines


def _figure(score: float) -> str:
    """Give four decimals, unless the score is an error in a very large or small unit."""
    return f"{score:.4f}" if score == 0 or 1e-4 <= abs(score) < 1e4 else f"{score:.3e}"


def _comparison(rankings: Mapping[str, Mapping[str, float]]) -> str:
    """Set the test scores of several rankings under one another."""
    wanted = FOR_CLASSES if "macro_f1" in rankings["this run"] else COMPARED
    compared = [it for it in wanted if all(it in scores for scores in rankings.values())]
    rows = [["on test", *compared]]
    for name, scores in rankings.items():
        rows.append([name.replace("_", " "), *(_figure(scores[it]) for it in compared)])
    return "\n".join(f"{name:<20}" + "".join(f"{it:>11}" for it in rest) for name, *rest in rows)


def is_rank_zero() -> bool:
    """Return False on the other ranks of a torchrun job, which have the result but stay silent."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def print_table(lines: Mapping[str, object]) -> None:
    """Print each name with its value, on rank 0 only. Empty values are left out."""
    if not is_rank_zero():
        return
    width = max(map(len, lines)) + 2
    for name, text in lines.items():
        if text != "":
            print(f"{name:<{width}}{text}".replace("\n", "\n" + " " * width))
