"""Choosing each row's best candidate by validation score, and summarising its seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from hgnn_dist.sweeps.plan import Row
from hgnn_dist.sweeps.trials import Trial

TuningTrials = Sequence[Sequence[Trial]]  # for each candidate, its trials with the tuning seeds


def validation_score(trials: Sequence[Trial]) -> float | None:
    """Return the kept model's validation score, averaged over the seeds. None if a seed failed."""
    scores = list(map(_validation_score, trials))
    return None if any(map(math.isnan, scores)) else statistics.fmean(scores)


def _validation_score(trial: Trial) -> float:
    if not (metrics := trial.metrics()):
        return math.nan
    # The epochs' scores lack what is fitted after the last of them.
    if {"before_reranking", "model_alone"} & metrics.get("baselines", {}).get("val", {}).keys():
        return float(metrics["val"][trial.run.recorded("metric")])
    return float(max(metrics["val_history"]))


def choose(tuning: TuningTrials) -> int | None:
    """Return the index of the best candidate, the first among equals, or None if all failed.

    A row's only candidate is always chosen, even if it failed.
    """
    if len(tuning) == 1:
        return 0
    every = enumerate(map(validation_score, tuning))
    scores = {index: score for index, score in every if score is not None}
    return max(scores, key=scores.__getitem__, default=None)


def summarise(
    row: Row, tuning: TuningTrials, chosen: int | None, seeds: Sequence[Trial]
) -> dict[str, Any]:
    """Return a row's entry in sweep.json.

    Args:
        row: The row.
        tuning: The tuning trials of each of its candidates.
        chosen: The result of `choose(tuning)`.
        seeds: All the trials of the chosen candidate, one for each seed.
    """
    runs = [_run_entry(trial) for trial in seeds]
    scored = [run for run in runs if run["error"] is None]
    return {
        "name": row.name,
        "overrides": row.overrides,
        "chosen": None if chosen is None else row.candidates[chosen].point,
        "n": len(scored),
        **{split: _mean_and_std([run[split] for run in scored]) for split in ("val", "test")},
        "baselines": _baselines(seeds),
        "runs": runs,
        "grid": [
            {
                "point": candidate.point,
                "score": validation_score(trials),
                "run_dirs": [str(trial.run) for trial in trials],
            }
            for candidate, trials in zip(row.candidates, tuning, strict=True)
        ],
        **cost([*(trial for trials in tuning for trial in trials), *seeds]),
    }


def cost(trials: Sequence[Trial]) -> dict[str, Any]:
    """Count the distinct trials, those of them that failed, and the seconds that they took."""
    distinct = {trial.run: trial for trial in trials}.values()
    return {
        "trials": len(distinct),
        "failed": sum(not trial.run.metrics.is_file() for trial in distinct),
        "seconds": sum(trial.outcome()["seconds"] for trial in distinct),
    }


def _run_entry(trial: Trial) -> dict[str, Any]:
    metrics = trial.metrics()
    return {
        "seed": trial.config.train.seed,
        "run_dir": str(trial.run),
        **{split: metrics[split] if metrics else {} for split in ("val", "test")},
        "error": None if metrics else trial.outcome()["error"] or "it did not finish.",
    }


def _baselines(seeds: Sequence[Trial]) -> dict[str, Any]:
    """Sum up the seeds' baselines, by split and then by name."""
    runs = [found for trial in seeds if (found := (trial.metrics() or {}).get("baselines"))]
    return {
        split: {name: _mean_and_std([run[split][name] for run in runs]) for name in names}
        for split, names in (runs[0] if runs else {}).items()
    }


def _mean_and_std(scores: Sequence[dict[str, float]]) -> dict[str, dict[str, float | None]]:
    """Return the mean and the sample standard deviation of each score over the seeds."""
    spread = {}
    for name in scores[0] if scores else ():
        values = [each[name] for each in scores if name in each]
        varies = len(values) > 1 and all(map(math.isfinite, values))
        spread[name] = {
            "mean": statistics.fmean(values),
            "std": statistics.stdev(values) if varies else None,
        }
    return spread
