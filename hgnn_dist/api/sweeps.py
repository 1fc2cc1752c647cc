"""`sweep`: a grid search over settings, repeated over seeds."""

import itertools
import logging
import sys
import time
import traceback
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.training import train
from hgnn_dist.config import settings
from hgnn_dist.config.released import defaults_of_trials
from hgnn_dist.config.unused_keys import unused_keys
from hgnn_dist.errors import Diverged, InputError, TrainingError
from hgnn_dist.io.formats import SWEEP
from hgnn_dist.io.paths import PathLike
from hgnn_dist.sweeps.folder import SweepFolder
from hgnn_dist.sweeps.plan import Candidate, Row, base_of, rows_of

if TYPE_CHECKING:
    from hgnn_dist.launch.pool import Pool
    from hgnn_dist.runs.folder import RunFolder
    from hgnn_dist.sweeps.trials import Trial

log = logging.getLogger(__name__)


def sweep(
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: PathLike,
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    compare: Mapping[str, Any] | None = None,
    seeds: int = 3,
    tuning_seeds: int = 1,
    parallel: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Choose the best point of `grid` for each row of `compare`, and repeat it over seeds.

    Every point first runs with `tuning_seeds` seeds. Each row's best point by validation score then
    runs with the remaining seeds. Trials that `out` holds already are not run again.

    Args:
        config: A YAML file or the name of a built-in config, for every trial.
        overrides: Settings applied over it, such as {"train.epochs": 50}.
        out: The sweep's folder: a path, or a URI of object storage.
        grid: The settings to choose from. Either a mapping of keys to lists of values, which stands
            for their product, or a list of overrides.
        compare: The rows of the result. Either a mapping of dotted keys to lists of values, which
            stands for their product, or a mapping of row names to overrides.
        seeds: The number of seeds for each row's best point, the tuning seeds included.
        tuning_seeds: The number of seeds for every point of the grid.
        parallel: How many trials run at once. By default, as many as fit.
        progress: Whether to show progress bars.

    Returns:
        The content of sweep.json (see docs/formats.md), and the folder under `sweep_dir`. Each of
        its `rows` has the `name`, the `chosen` point, the number `n` of finished seeds, and the
        `mean` and `std` of every score under `val` and `test`. Its `baselines` have the same for
        a link run's baselines. A trial that fails raises nothing: it is counted under `failed`,
        and left out of the means.

    Raises:
        InputError: A setting, the data, the folder or the requested resources are wrong. Nearly all
            such mistakes are found before any trial starts.
        TrainingError: Ray Tune itself failed.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, once the running trials have saved a checkpoint.
    """
    counts = {"seeds": seeds, "tuning_seeds": tuning_seeds}
    for name, count in (counts | ({} if parallel is None else {"parallel": parallel})).items():
        if not isinstance(count, int) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
    rows = rows_of(base_of(config, overrides or {}), grid or {}, compare or {}, seeds, tuning_seeds)
    return _sweep(rows, SweepFolder(out), seeds, tuning_seeds, parallel, progress)


def _sweep(
    rows: list[Row],
    folder: SweepFolder,
    seeds: int,
    tuning_seeds: int,
    parallel: int | None,
    progress: bool,
) -> dict[str, Any]:
    from hgnn_dist.launch.pool import shared_pool
    from hgnn_dist.sweeps.summary import choose, cost, summarise
    from hgnn_dist.sweeps.trials import Trial, data_at

    paths = {it.config.data.path for row in rows for it in row.candidates}
    data = {path: data_at(path) for path in sorted(paths)}
    fingerprints = dict(data.values())
    folder.check(fingerprints)
    defaults = defaults_of_trials(folder.trials)

    def trials_of(candidate: Candidate, count: int) -> list[Trial]:
        found = data[candidate.config.data.path]
        return [Trial.of(folder.trials, candidate, found, seed, defaults) for seed in range(count)]

    # Indexed by row, candidate and seed.
    tuning = [[trials_of(it, tuning_seeds) for it in row.candidates] for row in rows]
    first_phase = [trial for row in tuning for trials in row for trial in trials]
    for row in rows:
        if len(row.candidates) == 1:  # nothing to choose, so all its seeds can start at once
            first_phase += trials_of(row.candidates[0], seeds)
    with shared_pool() as pool:
        metrics = _check(pool, _unfinished(first_phase), parallel)
    for candidates in tuning:
        _check_comparable([trials[0] for trials in candidates], metrics)
    with folder.claim(fingerprints), shared_pool() as pool:
        ran = _run(pool, _unfinished(first_phase), parallel, "tuning" if progress else None)
        chosen = [choose(row) for row in tuning]
        final = [
            [] if index is None else trials_of(row.candidates[index], seeds)
            for row, index in zip(rows, chosen, strict=True)
        ]
        remaining = [trial for trials in final for trial in trials[tuning_seeds:]]
        attempted = {trial.run for trial in first_phase}
        waiting = _unfinished(trial for trial in remaining if trial.run not in attempted)
        ran += _run(pool, waiting, parallel, "seeds" if progress else None)

        table = [summarise(*each) for each in zip(rows, tuning, chosen, final, strict=True)]
        best = {
            entry["name"]: trials[0].given if entry["n"] else None
            for entry, trials in zip(table, final, strict=True)
        }
        for entry, file in zip(table, folder.write_best(best), strict=True):
            entry["config"] = file
        summary = {"data": fingerprints, "seeds": seeds, "tuning_seeds": tuning_seeds}
        result = {**summary, **cost(first_phase + remaining), "ran": ran, "rows": table}
        SWEEP.write_json(folder.summary, result)
    return result | {"sweep_dir": str(folder.path)}


def _unfinished(trials: Iterable["Trial"]) -> list["Trial"]:
    """Return the trials that still have to run, each only once."""
    return [trial for trial in {it.run: it for it in trials}.values() if not trial.is_over()]


def _check(pool: "Pool", trials: Sequence["Trial"], parallel: int | None) -> dict["RunFolder", str]:
    """Refuse what `train` would refuse, and return the score that will validate each trial.

    This also builds the stores that trials share.
    """
    from hgnn_dist.datasets.source import Source
    from hgnn_dist.partitioning.cache import store_for
    from hgnn_dist.tasks.task import task_for

    for cluster in {trial.config.cluster for trial in trials}:
        pool.check(cluster, parallel)
    stores, unused, metrics = {}, [], {}
    for trial in trials:
        config, task = trial.config, task_for(trial.config)
        given = frozenset(settings.explicit(trial.given))
        # Only Ray knows how many workers "all" means, and no check depends on the number.
        workers = 1 if config.cluster.workers == "all" else config.cluster.workers
        if (key := (config.data, workers, config.cluster.sharded, given)) not in stores:
            stores[key] = store_for(Source(config.data), *key[1:])
        resolved = task.resolve_config(config, stores[key])
        info = task.data_info(config, stores[key])
        unused.append(set(unused_keys(config, info.table)))
        metrics[trial.run] = task.evaluator.metric(resolved, info)
    notes = [note for store in stores.values() for note in store.manifest.notes]
    for note in dict.fromkeys(notes + sorted(set.intersection(*unused or [set()]))):
        log.warning(note)
    return metrics


def _check_comparable(trials: Sequence["Trial"], planned: Mapping["RunFolder", str]) -> None:
    """Check a trial of each point of a grid. One that is over has recorded its own metric."""
    metrics = {planned[it.run] for it in trials if it.run in planned}
    metrics |= {it.run.recorded("metric") for it in trials if it.run.metrics.is_file()}
    if len(metrics) > 1:
        raise InputError(
            f"the grid's points are validated by {' and '.join(sorted(metrics))}, which cannot be "
            "compared. Set one train.metric for all."
        )


def _run(pool: "Pool", trials: Sequence["Trial"], parallel: int | None, label: str | None) -> int:
    """Run the trials on Ray, under a progress bar if `label` is given, and return their number."""
    from tqdm import tqdm

    def on_end(group: Sequence["Trial"], index: int, died: bool) -> None:
        trial = group[index]
        if died:
            trial.note(0, "its process died, perhaps for want of memory.")
        trial.wait_for_files()
        if error := trial.outcome()["error"]:
            with tqdm.external_write_mode():
                log.warning("%s failed: %s", trial.run, error)
        bar.update()
        if label and bar.disable:  # stderr is no terminal
            print(f"{label}: trial {next(ended)} of {len(trials)} ended", file=sys.stderr)

    groups: dict[object, list[Trial]] = {}  # of trials that need the same resources
    for trial in trials:
        cluster = trial.config.cluster
        groups.setdefault((cluster.workers, cluster.device), []).append(trial)
    ended, hidden = itertools.count(1), not (label and trials) or None
    with tqdm(desc=label, total=len(trials), unit="trial", disable=hidden) as bar:
        for group in groups.values():
            functions = [partial(run_trial, trial) for trial in group]
            pool.run(group[0].config.cluster, parallel, functions, partial(on_end, group))
    return len(trials)


def run_trial(trial: "Trial") -> None:
    """Start or resume a trial in this process, and record how it went."""
    from hgnn_dist.sweeps.trials import data_at

    began, error, diverged = time.monotonic(), None, False
    if data_at(trial.data.path).content != trial.data.content:
        raise InputError(f"{trial.data.path} changed while the sweep was running.")
    fixed = {"output.dir": trial.run.path.with_password, "train.resume": True}
    try:
        train(None, {"output.pictures": False, **trial.given, **fixed}, progress=False)
    except InputError:
        raise
    except TrainingError as failure:
        error, diverged = str(failure), isinstance(failure, Diverged)
    except Exception:  # such as a GPU's memory running out, which other points may not meet
        error = traceback.format_exc()
    finally:
        trial.note(time.monotonic() - began, error, diverged)
