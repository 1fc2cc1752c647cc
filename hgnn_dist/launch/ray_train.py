"""Running work on Ray Train, which places the workers and forms their process group.

Ray Train's own retries are off, since they cannot tell a user's error from a crash.
"""

import os
import tempfile
import threading
import traceback
from functools import partial
from typing import Any

import ray
import torch
from ray import cloudpickle
from ray.exceptions import RayError
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer, get_device
from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy, NoopDecision
from ray.train.v2._internal.execution.worker_group import worker_group
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.util import placement_group

from hgnn_dist.collector import collect_seldom
from hgnn_dist.distributed.channel import TIMEOUT
from hgnn_dist.distributed.group import Group, MessageCallback, Work
from hgnn_dist.errors import HgnnError, TrainingError, WorkersLost
from hgnn_dist.launch import ray_mailbox, ray_reservation, ray_runtime
from hgnn_dist.launch.notices import forwarded
from hgnn_dist.launch.ray_group import GroupConfig, root_cause
from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE, Environment
from hgnn_dist.launch.resources import Plan

POLL_SECONDS = 3.0
NO_RETRIES = FailureConfig(controller_failure_limit=0, max_preemption_failures=0)
CONTROLLER_VARIABLES = {
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process whose notices no worker reads
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # once a worker has ended; see `QuietPolicy`
}
_ENDED = threading.Event()  # on a worker


class QuietPolicy(FixedScalingPolicy):
    """Makes Ray Train's controller poll seldom while all workers work, and start no coordinator.

    That process would repeat to the autoscaler what the workers' placement group tells it. An
    actor's idle main thread wakes every 10 ms, and whatever takes one worker's core holds up all.
    So each worker's is kept in a long call, and the controller's gives way.
    """

    def __init__(self, scaling_config: Any, reservation: str) -> None:
        super().__init__(scaling_config)
        self._reservation = reservation

    def after_controller_start(self, train_run_context: Any) -> None:
        # Ray Train has no option for the name.
        worker_group.placement_group = partial(placement_group, name=self._reservation)
        os.setpriority(os.PRIO_PROCESS, os.getpid(), 19)  # on Linux, of the main thread alone

    def _maybe_send_resource_request(self) -> None:
        pass

    def make_decision_for_running_worker_group(
        self, worker_group_state: Any, worker_group_status: Any
    ) -> NoopDecision:
        calls = [
            worker_group_state.workers[rank].actor.execute.remote(_wait_for_the_end)
            for rank, status in worker_group_status.worker_statuses.items()
            if status.running
        ]
        ray.wait(calls, timeout=2 * POLL_SECONDS)  # for the first to return or to die
        return NoopDecision()


class Trainer(TorchTrainer):
    """Ray Train's trainer, less its handler of Ctrl-C and the processes that it does not need."""

    policy: QuietPolicy
    _controller: Any = None

    def fit(self) -> Any:
        try:
            return super().fit()
        except KeyboardInterrupt:  # whose traceback would keep the controller alive
            if self._controller is not None:
                ray.kill(self._controller)
            raise

    def _register_sigint_handler(self, controller: Any) -> None:
        """Register none. Ray Train's handler kills the workers, and then exits with status 0."""
        self._controller = controller

    def _initialize_and_run_controller(self, **arguments: Any) -> Any:
        arguments["scaling_policy"] = self.policy
        return super()._initialize_and_run_controller(**arguments)  # type: ignore[misc]

    def _create_default_callbacks(self) -> list[Any]:
        """Leave out those for Ray Data and for the placement group, which start a process each."""
        unused = ("DatasetsCallback", "PlacementGroupCleanerCallback")
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]  # typed as V1's
        return [it for it in callbacks if type(it).__name__ not in unused]


def launch(
    plan: Plan,
    environment: Environment,
    work: Work,
    on_message: MessageCallback,
    stop: threading.Event,
) -> None:
    """Start the workers of `plan`, run `work` on each, and wait for them.

    Args:
        plan: The workers to start.
        environment: Variables to set in each worker.
        work: The function that each worker calls.
        on_message: Called in a background thread with each message from a worker, and with a
            `Notice` for each warning that one logs.
        stop: When this is set, so is `group.stop` on the workers.

    Raises:
        WorkersLost: A worker or its node died.
        HgnnError: A worker raised it. Any other exception in a worker becomes a TrainingError.
    """
    reservation = ray_reservation.new_name()
    variables = {name: os.environ.get(name, it) for name, it in CONTROLLER_VARIABLES.items()}
    with (
        ray_mailbox.opened(plan.workers, on_message, stop) as mailbox,
        ray_runtime.environment(variables),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as unused,
    ):
        trainer = Trainer(
            _run_worker,
            train_loop_config={
                # Pickled here, or the controller would import all that `work` needs to forward it.
                "work": cloudpickle.dumps(work),
                "threads": plan.threads,
                "environment": environment,
                "mailbox": mailbox,
            },
            torch_config=GroupConfig(
                backend="nccl" if plan.on_gpu else "gloo", timeout_s=TIMEOUT.seconds
            ),
            scaling_config=ScalingConfig(
                num_workers=plan.workers, use_gpu=plan.on_gpu, resources_per_worker=plan.bundle
            ),
            run_config=RunConfig(storage_path=unused, failure_config=NO_RETRIES),
        )
        trainer.policy = QuietPolicy(trainer.scaling_config, reservation)
        try:
            trainer.fit()
        except (TrainingFailedError, RayError) as error:
            failure = root_cause(error)
            if stop.is_set() and isinstance(failure, WorkersLost):
                raise KeyboardInterrupt from None
            raise failure from None
        finally:
            ray_reservation.release(reservation)


def _wait_for_the_end() -> None:
    _ENDED.wait(POLL_SECONDS)


def _run_worker(config: dict) -> None:
    group = Group.from_process_group(get_device())
    ray_runtime.set_environment(config["environment"])
    torch.set_num_threads(config["threads"])
    collect_seldom()
    try:
        with ray_mailbox.attended(config["mailbox"], group) as post, forwarded(post, "hgnn_dist"):
            cloudpickle.loads(config["work"])(group, post)
    except (HgnnError, RayError):
        raise
    except ImportError as error:
        raise TrainingError(f"{MISSING_PACKAGE}\n{error}") from None
    except Exception:
        raise TrainingError(f"worker {group.rank} failed.\n{traceback.format_exc()}") from None
    finally:
        _ENDED.set()
