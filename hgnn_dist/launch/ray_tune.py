"""Running one batch of a sweep's trials on Ray Tune.

Tune only schedules the trials and reuses their processes. A sweep resumes from its run folders,
so the state that Tune saves is never read.
"""

import logging
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from typing import Any

import ray
from ray import tune
from ray.tune.stopper.noop import NoopStopper

from hgnn_dist.errors import TrainingError
from hgnn_dist.launch import ray_reservation, ray_runtime
from hgnn_dist.launch.notices import Notices
from hgnn_dist.launch.ray_trial import TrialActor, start_dispatcher
from hgnn_dist.launch.resources import Plan
from hgnn_dist.launch.signals import interrupts

POLL_SECONDS = 0.25
TUNE_VARIABLES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output has a banner even at verbose=0
}


class Monitor(tune.Callback, NoopStopper):
    """The link between Tune's thread and the caller's.

    Attributes:
        running: The indices of the trials that have a process and have not ended.
        results: For each trial that ended: its index, whether its process died, and its exception.
        closed: Set by the caller to end the experiment.
    """

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self.running: set[int] = set()
        self.results: queue.SimpleQueue[tuple[int, bool, Exception | None]] = queue.SimpleQueue()
        self.closed = False

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.running.add(trial.config["index"])

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        index = trial.config["index"]
        self.running.discard(index)
        for notice in trial.last_result.get("notices", ()):
            self._notices(notice)
        self.results.put((index, trial.status == "ERROR", trial.last_result.get("exception")))

    on_trial_error = on_trial_complete

    def stop_all(self) -> bool:
        return self.closed

    def __reduce__(self) -> Any:  # Tune pickles its settings, and a queue cannot be pickled
        return NoopStopper, ()


def run_trials(
    functions: Sequence[Callable[[], None]],
    on_end: Callable[[int, bool], None],
    parallel: int,
    plan: Plan,
    environment: ray_runtime.Environment,
    notices: Notices,
) -> None:
    """Call each function as a Tune trial, and return when all have ended.

    If a function raises, or on KeyboardInterrupt, the running trials are interrupted and given time
    to save a checkpoint. The exception is then raised here.

    Args:
        functions: The trials. They are pickled.
        on_end: Called in this thread with a trial's index, and whether its process died.
        parallel: How many trials run at once.
        plan: The workers of one trial.
        environment: Variables to set in each trial's process.
        notices: Is given the trials' warnings.
    """
    dispatcher, monitor = start_dispatcher(functions), Monitor(notices)
    prefix = ray_reservation.new_name()
    # Tune would turn the plan into a plain tuple.
    common = {"dispatcher": dispatcher, "plan": plan._asdict(), "environment": environment}
    common["prefix"] = prefix
    # Ray Train reserves all of a trial's workers at once. If the trial itself held a CPU, several
    # trials could each wait for the CPUs that the others hold.
    bundle: dict[str, float] = plan.bundle if plan.workers == 1 else {"memory": 2**20}
    variables = TUNE_VARIABLES | {"TUNE_MAX_PENDING_TRIALS_PG": str(parallel)}
    with ExitStack() as stack, ray_runtime.environment(variables), ThreadPoolExecutor(1) as thread:
        unused = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        tune_log = logging.getLogger("ray.tune")
        stack.callback(tune_log.setLevel, tune_log.level)
        tune_log.setLevel(logging.CRITICAL)
        tuner = tune.Tuner(
            tune.with_resources(TrialActor, tune.PlacementGroupFactory([bundle])),
            param_space={"index": tune.grid_search(range(len(functions))), **common},
            tune_config=tune.TuneConfig(
                max_concurrent_trials=parallel,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=unused,
                callbacks=[monitor],
                stop=monitor,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        # In the main thread, Tune would answer Ctrl-C by killing the trials before they can save.
        fitting = thread.submit(tuner.fit)
        try:
            for _ in functions:
                index, died, exception = _next_result(monitor, fitting)
                ray_reservation.release(ray_reservation.of_trial(prefix, index))
                if exception:
                    raise exception
                on_end(index, died)
        finally:
            _shut_down(monitor, dispatcher, fitting)
            for index in range(len(functions)):
                ray_reservation.release(ray_reservation.of_trial(prefix, index))


def _next_result(monitor: Monitor, fitting: Future) -> tuple[int, bool, Exception | None]:
    while not (fitting.done() and monitor.results.empty()):
        with suppress(queue.Empty):
            return monitor.results.get(timeout=POLL_SECONDS)
    raise TrainingError(f"Ray Tune ended early: {fitting.exception()!r}")


def _shut_down(monitor: Monitor, dispatcher: Any, fitting: Future) -> None:
    """Let the running trials save, unless Ctrl-C comes again. Then wait for Tune to end."""
    stopping = threading.Event()
    stopping.set()  # so a repeated SIGTERM is ignored, while Ctrl-C raises
    with interrupts(stopping):
        try:
            with suppress(KeyboardInterrupt, ray.exceptions.RayError):
                ray.get(dispatcher.stop.remote())
                saving = set(monitor.running)  # a trial that starts later is given no work
                while saving & monitor.running and not fitting.done():
                    time.sleep(POLL_SECONDS)
        finally:
            monitor.closed = True
            ray.kill(dispatcher)
            while not fitting.done():  # Ray must not be shut down under a running Tune
                with suppress(KeyboardInterrupt):
                    wait([fitting])
